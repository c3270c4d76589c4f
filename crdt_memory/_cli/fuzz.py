"""The command that fuzzes merges."""

from cyclopts import App

from . import output
from .commands import UPKEEP, add
from .options import COMMON, Common


def register(app: App) -> None:
    add(app, UPKEEP, fuzz)


def fuzz(
    *,
    seed: int = 0,
    runs: int = 100,
    agents: int = 4,
    steps: int = 20,
    jobs: int = 1,
    retention: bool = False,
    common: Common = COMMON,
) -> None:
    """Test merging, in simulated fleets with faults and liars.

    It runs in memory, and touches no replica and no network. A failure prints what differs, a
    shrunk schedule, and the command that replays it.

    Args:
        seed: The first schedule's seed. Each run takes the next.
        runs: How many schedules to run.
        agents: The size of each fleet.
        steps: The length of each schedule.
        jobs: How many processes to use.
        retention: Test compaction instead, against a twin that never compacts.

    Examples:
        crdt-memory fuzz
        crdt-memory fuzz --runs 10000 --jobs 4
        crdt-memory fuzz --seed 4211 --runs 1
    """
    from crdt_memory.testing._campaign import run_seeds

    with output.progress("Fuzzing") as progress:
        report = run_seeds(
            seed,
            runs,
            agents=agents,
            steps=steps,
            jobs=jobs,
            retention=retention,
            progress=progress,
        )
    if report.failure:
        common.show(report, output.lines(str(report.failure)))
        return
    rates = report.passed / report.seconds, report.passed / max(report.cpu_seconds, 1e-3)
    summary = [
        f"{output.count(report.passed, 'schedule')} passed, from seed {seed}.",
        "Speed: {:.1f} a second, {:.1f} a CPU second.".format(*rates),
        f"Trace: {report.trace[:16]}",
        *(f"{count:7,}  {event}" for event, count in report.reached),
    ]
    common.show(report, summary)
