"""Commands that drop dead history, and give the disk back."""

from collections.abc import Iterator

from cyclopts import App

from crdt_memory import CompactReport

from . import output
from .commands import UPKEEP, add
from .options import COMMON, Common
from .output import count, size

_FOR_EVER = "forever"


def register(app: App) -> None:
    add(app, UPKEEP, retain, compact)


def retain(history: str, /, *, space: str = "shared", common: Common = COMMON) -> None:
    """Say for how long the space keeps what is replaced, retracted, expired, void or erased.

    It needs an admin. Until it is run, nothing is ever dropped. A serving admin then compacts by
    itself, and no rollback or read of the past can reach further back.

    Args:
        history: A time such as 30d, or forever.
        space: The space that it applies to.

    Examples:
        crdt-memory retain 30d
        crdt-memory retain forever --space team
    """
    length = None if history == _FOR_EVER else history
    with common.memory() as memory:
        memory.fleet.retain(space, history=length)
    unit = "" if history[-1:].isalpha() else " seconds"
    kept = f"for {history}{unit}" if length else "for ever"
    common.show({"space": space, "history": length}, f"{space} keeps its dead history {kept}.")


def compact(*, dry_run: bool = False, common: Common = COMMON) -> None:
    """Shrink the store. On an admin, first drop what `retain` allows, on every replica.

    Args:
        dry_run: Only say what would be dropped.

    Examples:
        crdt-memory compact --dry-run
        crdt-memory compact
    """
    with common.memory() as memory, output.progress("Compacting") as progress:
        report = memory.compact(dry_run=dry_run, progress=progress)
    common.show(report, _compacted(report))


def _compacted(report: CompactReport) -> Iterator[str]:
    if report.ops or report.entries:
        dropped = f"{count(report.ops, 'dead op')} and {count(report.entries, 'entry', 'entries')}"
        verb = "Would drop" if report.dry_run else "Dropped"
        yield f"{verb} {dropped}, {size(report.dead_bytes)}."
    else:
        yield "Nothing to drop here. Only an admin drops, and only what `retain` allows."
    if not report.dry_run:
        yield f"The store went from {size(report.size_before)} to {size(report.size_after)}."
