"""Steps of several moves: races that chance would seldom line up, and checks made on the way."""

from contextlib import suppress
from dataclasses import replace

from crdt_memory._memory import Memory
from crdt_memory._store.queries import inspection
from crdt_memory_integrity.names import SHARED

from . import _honest
from ._agreement import check_same, view_of
from ._oracles import LESSONS, answers, check_against_models
from ._step_context import REFUSALS, Move, StepContext

_SUSPECT = "mallory"


def race_erasure(step: StepContext) -> None:
    race_revocation(step, [_honest.erase])


def race_claims(step: StepContext) -> None:
    race_revocation(step, [_honest.vote, _honest.revise, step.one([_honest.retract, _honest.deny])])


def race_edits(step: StepContext) -> None:
    race_revocation(step, [_honest.edit, _honest.edit])


def race_orders(step: StepContext) -> None:
    orders = [_honest.grant, _honest.revoke, _honest.define, _honest.quarantine]
    race_revocation(step, step.random.sample(orders, 2))


def vote_apart(step: StepContext) -> None:
    """Every agent votes while the fleet is split, most of them for the same value."""
    step.simulation.partition([step.agent, step.another()])
    favourite = step.one(step.vocabulary.values)
    for agent in step.simulation:
        with suppress(*REFUSALS):
            agent.revise("acme", "plan", favourite if step.chance(0.7) else "free")


def reconsider(step: StepContext) -> None:
    """An agent changes its mind, each time for a reason, and then some reasons lose their trust."""
    view, slot, origin = step.view(), step.slot(), step.one(step.vocabulary.origins)
    made = [view.believe(*slot, "free", origin=step.one([None, "tool:crm", "web:blog"]))]
    reasons = [view.remember("A reason", origin=step.one([None, "tool:crm"])) for _ in range(4)]
    for reason in reasons:
        verb, because = step.one([view.believe, view.revise]), step.one([[], [reason], [reason]])
        made.append(verb(*slot, step.one(step.vocabulary.values), origin=origin, because=because))
    for reason in step.random.sample(reasons, step.one([0, 1, 2])):
        step.agent.erase(claim=reason)
    if step.chance(0.4):
        with suppress(*REFUSALS):
            step.agent.guard.quarantine(claim=step.one(made))
    audit(step)


def read(step: StepContext) -> None:
    """Fill the agent's caches, which later entries must then keep right."""
    answers(step.view())


def audit(step: StepContext) -> None:
    """Compare with the models now, while the agent holds only part of the history."""
    check_against_models(step.simulation._find(step.agent))


def check_isolation(step: StepContext) -> None:
    """One user writes, and no other reader may notice."""
    reader = step.one([None, "dana"])
    before = answers(view_of(step.agent, SHARED, reader))
    suspect = replace(step, vocabulary=replace(step.vocabulary, users=[_SUSPECT], spaces=[SHARED]))
    for move in step.random.sample(USERS_MOVES, 4):
        with suppress(*REFUSALS):
            move(suspect)
    after = answers(view_of(step.agent, SHARED, reader))
    if _in_a_quorum(step.agent):
        del before[LESSONS], after[LESSONS]
    problem = f"The writes of {_SUSPECT} changed what {reader or 'the agent itself'} reads"
    check_same(problem, "before", before, "after", after)


def race_revocation(step: StepContext, moves: list[Move]) -> None:
    """An agent acts, and the others may build on that, while the founder, cut off, revokes it."""
    founder = step.simulation[0]
    if step.agent is founder:
        step = replace(step, agent=step.another())
    step.simulation.partition([founder])
    for move in moves:
        with suppress(*REFUSALS):
            move(step)
    founder.fleet.revoke(step.agent.key)


def _teach(step: StepContext) -> None:
    for _ in range(2):  # Saying it twice is not a quorum.
        step.view().learn(step.one(_honest.REQUESTS), step.one(_honest.RESPONSES))


def _prune(step: StepContext) -> None:
    step.view().prune(keep=0)


def _in_a_quorum(agent: Memory) -> bool:
    """Whether enough other users have given a response that the suspect gave."""
    replica = agent._replica
    users: dict[str, set[str | None]] = {}
    with replica.db.read():
        quorum = max(replica.rules().setting("lesson_quorum"), 2)
        for op in inspection.unjudged_of_kinds(replica.db, ("experience",)):
            users.setdefault(op.response, set()).add(op.user)
    return any(_SUSPECT in voters and len(voters) >= quorum for voters in users.values())


USERS_MOVES: list[Move] = [
    *(_honest.believe, _honest.revise, _honest.deny, _honest.relate, _honest.ask, _honest.retract),
    *(_honest.remember, _honest.archive, _honest.restore, _honest.edit, _teach, _teach, _prune),
]
