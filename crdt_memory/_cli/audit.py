"""Commands that check a replica against its log, and derive it again."""

from collections.abc import Iterator

from cyclopts import App

from crdt_memory import VerifyReport

from . import output, wording
from .commands import UPKEEP, add
from .options import COMMON, Common
from .output import Printable, count, line


def register(app: App) -> None:
    add(app, UPKEEP, verify, rebuild)


def verify(*, common: Common = COMMON) -> None:
    """Check every signature, chain and table. Changes nothing.

    Examples:
        crdt-memory verify
    """
    with common.memory() as memory, output.progress("Verifying") as progress:
        report = memory.verify(progress=progress)
    advice = "Run `crdt-memory rebuild`, then sync with a peer to fetch what was lost."
    common.show(report, _audit(report, "Verified", advice))


def rebuild(*, common: Common = COMMON) -> None:
    """Derive every table and index again from the signed log.

    Examples:
        crdt-memory rebuild
    """
    with common.memory() as memory, output.progress("Rebuilding") as progress:
        report = memory.rebuild(progress=progress)
    advice = "What was damaged is left out. Sync with a peer to fetch it again."
    common.show(report, _audit(report, "Rebuilt from", advice))


def _audit(report: VerifyReport, did: str, advice: str) -> Iterator[Printable]:
    checked = f"{did} {count(report.entries, 'entry', 'entries')} ({count(report.ops, 'op')}): "
    faults = count(len(report.problems) + len(report.gaps), "problem")
    yield line(checked, ("all sound", "green") if report.ok else (faults, "bold red"), ".")
    yield wording.refusals("problem", report.problems)
    yield output.some([line(("gap: ", "red"), f"op {op[:12]} has no body") for op in report.gaps])
    yield output.some([line(("fork: ", "yellow"), fork) for fork in report.forks])
    if not report.ok:
        yield advice
