"""Running many seeds of a built-in scenario, in one process or several."""

import signal
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from multiprocessing import get_context

from crdt_memory._errors import Invalid
from crdt_memory._store import arguments
from crdt_memory._store.records import Progress, Report

from ._builtin import AGENTS, STEPS, BuiltIn
from ._retention.scenario import Compacting
from ._schedule import Failure, explain, run, shrink


@dataclass(frozen=True, slots=True, kw_only=True)
class FuzzReport(Report):
    first_seed: int
    passed: int
    seconds: float
    cpu_seconds: float  # In the schedules that passed, over all processes.
    trace: str  # A hash of every message of those schedules.
    failure: Failure | None
    reached: list[tuple[str, int]]  # With `retention`: how many schedules had each event.

    @property
    def ok(self) -> bool:
        return self.failure is None


def run_seeds(
    first: int,
    runs: int,
    *,
    agents: int = AGENTS,
    steps: int = STEPS,
    jobs: int = 1,
    retention: bool = False,
    progress: Progress | None = None,
) -> FuzzReport:
    """Stop at the lowest seed that fails. `jobs` changes nothing but the speed."""
    first = arguments.whole("seed", first, least=0)
    seeds = range(first, first + arguments.whole("number of runs", runs))
    jobs, steps = arguments.whole("number of jobs", jobs), arguments.whole("number of steps", steps)
    if arguments.whole("number of agents", agents) < 2:
        raise Invalid("One agent has nothing to merge with.\nhint: use two or more.")
    started, trace, passed, cpu_seconds = time.monotonic(), sha256(), 0, 0.0
    reached = Counter[str]()
    with _results(partial(_try, retention, agents, steps), seeds, min(jobs, runs)) as results:
        for one, cost, events in results:
            if one is None:
                break
            trace.update(one.encode())
            reached.update(events)
            passed, cpu_seconds = passed + 1, cpu_seconds + cost
            if progress:
                progress(passed, runs)
    return FuzzReport(
        first_seed=first,
        passed=passed,
        seconds=time.monotonic() - started,
        cpu_seconds=cpu_seconds,
        trace=trace.hexdigest(),
        failure=_failure(retention, agents, steps, seeds[passed]) if passed < runs else None,
        reached=sorted(reached.items()),
    )


_Result = tuple[str | None, float, list[str]]


def _try(retention: bool, agents: int, steps: int, seed: int) -> _Result:
    """The seed's trace, or None if it fails, the CPU time that it took, and what it reached."""
    started = time.process_time()
    scenario = (Compacting if retention else BuiltIn)(seed, agents, steps)
    outcome = run(scenario, scenario.steps)
    events = scenario.events if isinstance(scenario, Compacting) else []
    return None if outcome.error else outcome.trace, time.process_time() - started, events


@contextmanager
def _results(attempt: "partial[_Result]", seeds: range, jobs: int) -> Iterator[Iterator[_Result]]:
    if jobs == 1:
        yield map(attempt, seeds)
        return
    # Ctrl-C is the parent's to handle, or each worker would print a traceback.
    with get_context("spawn").Pool(jobs, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield pool.imap(attempt, seeds)


def _failure(retention: bool, agents: int, steps: int, seed: int) -> Failure:
    scenario = (Compacting if retention else BuiltIn)(seed, agents, steps)
    replay = f"crdt-memory fuzz --seed {seed} --runs 1" + " --retention" * retention
    replay += f" --agents {agents}" * (agents != AGENTS) + f" --steps {steps}" * (steps != STEPS)
    return explain(seed, scenario, shrink(scenario, run(scenario, scenario.steps)), replay)
