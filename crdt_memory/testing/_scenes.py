"""Steps of several moves: races that chance would seldom line up, and checks made on the way."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from crdt_memory._errors import Denied, Invalid, NotFound
from crdt_memory._memory import Memory
from crdt_memory_integrity.names import SHARED

from . import _honest
from ._agreement import check_same, view_of
from ._oracles import LESSONS, answers, check_against_models
from ._turn import Turn

Move = Callable[[Turn], None]

REFUSALS = (Denied, Invalid, NotFound)
"""What a random step may rightly be told. Any other exception is a failure."""

_SUSPECT = "mallory"


def race_erasure(turn: Turn) -> None:
    _race_revocation(turn, [_honest.erase])


def race_claims(turn: Turn) -> None:
    _race_revocation(
        turn, [_honest.vote, _honest.revise, turn.one([_honest.retract, _honest.deny])]
    )


def race_edits(turn: Turn) -> None:
    _race_revocation(turn, [_honest.edit, _honest.edit])


def race_orders(turn: Turn) -> None:
    orders = [_honest.grant, _honest.revoke, _honest.define, _honest.quarantine]
    _race_revocation(turn, turn.random.sample(orders, 2))


def vote_apart(turn: Turn) -> None:
    """Every agent votes while the fleet is split, most of them for the same value."""
    turn.simulation.partition([turn.agent, turn.another()])
    favourite = turn.one(turn.palette.values)
    for agent in turn.simulation:
        with suppress(*REFUSALS):
            agent.revise("acme", "plan", favourite if turn.chance(0.7) else "free")


def reconsider(turn: Turn) -> None:
    """An agent changes its mind, each time for a reason, and then some reasons lose their trust."""
    view, slot, origin = turn.view(), turn.slot(), turn.one(turn.palette.origins)
    made = [view.believe(*slot, "free", origin=turn.one([None, "tool:crm", "web:blog"]))]
    reasons = [view.remember("A reason", origin=turn.one([None, "tool:crm"])) for _ in range(4)]
    for reason in reasons:
        verb, because = turn.one([view.believe, view.revise]), turn.one([[], [reason], [reason]])
        made.append(verb(*slot, turn.one(turn.palette.values), origin=origin, because=because))
    for reason in turn.random.sample(reasons, turn.one([0, 1, 2])):
        turn.agent.erase(claim=reason)
    if turn.chance(0.4):
        turn.agent.guard.quarantine(claim=turn.one(made))


def read(turn: Turn) -> None:
    """Fill the agent's caches, which later entries must then keep right."""
    answers(turn.view())


def audit(turn: Turn) -> None:
    """Compare with the models now, while the agent holds only part of the history."""
    check_against_models(turn.simulation._find(turn.agent))


def intrude(turn: Turn) -> None:
    """One user writes, and no other reader may notice."""
    reader = turn.one([None, "dana"])
    before = answers(view_of(turn.agent, SHARED, reader))
    suspect = replace(turn, palette=replace(turn.palette, users=[_SUSPECT], spaces=[SHARED]))
    for move in turn.random.sample(_USERS_MOVES, 4):
        with suppress(*REFUSALS):
            move(suspect)
    after = answers(view_of(turn.agent, SHARED, reader))
    if _in_a_quorum(turn.agent):
        del before[LESSONS], after[LESSONS]
    problem = f"The writes of {_SUSPECT} changed what {reader or 'the agent itself'} reads"
    check_same(problem, "before", before, "after", after)


def _race_revocation(turn: Turn, moves: list[Move]) -> None:
    """An agent acts, and the others may build on that, while the founder, cut off, revokes it."""
    founder = turn.simulation[0]
    if turn.agent is founder:
        turn = replace(turn, agent=turn.another())
    turn.simulation.partition([founder])
    for move in moves:
        with suppress(*REFUSALS):
            move(turn)
    founder.fleet.revoke(turn.agent.key)


def _teach(turn: Turn) -> None:
    for _ in range(2):  # Saying it twice is not a quorum.
        turn.view().learn(turn.one(_honest.REQUESTS), turn.one(_honest.RESPONSES))


def _prune(turn: Turn) -> None:
    turn.view().prune(keep=0)


def _in_a_quorum(agent: Memory) -> bool:
    """Whether enough other users have given a response that the suspect gave."""
    replica = agent._replica
    users: dict[str, set[str | None]] = {}
    with replica.db.read():
        quorum = max(replica.rules().setting("lesson_quorum"), 2)
        for op in replica.log.ops("kind = 'experience'"):
            users.setdefault(op.body["response"], set()).add(op.body.get("user"))
    return any(_SUSPECT in voters and len(voters) >= quorum for voters in users.values())


_USERS_MOVES: list[Move] = [
    *(_honest.believe, _honest.revise, _honest.deny, _honest.relate, _honest.ask, _honest.retract),
    *(_honest.remember, _honest.archive, _honest.restore, _honest.edit, _teach, _teach, _prune),
]
