"""Becoming a member by invite."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from crdt_memory._errors import CrdtMemoryError, Denied, Invalid, Timeout
from crdt_memory._store import arguments, directory
from crdt_memory._store.records import Progress
from crdt_memory._store.replica import Replica
from crdt_memory_sync.invite import Invite, credential
from crdt_memory_sync.messages import Redeem
from crdt_memory_sync.relay.location import Location

from . import rejections, relay
from .invites import parse_invite
from .nodes import Nodes
from .one_shot import sync_over_network
from .served_addresses import callable_address, remember_admins

INVITE_VARIABLE = "CRDT_MEMORY_INVITE"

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
    peers: Iterable[str] = (),
) -> Replica:
    invite = parse_invite(_from_environment() if line is None else line)
    named = [callable_address("peer", peer) for peer in arguments.several("peers", peers)]
    listed = [invite.address, *(address for _, address in invite.others or ())]
    addresses = list(dict.fromkeys(filter(None, named + listed)))
    location = None if relay_url is None else relay.check(relay_url)
    new = not directory.has_database(path)
    recorded = directory.recorded_fleet(path) if directory.holds_replica(path) else b""
    replica = Replica.open(path, fleet=invite.fleet, durable=durable)
    db, empty = replica.db, False
    nodes = replica.service(Nodes)
    nodes.joined, nodes.relay = True, location
    try:
        with db.write():
            remember_admins(replica, addresses)
            if replica.key.public in replica.control().names and not db.has_table(_UNFINISHED):
                replica.own_rights().require_unexpired(replica.world.now())
                rejections.warn_if_revoked(replica)
                return replica
            db.rows(f"CREATE TABLE IF NOT EXISTS {_UNFINISHED} (unused)")
        _redeem(replica, invite, name, addresses, location, timeout, progress)
        with db.write():
            db.rows(f"DROP TABLE IF EXISTS {_UNFINISHED}")
        return replica
    except BaseException:
        with suppress(CrdtMemoryError), db.read():
            empty = not replica.log.spaces()
        replica.close()
        # The directory is free for another fleet. The key stays: it may have been granted.
        if new and empty and not (path / f"{directory.DATABASE_FILE}-wal").exists():
            if recorded is None:
                (path / directory.FLEET_FILE).unlink(missing_ok=True)
            else:
                directory.record_fleet(path, recorded)
            (path / directory.DATABASE_FILE).unlink(missing_ok=True)
        raise


def _redeem(
    replica: Replica,
    invite: Invite,
    name: str,
    addresses: list[str],
    location: Location | None,
    timeout: float,
    progress: Progress | None,
) -> None:
    """Directly if that works, since it is quicker, and otherwise through the relay."""
    if not addresses and location is None:
        raise Invalid(
            "This invite has no address: its issuer is reached through a relay.\n"
            "hint: pass the fleet's relay, as `relay=` or `--relay`."
        )
    failures: list[CrdtMemoryError] = []
    redeem = Redeem(credential(invite, replica.key.public), name)
    only = invite.issuer if invite.others is None else b""
    patience = timeout / max(len(addresses), 1)
    patience = min(patience, _DIRECT_SECONDS) if location else patience
    for address in addresses:
        try:
            sync_over_network(replica, address, patience, progress, key=only, invite=redeem)
            if replica.key.public not in replica.control().members:
                raise Denied(
                    f"The agent at {address} did not admit this one.\nhint: call an admin."
                )
            return
        except (Denied, Invalid, Timeout) as error:
            failures.append(error)
    # From another network, an address may well be some other agent's, so the relay is tried too.
    refusals: list[CrdtMemoryError] = [error for error in failures if isinstance(error, Denied)]
    if location is None:
        raise _combined(refusals or failures)
    admins = [invite.issuer, *(key for key, _ in invite.others or () if key)]
    for admin in admins:
        try:
            asked = invite._replace(issuer=admin)
            relay.join(replica, location, asked, name, timeout / len(admins), progress)
            return
        except Timeout as error:
            failures = [error]
    raise _combined(refusals or failures)


def _combined(errors: list[CrdtMemoryError]) -> CrdtMemoryError:
    """One error, which says what happened at each address."""
    causes = dict.fromkeys(str(error).partition("\nhint:")[0] for error in errors)
    return type(errors[0])(" ".join(causes) + "".join(str(errors[0]).partition("\nhint:")[1:]))


def _from_environment() -> str:
    if line := os.environ.get(INVITE_VARIABLE, "").strip():
        return line
    raise Invalid(
        f"That is not a usable invite: none was given, and {INVITE_VARIABLE} is not set.\n"
        "hint: pass the line that `crdt-memory invite` printed, or put it in that variable."
    )
