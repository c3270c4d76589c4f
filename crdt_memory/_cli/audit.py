"""Commands that check a replica against its log, derive it again, copy it and mend it."""

from collections.abc import Iterator

from cyclopts import App

from crdt_memory import Memory, Refusal, RepairReport, VerifyReport

from . import compatibility, output, wording
from .commands import UPKEEP, add
from .network import directory_or_address
from .options import COMMON, Common
from .output import Printable, count, line

GAPS_ADVICE = "Sync with a peer that holds the missing bodies. Reads go on without them."


def register(app: App) -> None:
    add(app, UPKEEP, verify, rebuild, backup, repair)


def verify(*, common: Common = COMMON) -> None:
    """Check every signature, chain and table. Changes nothing.

    Examples:
        crdt-memory verify
    """
    with common.memory() as memory, output.progress("Verifying") as progress:
        report = memory.verify(progress=progress)
        damaged = any(map(needs_repair, report.problems))
        members = [] if damaged else memory.fleet.members()
    advice = "Run `crdt-memory repair PEER`." if damaged else GAPS_ADVICE
    versions = [f"Versions: {compatibility.versions(members)}."] if members else []
    common.show(report, [_audit(report, "Verified", advice), versions])


def rebuild(*, common: Common = COMMON) -> None:
    """Derive every table and index again from the signed log.

    Examples:
        crdt-memory rebuild
    """
    with common.memory() as memory, output.progress("Rebuilding") as progress:
        report = memory.rebuild(progress=progress)
    advice = "What was damaged is left out. Run `crdt-memory repair PEER` before writing."
    common.show(report, _audit(report, "Rebuilt from", advice))


def backup(path: str, /, *, common: Common = COMMON) -> None:
    """Copy the replica and its key to a new directory. Other processes can go on writing.

    Args:
        path: Where the copy goes. It must not exist.

    Examples:
        crdt-memory backup backups/monday
    """
    with common.memory() as memory:
        memory.backup(path)
    common.show({"path": path}, f"Backed up to {path}. It holds the key, so keep it secret.")


def repair(peer: str | None = None, /, *, timeout: str = "30s", common: Common = COMMON) -> None:
    """Mend a damaged or missing store, and say what was lost. Stop whatever uses it first.

    The damaged files are kept. It exits with 1 if something was lost.

    Args:
        peer: The HOST:PORT where another agent serves, or its directory on this machine.
        timeout: Give up when nothing has moved for this long.

    Examples:
        crdt-memory repair desk.example.org:7400
        crdt-memory repair fleet/billing --dir fleet/intake
    """
    source = None if peer is None else directory_or_address(peer)
    with output.progress("Repairing") as progress:
        report = Memory.repair(common.path, source, timeout=timeout, progress=progress)
    common.show(report, _repaired(report))


def needs_repair(problem: Refusal) -> bool:
    """Any other problem says itself what to do."""
    return problem.reason not in ("unreadable", "void-checkpoint")


def _repaired(report: RepairReport) -> Iterator[Printable]:
    salvaged = count(report.salvaged, "entry", "entries")
    again = f", signed {count(report.rewritten, 'op')} again" if report.rewritten else ""
    yield f"Repaired: salvaged {salvaged}, fetched {report.fetched:,}{again}."
    yield wording.refusals("lost", report.lost)
    if report.kept:
        yield f"The old files are in {report.kept}. Erasures do not reach them: delete it soon."


def _audit(report: VerifyReport, did: str, advice: str) -> Iterator[Printable]:
    checked = f"{did} {count(report.entries, 'entry', 'entries')} ({count(report.ops, 'op')}): "
    faults = count(len(report.problems) + len(report.gaps), "problem")
    yield line(checked, ("all sound", "green") if report.ok else (faults, "bold red"), ".")
    yield wording.refusals("problem", report.problems)
    yield output.some([line(("gap: ", "red"), f"op {op[:12]} has no body") for op in report.gaps])
    yield output.some([line(("fork: ", "yellow"), fork) for fork in report.forks])
    if report.unreadable:
        unread = f"{count(report.unreadable, 'op')}, with no effect here; `members` shows whose"
        yield line(("unreadable: ", "yellow"), unread)
    if report.gaps or any(map(needs_repair, report.problems)):
        yield advice
