"""`fuzz`: a user's own workload and invariant, among the faults of the built-in one."""

from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random

from crdt_memory._errors import Invalid
from crdt_memory._memory import Memory
from crdt_memory._store import arguments
from crdt_memory._store.queries import inspection
from crdt_memory_integrity.names import PRIVATE

from . import _faults as faults
from ._agreement import members
from ._arguments import agent_names
from ._replicas import copy_entries, query
from ._schedule import WAITS, Step, explain, run, shrink
from ._simulation import Simulation
from ._step_context import StepContext, Vocabulary

Workload = Callable[[Memory, Random], object]
Hook = Callable[[Memory], object]

_WORK = "work"
_HARMLESS = (
    faults.partition,
    faults.partition,
    faults.partition,
    faults.heal,
    faults.skew,
    faults.crash,
)
_DISK_LOSS = (faults.cut_power, faults.back_up, faults.roll_back)
_FAULTS = {fault.__name__: fault for fault in (*_HARMLESS, *_DISK_LOSS)}


class _Misuse(Invalid):
    """A mistake in how `fuzz` was called, which no schedule is to blame for."""


def fuzz(
    workload: Workload,
    *,
    seeds: int | Iterable[int],
    check: Hook | None = None,
    setup: Hook | None = None,
    agents: int | Iterable[str] = 3,
    steps: int = 24,
    disk_loss: bool = True,
) -> None:
    """Run one schedule for each seed, and raise `AssertionError` at the first that fails.

    `setup(founder)` runs first, and every agent gets what it writes. Most of the `steps` then call
    `workload(memory, random)` on some agent; the rest are faults. Once the network has healed, the
    agents must agree, and `check(memory)` must pass on each: return None or something true.
    `seeds` is a count, or the seeds themselves. The error holds a shrunk schedule. Without
    `disk_loss`, no agent forgets what it stored: it is never wiped, restored or cut from power.
    """
    __tracebackhide__ = True
    for name, hook in (("workload", workload), ("check", check), ("setup", setup)):
        if not callable(hook) and (hook is not None or name == "workload"):
            raise Invalid(f"The {name} cannot be {hook!r:.60}.\nhint: pass a function.")
    names, steps = agent_names(agents), arguments.whole("number of steps", steps)
    if len(names) < 2:
        raise Invalid("One agent has nothing to merge with.\nhint: use two or more.")
    for seed in _seeds(seeds):
        plan = _plan(seed, len(names), steps, disk_loss)
        scenario = _Custom(seed, names, plan, workload, check, setup)
        outcome = run(scenario, scenario.steps)
        if isinstance(outcome.error, _Misuse):
            raise Invalid(str(outcome.error)) from None
        if outcome.error is not None:
            shrunk = shrink(scenario, outcome)
            failure = explain(seed, scenario, shrunk, f"the same call, with seeds=[{seed}]")
            raise AssertionError(str(failure)) from shrunk.error


@dataclass(slots=True)
class _Custom:
    seed: int
    names: list[str]
    steps: list[Step]
    workload: Workload
    invariant: Hook | None
    setup: Hook | None
    backups: dict[Memory, bytes] = field(default_factory=dict)
    essentials: list[set[bytes]] = field(default_factory=list)  # What each agent began with.

    def start(self) -> Simulation:
        loss = Random(f"network {self.seed}").choice([0, 0.05, 0.2])
        simulation = Simulation(self.names, seed=self.seed, loss=loss, duplicate=loss)
        founder, *others = simulation
        if self.setup:
            _finished(self.setup(founder))
            copy_entries(founder, others)
        self.backups = {}
        self.essentials = [_held(memory) for memory in simulation]
        return simulation

    def play(self, simulation: Simulation, step: Step) -> None:
        memory, random = simulation[step.agent], Random(step.seed)
        if step.move != _WORK:
            _FAULTS[step.move](StepContext(simulation, Vocabulary(), memory, random, self.backups))
        # After a disk's loss, an agent rests until it has its grant and the setup again.
        elif self.essentials[step.agent] <= _held(memory):
            with _noting_failure(simulation, f"the workload fails on {self.names[step.agent]}"):
                _finished(self.workload(memory, random))

    def check(self, simulation: Simulation) -> None:
        simulation.assert_converged()
        for agent in members(simulation._agents):
            agent.skew = 0
            with _noting_failure(simulation, f"the check fails on {agent.name}"):
                verdict = _finished(self.invariant(agent.memory)) if self.invariant else None
                if verdict is not None and not verdict:
                    raise AssertionError(f"The check returned {verdict!r:.200}.")


def _held(memory: Memory) -> set[bytes]:
    return query(memory, inspection.entry_hashes, but_space=PRIVATE)


@contextmanager
def _noting_failure(simulation: Simulation, event: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        simulation._note(event)
        raise


def _finished(result: object) -> object:
    """A function that only returns a coroutine has run nothing, and would pass any test."""
    if isinstance(result, Coroutine):
        result.close()
        raise _Misuse(
            "`fuzz` cannot run an async function.\n"
            "hint: use the blocking verbs, or wrap it: lambda *a: asyncio.run(function(*a))."
        )
    return result


def _plan(seed: int, agents: int, steps: int, disk_loss: bool) -> list[Step]:
    random, plan = Random(f"schedule {seed}"), []
    fault_names = [fault.__name__ for fault in _HARMLESS + (_DISK_LOSS if disk_loss else ())]
    for move in random.choices([_WORK] * 2 * len(fault_names) + fault_names, k=steps):
        # The founder's disk is spared, so that the fleet and its setup always survive somewhere.
        agent = random.randrange(int(_FAULTS.get(move) in _DISK_LOSS), agents)
        plan.append(Step(move, agent, random.getrandbits(32), random.choice(WAITS)))
    return plan


def _seeds(seeds: int | Iterable[int]) -> Iterable[int]:
    if not isinstance(seeds, Iterable):
        return range(arguments.whole("number of seeds", seeds))
    if chosen := [arguments.whole("seed", seed, least=0) for seed in seeds]:
        return chosen
    raise Invalid("With no seeds, nothing would be tested.\nhint: for example seeds=100.")
