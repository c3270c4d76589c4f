"""Becoming a member by invite."""

from contextlib import suppress
from pathlib import Path

from crdt_memory._errors import CrdtMemoryError, Invalid
from crdt_memory._store import directory
from crdt_memory._store.records import Progress
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.refusal import Refused
from crdt_memory_sync.invite import Invite, decode_invite
from crdt_memory_sync.messages import Redeem

from .once import sync_over_network

# The table exists only until the first sync is over, so that a join cut short is taken up again.
_UNFINISHED = "local_joining"


def join(
    path: Path, line: object, name: str, durable: bool, timeout: float, progress: Progress | None
) -> Replica:
    invite = _parse(line)
    new = not directory.holds_replica(path)
    replica = Replica.open(path, fleet=invite.fleet, durable=durable)
    db, empty = replica.db, False
    try:
        with db.write():
            if replica.key.public in replica.settlement().names and not db.tables(_UNFINISHED):
                return replica
            db.rows(f"CREATE TABLE IF NOT EXISTS {_UNFINISHED} (unused)")
        redeem = Redeem(invite.secret, name)
        sync_over_network(
            replica, invite.address, timeout, progress, key=invite.issuer, invite=redeem
        )
        with db.write():
            db.rows(f"DROP TABLE IF EXISTS {_UNFINISHED}")
        return replica
    except BaseException:
        with suppress(CrdtMemoryError), db.read():
            empty = not replica.log.spaces()
        replica.close()
        # The directory is free for another fleet. The key stays: it may have been granted.
        if new and empty and not (path / f"{directory.DATABASE_FILE}-wal").exists():
            (path / directory.DATABASE_FILE).unlink(missing_ok=True)
        raise


def _parse(line: object) -> Invite:
    try:
        return decode_invite(line if isinstance(line, str) else "")
    except Refused as refused:
        raise Invalid(
            f"That is not a usable invite: {refused.detail}.\n"
            "hint: copy the whole line that `crdt-memory invite` printed."
        ) from None
