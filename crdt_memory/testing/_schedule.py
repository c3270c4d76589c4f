"""Schedules: running one, shrinking one that fails, and saying what happened."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from logging import getLogger
from traceback import walk_tb
from typing import NamedTuple, Protocol

from crdt_memory._errors import CrdtMemoryError
from crdt_memory_sync.state import logger

from ._op_events import OpEvents
from ._simulation import Simulation

WAITS = (0, 0, 0.03, 0.3, 0.3, 2)

_SHRINK_RUNS_MAX = 300
_UNREPEATABLE = (
    "It did not fail the same way again, so it is not shrunk. "
    "Keep all state in the memory, and take all chance from `random`."
)


class Step(NamedTuple):
    """It has a seed of its own, so that it does much the same when other steps are dropped."""

    move: str
    agent: int
    seed: int
    wait: float  # Simulated seconds that pass after it.


class Scenario(Protocol):
    """One seed's fleet, steps and checks."""

    @property
    def steps(self) -> Sequence[Step]: ...
    def start(self) -> Simulation: ...
    def play(self, simulation: Simulation, step: Step) -> None: ...
    def check(self, simulation: Simulation) -> None: ...


@dataclass(frozen=True, slots=True)
class Outcome:
    trace: str
    events: tuple[str, ...]
    error: Exception | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure:
    """A schedule that failed, shrunk until no one step can be dropped."""

    seed: int
    problem: str
    schedule: tuple[str, ...]
    steps: int  # How many there were before shrinking.
    replay: str

    def __str__(self) -> str:
        schedule = "".join(f"\n  {line}" for line in self.schedule) or " no step is needed."
        return (
            f"Seed {self.seed} failed. {self.problem}\n\n"
            f"What led to it, shrunk from {self.steps} steps:{schedule}\n\n"
            f"Replay: {self.replay}"
        )


def run(scenario: Scenario, steps: Sequence[Step], *, narrate: bool = False) -> Outcome:
    error = None
    with _muted(), scenario.start() as simulation:
        tell = OpEvents(simulation).catch_up if narrate else lambda: None
        try:
            for step in steps:
                scenario.play(simulation, step)
                tell()
                simulation.advance(step.wait)
            simulation.heal()
            simulation.settle()
            tell()  # An entry that was handed over may have had to wait for its grant.
            scenario.check(simulation)
        except Exception as caught:
            error = caught
            with suppress(CrdtMemoryError):  # The step may have closed its agent.
                tell()
        return Outcome(simulation.trace, tuple(simulation._events), error)


def shrink(scenario: Scenario, outcome: Outcome) -> Outcome:
    """Drop ever smaller runs of steps, then waits, while the same kind of failure remains."""
    steps, runs = list(scenario.steps), 0

    def keep_if_failing(candidate: list[Step]) -> bool:
        nonlocal steps, outcome, runs
        runs += 1
        if runs > _SHRINK_RUNS_MAX or _kind(tried := run(scenario, candidate)) != _kind(outcome):
            return False
        steps, outcome = candidate, tried
        return True

    unrepeatable = replace(outcome, events=(*outcome.events, _UNREPEATABLE))
    if not keep_if_failing(steps):
        return unrepeatable
    size = max(len(steps) // 2, 1)
    while size:
        at, before = 0, len(steps)
        while at < len(steps):
            at += 0 if keep_if_failing(steps[:at] + steps[at + size :]) else size
        size = 1 if size == 1 and len(steps) < before else size // 2
    for at, step in enumerate(steps):
        if step.wait:
            keep_if_failing([*steps[:at], step._replace(wait=0), *steps[at + 1 :]])
    told = run(scenario, steps, narrate=True)
    return told if _kind(told) == _kind(outcome) else unrepeatable


def explain(seed: int, scenario: Scenario, shrunk: Outcome, replay: str) -> Failure:
    error = shrunk.error
    own_words = isinstance(error, AssertionError) and str(error)
    return Failure(
        seed=seed,
        problem=own_words or f"{_kind(shrunk)[0]} at {_kind(shrunk)[1]}: {error}",
        schedule=shrunk.events,
        steps=len(scenario.steps),
        replay=replay,
    )


@contextmanager
def _muted() -> Iterator[None]:
    """The protocol and `as_of` warn of each fault that they meet, and here all are on purpose."""
    was = {each: each.disabled for each in (logger, getLogger("crdt_memory"))}
    for each in was:
        each.disabled = True
    try:
        yield
    finally:
        for each, disabled in was.items():
            each.disabled = disabled


def _kind(outcome: Outcome) -> list[str]:
    """The type of the error, the line that raised it, and the line that called that."""
    frames = list(walk_tb(outcome.error.__traceback__)) if outcome.error else []
    places = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames[:-3:-1]]
    return [type(outcome.error).__name__, *places]
