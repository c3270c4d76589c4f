"""Becoming a member by invite."""

from contextlib import suppress
from pathlib import Path

from crdt_memory._errors import CrdtMemoryError, Denied, Invalid, Timeout
from crdt_memory._store import directory
from crdt_memory._store.records import Progress
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.refusal import Refused
from crdt_memory_sync.invite import Invite, decode_invite
from crdt_memory_sync.messages import Redeem
from crdt_memory_sync.relay.location import Location

from . import relay
from .one_shot import sync_over_network

# The table exists only until the first sync is over, so that a join cut short is taken up again.
_UNFINISHED = "local_joining"
_DIRECT_SECONDS = 3  # How long an invite's address is tried when there is a relay too.


def join(
    path: Path,
    line: object,
    name: str,
    relay_url: object,
    durable: bool,
    timeout: float,
    progress: Progress | None,
) -> Replica:
    invite = parse_invite(line)
    location = None if relay_url is None else relay.check(relay_url)
    new = not directory.holds_replica(path)
    replica = Replica.open(path, fleet=invite.fleet, durable=durable)
    db, empty = replica.db, False
    try:
        with db.write():
            if replica.key.public in replica.control().names and not db.tables(_UNFINISHED):
                return replica
            db.rows(f"CREATE TABLE IF NOT EXISTS {_UNFINISHED} (unused)")
        _redeem(replica, invite, name, location, timeout, progress)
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


def _redeem(
    replica: Replica,
    invite: Invite,
    name: str,
    location: Location | None,
    timeout: float,
    progress: Progress | None,
) -> None:
    """Directly if that works, since it is quicker, and otherwise through the relay."""
    refusal = None
    if invite.address:
        redeem = Redeem(invite.secret, name)
        direct_timeout = min(timeout, _DIRECT_SECONDS) if location else timeout
        try:
            sync_over_network(
                replica, invite.address, direct_timeout, progress, key=invite.issuer, invite=redeem
            )
            return
        except (Denied, Invalid, Timeout) as error:
            if location is None:
                raise
            # From another network, the address may well be some other agent's.
            refusal = error if isinstance(error, Denied) else None
    if location is None:
        raise Invalid(
            "This invite has no address: its issuer is reached through a relay.\n"
            "hint: pass the fleet's relay, as `relay=` or `--relay`."
        )
    try:
        relay.join(replica, location, invite, name, timeout, progress)
    except Timeout as error:
        raise refusal or error from None


def parse_invite(line: object) -> Invite:
    try:
        return decode_invite(line if isinstance(line, str) else "")
    except Refused as refused:
        raise Invalid(
            f"That is not a usable invite: {refused.detail}.\n"
            "hint: copy the whole line that `crdt-memory invite` printed."
        ) from None
