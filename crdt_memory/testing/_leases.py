"""Steps that take, renew and release leases, and a second statement of who holds one."""

from collections.abc import Iterator
from random import Random

from crdt_memory._leases.contender import Contender, Need, ranked
from crdt_memory._memory import Memory
from crdt_memory._view import View
from crdt_memory_integrity.names import SHARED

from ._agreement import Answers, names_of, spaces_of, users_of, view_of, where
from ._fold_model import VALID, VOID, FoldModel, ModelOp
from ._replicas import copy_entries
from ._simulation import Simulation
from ._step_context import StepContext
from ._theme import Theme

NAMES = ("task", "plan")  # The second is also a board's name.

_HOUR = 3600
_WEEK = 7 * 24 * _HOUR  # Longer than any clock is wrong.
_TURNS_MAX = 100


def take(step: StepContext) -> None:
    lease = step.view().lease(step.one(NAMES), ttl=step.one([0.01, _WEEK, _WEEK]))
    for _ in range(step.one([0, 1, 3])):
        lease.renew()
    if step.chance(0.4):
        lease.release()


def take_apart(step: StepContext) -> None:
    """Two agents that have not heard of each other's bids."""
    name = step.one(NAMES)
    for agent in (step.agent, step.another()):
        agent.lease(name, ttl=_WEEK)


def race_for_lease(step: StepContext) -> None:
    """Contenders take turns at random, some on one replica. Exactly one must be left holding."""
    agents, name = _in_good_standing(step), step.fresh("race")
    contenders = {
        Contender(agent._viewpoint, name, _WEEK): agent
        for agent in step.random.choices(agents, k=step.one([2, 3, 4]) if agents else 0)
    }
    _interleave(step.random, {one.contend(): agent for one, agent in contenders.items()})
    holders = [agent.name for one, agent in contenders.items() if one.look()[0]]
    if contenders and len(holders) != 1:
        raise AssertionError(f"Of contenders that could reach each other, {holders} hold a lease.")


def _in_good_standing(step: StepContext) -> list[Memory]:
    """The agents whose bids count everywhere, and whose clocks are right."""
    agents = [agent.memory for agent in step.simulation._agents if not agent.skew]
    for _ in range(2):
        for agent in agents:
            copy_entries(agent, agents)
    controls = [agent._replica.control() for agent in agents]
    if any(c.has_revocations or c.level < 2 or "quarantine" in c.policy for c in controls):
        return []
    return [
        agent
        for agent, control in zip(agents, controls, strict=True)
        if any(g.writes(SHARED) for g in control.members.get(agent._replica.key.public, ()))
    ]


def _interleave(random: Random, running: dict[Iterator[Need], Memory]) -> None:
    agents = list(dict.fromkeys(running.values()))
    for _ in range(_TURNS_MAX):
        if not running:
            return
        turn = random.choice(list(running))
        if next(turn, None) is None:
            del running[turn]
            continue
        for agent in agents:
            copy_entries(agent, [running[turn]])
    raise AssertionError("Contenders that could reach each other did not settle who holds a lease.")


def holders(view: View) -> Answers:
    with view._viewpoint.read() as lens:
        return {f"the lease {name!r}": [op.id.hex() for op in ranked(lens, name)] for name in NAMES}


def check_holders(simulation: Simulation, fold: FoldModel) -> None:
    founder = simulation[0]
    for space in spaces_of(founder):
        for user in users_of(founder, space):
            with view_of(founder, space, user)._viewpoint.read() as lens:
                hidden = lens.rules.orders  # The claims' model checks what an order hides.
                for name in () if hidden else NAMES:
                    expected = _holder(fold, founder, (space, *names_of(user), name), lens.when.now)
                    if [op.id for op in ranked(lens, name)][:1] != expected:
                        raise AssertionError(
                            f"The wrong agent holds {name!r} {where(space, user)}."
                        )


def _holder(fold: FoldModel, founder: Memory, lease: tuple[object, ...], now: int) -> list[bytes]:
    """From the name's whole history: the id of the op that stands, if one does."""
    ops = [
        op
        for op in fold.of_kind("lease")
        if (op.space, op.body.get("tenant"), op.body.get("user"), op.body["name"]) == lease
        and op.status in (VALID, VOID)
    ]

    def chain(op: ModelOp) -> tuple[bytes, bytes]:
        return op.author, op.body["token"]

    replaced = {(chain(op), old) for op in ops for old in op.body.get("replaces", ())}
    standing = sorted(
        ("held" not in op.body, op.body.get("since", 0), op.body["token"], op.id)
        for op in ops
        if op.status == VALID and (chain(op), op.id) not in replaced
        if op.body.get("expires", now) > now and op.author in founder._replica.control().members
    )
    return [first[-1] for first in standing[:1]]


THEME = Theme([take, take, take_apart, race_for_lease], ask=holders, check=check_holders, level=2)
