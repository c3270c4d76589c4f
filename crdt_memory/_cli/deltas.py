"""Commands that carry entries by file, and compare what replicas hold."""

import base64
import os
import sys
from pathlib import Path

from cyclopts import App

from crdt_memory import Invalid
from crdt_memory._internal.replicas import DATABASE_FILE, KEY_FILE, digests_of

from . import output, wording
from .commands import SYNC, add
from .options import COMMON, Common, OrDash, read_bytes, read_version
from .output import count


def register(app: App) -> None:
    add(app, SYNC, version, delta, apply, digest)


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
    file: OrDash,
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


def apply(file: OrDash, /, *, common: Common = COMMON) -> None:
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
    common.show(report, ["; ".join(summary) + ".", wording.refusals("refused", report.refused)])


def digest(*, space: str = "shared", policy: bool = False, common: Common = COMMON) -> None:
    """Print a hash that is equal on replicas that hold the same records.

    Args:
        space: The space to hash.
        policy: Cover the fleet's policy too, such as quarantine orders and trust. Only then do
            equal digests mean equal answers. In JSON it is `policy_digest`.

    Examples:
        crdt-memory digest
        crdt-memory digest --policy
    """
    with common.memory() as memory:
        plain, with_policy = digests_of(memory, space) if policy else (memory.digest(space), None)
    facts = {"space": space, "digest": plain, "policy_digest": with_policy}
    common.show(facts, with_policy or plain)


def _write_privately(path: Path, data: bytes) -> None:
    target = path.resolve()
    if target.name.startswith((DATABASE_FILE, KEY_FILE)) and (target.parent / KEY_FILE).exists():
        raise Invalid(f"{path} is part of a replica.\nhint: write the delta somewhere else.")
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
