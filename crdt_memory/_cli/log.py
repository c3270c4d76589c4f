"""Commands on a replica's log as a whole: carrying it by file, checking it, erasing from it."""

import base64
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from cyclopts import App

from crdt_memory import EraseReport, Invalid, Refusal, VerifyReport
from crdt_memory._files.personal import unknown_user
from crdt_memory._store.directory import DATABASE_FILE, KEY_FILE

from . import output, wording
from .commands import SYNC, UPKEEP, add
from .options import COMMON, Common, attended, confirm, read_bytes
from .output import Printable, count, line

_LISTED_MAX = 20


def register(app: App) -> None:
    add(app, SYNC, version, delta, apply, digest)
    add(app, UPKEEP, verify, rebuild, erase)


def version(*, common: Common = COMMON) -> None:
    """Print what this replica holds, for `delta --since` or `revoke --after`.

    For the program's own version, use --version.

    Examples:
        crdt-memory version > billing.version
    """
    with common.memory() as memory:
        text = base64.b64encode(memory.version()).decode()
    common.show({"version": text}, text)


def delta(
    file: str,
    /,
    *,
    since: str | None = None,
    space: list[str] | None = None,
    common: Common = COMMON,
) -> None:
    """Write entries to a file, for a replica that no network reaches.

    A delta is signed but not encrypted: whoever gets it can read its spaces.

    Args:
        file: Where to write. A dash is standard output.
        since: A file from the other replica's `version`. What that holds is left out.
        space: A space to include; else shared. Repeat for more.

    Examples:
        crdt-memory delta all.delta
        crdt-memory delta news.delta --since billing.version
    """
    if file == "-" and (common.json or sys.stdout.isatty()):
        raise Invalid("A delta is binary, not text.\nhint: name a file, or pipe it without --json.")
    held = None if since is None else read_version(since)
    with common.memory() as memory, output.progress("Collecting entries"):
        data = memory.delta(held, spaces=space or ["shared"])
    if file == "-":
        sys.stdout.buffer.write(data)
        return
    _write_privately(Path(os.path.expanduser(file)), data)
    common.show({"path": file, "bytes": len(data)}, f"Wrote {output.size(len(data))} to {file}")


def apply(file: str, /, *, common: Common = COMMON) -> None:
    """Merge a delta.

    What fails a check is refused and listed, with exit status 1. The rest is taken.

    Args:
        file: A file from `delta`. A dash is standard input.

    Examples:
        crdt-memory apply news.delta
    """
    data = read_bytes(file)
    with common.memory() as memory, output.progress("Applying") as progress:
        report = memory.apply(data, progress=progress)
    summary = [f"Took {count(report.taken, 'entry', 'entries')}"]
    if report.replayed:
        summary.append(f"already held {report.replayed:,}")
    if report.pending:
        summary.append(f"kept {report.pending:,} that wait for an earlier entry")
    common.show(report, ["; ".join(summary) + ".", refusals("refused", report.refused)])


def digest(*, space: str = "shared", common: Common = COMMON) -> None:
    """Print a hash that is equal on replicas that agree.

    Args:
        space: The space to hash.

    Examples:
        crdt-memory digest
    """
    with common.memory() as memory:
        value = memory.digest(space)
    common.show({"space": space, "digest": value}, value)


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


def erase(
    *,
    claim: str | None = None,
    subject: str | None = None,
    user: str | None = None,
    dry_run: bool = False,
    yes: bool = False,
    common: Common = COMMON,
) -> None:
    """Destroy a claim, a subject or a user's records, on every replica.

    It covers every space. Only an admin can erase what other agents wrote.

    Args:
        claim: Erase the claim or note with this id.
        subject: Erase all about this subject.
        user: Erase all that was written for this user.
        dry_run: Only say what would be erased.
        yes: Do not ask first on a terminal.

    Examples:
        crdt-memory erase --user dana --dry-run
        crdt-memory erase --claim 3f9c01d27ab4
    """
    with common.memory() as memory:

        def run(*, dry_run: bool) -> EraseReport:
            with output.progress("Erasing"):
                report = memory.erase(claim=claim, subject=subject, user=user, dry_run=dry_run)
            if user is not None and not report.erased:
                output.note(unknown_user(memory._replica, user), "yellow")
            return report

        if not (dry_run or yes) and attended():
            output.say(_erasure(run(dry_run=True)), stderr=True)
            confirm("This cannot be undone. Erase?")
        report = run(dry_run=dry_run)
    common.show(report, _erasure(report))


def read_version(path: str) -> bytes:
    """A version as the command prints it, or as the library's own bytes."""
    raw = read_bytes(path)
    try:
        # PowerShell's `>` writes UTF-16.
        text = raw.decode("utf-16" if raw.startswith(b"\xff\xfe") else "utf-8-sig")
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        return raw


def refusals(label: str, found: tuple[Refusal, ...]) -> Printable:
    return _some([line((f"{label}: ", "red"), str(refusal)) for refusal in found])


def _some(items: list[Printable]) -> Printable:
    more = len(items) - _LISTED_MAX
    return [items[:_LISTED_MAX], [f"and {more:,} more: --json lists all"] if more > 0 else []]


def _write_privately(path: Path, data: bytes) -> None:
    target = path.resolve()
    if target.name.startswith((DATABASE_FILE, KEY_FILE)) and (target.parent / KEY_FILE).exists():
        raise Invalid(f"{path} is part of a replica.\nhint: write the delta somewhere else.")
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)


def _audit(report: VerifyReport, did: str, advice: str) -> Iterator[Printable]:
    checked = f"{did} {count(report.entries, 'entry', 'entries')} ({count(report.ops, 'op')}): "
    faults = count(len(report.problems) + len(report.gaps), "problem")
    yield line(checked, ("all sound", "green") if report.ok else (faults, "bold red"), ".")
    yield refusals("problem", report.problems)
    yield _some([line(("gap: ", "red"), f"op {op[:12]} has no body") for op in report.gaps])
    yield _some([line(("fork: ", "yellow"), fork) for fork in report.forks])
    if not report.ok:
        yield advice


def _erasure(report: EraseReport) -> Iterator[Printable]:
    yield f"{'Would erase' if report.dry_run else 'Erased'} {count(len(report.erased), 'record')}."
    if report.mentions:
        yield line(("These mention it, and stay:", "yellow"))
        yield _some([line("  ", wording.claim_line(claim)) for claim in report.mentions])
    others = ", ".join(report.unconfirmed)
    if others and report.dry_run and report.erased:
        yield f"Copies may be held by {others}. Each would erase when it syncs."
    elif others:
        yield f"Not yet confirmed by {others}. Each erases when it syncs."
    if not report.scrubbed:
        yield line(("Another process keeps the bytes on disk until its read ends.", "red"))
