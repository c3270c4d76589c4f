"""Sending an agent's last entries before it goes: on closing, and on leaving the fleet."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from crdt_memory._errors import CrdtMemoryError, Denied, Invalid, LimitExceeded, Timeout
from crdt_memory._fleet import departure
from crdt_memory._store.queries import replication
from crdt_memory._store.replica import Replica

from . import flushing, peers, rejections, relay, relay_store, served_addresses
from .nodes import Nodes
from .one_shot import sync_over_network

CLOSE_SECONDS = 5

_GOSSIP_SECONDS = 0.25  # How long open links get, before any new call is made.
_ADDRESSES_MAX = 8
_LOG = logging.getLogger("crdt_memory")  # It has no handler, so by default Python prints warnings.


def before_closing(replica: Replica) -> None:
    """Send what no peer holds, or warn. It never raises, since closing must go on."""
    nodes = replica.service(Nodes)
    try:
        if not flushing.unsent(replica) or departure.has_departed(replica):
            return
        if not (nodes.joined or nodes.relay or _addresses(replica)):
            return  # It only answers calls, so its peers will fetch the rest.
        if (failure := _send_writes(replica, CLOSE_SECONDS)) is None:
            return
        what = _spaces(replica)
    except CrdtMemoryError as error:
        what, failure = "any space", _cause(error)
    _LOG.warning(
        "Closing %s with writes in %s that no peer is known to hold. %s They stay in that "
        "directory: keep it, and `sync` or `serve` it later.",
        *(replica.path, what, failure),
    )


def leave(replica: Replica, timeout: float) -> bool:
    """The writes go first: a peer that holds the departure takes nothing more from this agent."""
    if replica.path is None:  # A simulation has no sockets.
        departure.leave(replica)
        return False
    with replica.db.read():
        departure.check_may_leave(replica)
        networked = _addresses(replica) or relay_store.in_use(replica)
        sending = networked and not departure.has_departed(replica)
    if sending and not replica.service(Nodes).running:
        _catch_up(replica, min(timeout / 2, CLOSE_SECONDS))
    with replica.db.read():
        written = replication.last_written(replica.db, replica.key.public)
    if sending and (failure := _send_writes(replica, timeout)) is not None:
        revoked = rejections.rejected_by(replica)
        raise (Denied if revoked else Timeout)(
            f"This agent has not left: no peer holds its last writes in {_spaces(replica)}. "
            f"{failure}\nhint: keep its directory, and "
            + ("have an admin `admit` it again, or `apply` its `delta`." if revoked else "retry.")
        )
    if not departure.has_departed(replica):
        peers.check_caught_up(replica)
    with replica.db.write():
        if sending and written != replication.last_written(replica.db, replica.key.public):
            raise Invalid(
                "This agent has not left: it wrote again while its last writes were being sent.\n"
                "hint: stop the threads and processes that write to it, then call `leave` again."
            )
        departure.leave(replica)
    if not _addresses(replica) and not replica.service(Nodes).relay and not _is_relayed(replica):
        _LOG.warning(
            "%s has left its fleet, but knows no address or relay at which to say so. Have a "
            "member `apply` its `delta`, which also carries any writes that were not sent.",
            replica.path,
        )
        return False
    failure = _send(replica, lambda: bool(rejections.rejected_by(replica)), timeout)
    if failure is not None:
        raise Timeout(
            f"This agent has left, but no peer has been told. {failure}\n"
            "hint: its writes were delivered. Call `leave` again, or have an admin revoke it."
        )
    return True


def _catch_up(replica: Replica, seconds: float) -> None:
    """Sync with one peer if any answers. It may hold a new grant, or after a restore either side
    may lack writes that were once confirmed."""

    def heard() -> object:
        return {one.last_heard for one in peers.drift(replica) if one.last_heard}

    before = heard()
    _call_until(replica, lambda: heard() != before, seconds)


def _send_writes(replica: Replica, seconds: float) -> str | None:
    """None once a peer or the relay holds them all, or else why not."""
    nodes, deadline = replica.service(Nodes), time.monotonic() + seconds
    if nodes.running:
        with suppress(Timeout):
            flushing.flush(replica, 1, min(seconds, _GOSSIP_SECONDS))
    return _send(replica, lambda: not flushing.unsent(replica), deadline - time.monotonic())


def _send(replica: Replica, done: Callable[[], bool], seconds: float) -> str | None:
    """Call peers until `done`, and failing that, give all to the relay. None, or else why not."""
    location, deadline = replica.service(Nodes).relay, time.monotonic() + seconds
    relayed = location is not None or _is_relayed(replica)
    failure = _call_until(replica, done, seconds / (2 if relayed else 1))
    if failure is None or not relayed:
        return failure
    try:
        relay.send(replica, location, deadline - time.monotonic())
    except Timeout as error:
        return _cause(error)
    return None


def _is_relayed(replica: Replica) -> bool:
    """Whether any process is serving it with a relay."""
    return any(one.connected for one in relay_store.drift(replica))


def _call_until(replica: Replica, done: Callable[[], bool], seconds: float) -> str | None:
    """Sync with one known peer after another. None once `done`, or else what went wrong."""
    deadline, addresses, failures = time.monotonic() + seconds, _addresses(replica), []

    def stop_when_late(*_: int) -> None:
        if time.monotonic() > deadline:
            raise Timeout(f"The sync took more than {seconds:.0f} s.")

    for address in addresses:
        if done() or (left := deadline - time.monotonic()) <= 0:
            break
        patience = left if address == addresses[-1] else left / 2
        try:
            sync_over_network(replica, address, patience, stop_when_late)
        except (Denied, Invalid, LimitExceeded, Timeout) as error:
            failures.append(_cause(error))
    return None if done() else " ".join(failures) or "No peer that reads them could be called."


def _addresses(replica: Replica) -> list[str]:
    """Admins first, since they read every space, and among them the last heard."""
    control = replica.control()
    met = [one for one in peers.contacts(replica) if one.key in control.members]
    found = [one.address for one in met if control.is_admin(one.key)]
    found += [*served_addresses.admins(replica), *replica.service(Nodes).seeds]
    return list(dict.fromkeys(found + [one.address for one in met]))[:_ADDRESSES_MAX]


def _spaces(replica: Replica) -> str:
    return ", ".join(map(repr, flushing.unsent(replica)))


def _cause(error: CrdtMemoryError) -> str:
    return str(error).partition("\nhint:")[0]
