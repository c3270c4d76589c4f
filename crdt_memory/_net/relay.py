"""Serving, joining and flushing through a NATS relay. Importing this needs no extra."""

import os
import time
from contextlib import suppress
from importlib.util import find_spec
from math import inf
from typing import TYPE_CHECKING

from crdt_memory._errors import CrdtMemoryError, Denied, Invalid, Timeout
from crdt_memory._store.queries.replication import LogEnd
from crdt_memory._store.records import Progress
from crdt_memory._store.replica import Replica
from crdt_memory_sync.invite import Invite
from crdt_memory_sync.log import Problem
from crdt_memory_sync.probes import Reach, RelayPass
from crdt_memory_sync.relay.location import Location, locate
from crdt_memory_sync.state import logger

from . import relay_store
from .log import ReplicaLog
from .nodes import Nodes, starting

if TYPE_CHECKING:
    from crdt_memory_sync.relay.joining import JoinAttempt
    from crdt_memory_sync.relay.protocol import RelayProtocol

_NEEDED = ("nats", "nkeys", "cryptography.hazmat.primitives.hpke")
_SAVE_SECONDS = 5
_POLL_SECONDS = 0.01
_NONCE_BYTES = 16
_LOGGED_MAX = 16


def check(url: object) -> Location:
    """Refuse a relay that could never work, before anything is created."""
    if not all(map(find_spec, _NEEDED)):
        raise Invalid(
            "A relay needs the `nats` extra.\nhint: run `pip install 'crdt-memory[nats]'`."
        )
    try:
        return locate(url if isinstance(url, str) else "", os.environ)
    except ValueError as error:
        raise Invalid(
            f"The relay's URL is not usable: {error}.\n"
            'hint: write it like "nats://user:password@one:4222,two:4222?ca=ca.pem", '
            "with any @ / , ? or % in a password percent-encoded."
        ) from None


class Relay:
    """Runs the relay protocol in the background, and stores the outcome of each pass."""

    def __init__(
        self, replica: Replica, location: Location, joining: "JoinAttempt | None" = None
    ) -> None:
        from crdt_memory_sync.relay.driver import Driver
        from crdt_memory_sync.relay.protocol import RelayProtocol

        self.problem: Problem | None = None
        self._replica = replica
        self._label = location.label
        self._log = ReplicaLog(replica)
        self._ticket = self._answered = 0
        # Since it last worked. Each server fails in its own words.
        self._logged: set[Problem] = set()
        self._heard_at = self._saved_at = -inf
        saved, world = relay_store.begin(replica, self._label), replica.world
        self.protocol = RelayProtocol(
            self._log, replica.key, world.random, world.now, saved=saved, joining=joining
        )
        self._saved_cursor = self.protocol.cursor
        with starting():
            self._driver = Driver(location, replica.fleet, self.protocol, self)

    def wake(self) -> None:
        self._driver.wake()

    def record_now(self) -> None:
        """It records after every pass."""

    def stop(self) -> None:
        self._driver.stop()
        with suppress(CrdtMemoryError):  # A full disk must not keep a server from stopping.
            relay_store.save(self._replica, self._label, self.protocol.save())
            relay_store.ended(self._replica, self._label, self.problem)

    def start_pass(self) -> RelayPass:
        """Like `flush`, without waiting. A relay that is failing is not waited for at all."""
        replica, label = self._replica, self._label
        ticket = relay_store.ask(replica).get(label, 0)
        self.wake()

        def outcome() -> Reach | None:
            if ticket and relay_store.tickets(replica, label)[1] >= ticket:
                return Reach.ALL
            return Reach.SOME if self._logged else None

        return outcome

    def is_behind(self, end: LogEnd) -> bool:
        """Whether the log has changed, or a flush was asked for, since its last pass began."""
        asked, _ = relay_store.tickets(self._replica, self._label)
        return end != self._log.polled_to or asked != self._ticket

    def on_pass_start(self) -> bool:
        self._ticket, self._answered = relay_store.tickets(self._replica, self._label)
        return self._ticket > self._answered

    def on_pass_end(self, protocol: "RelayProtocol") -> None:
        replica, now = self._replica, time.monotonic()
        if statuses := [
            one
            for one in protocol.statuses()
            if not relay_store.fresher_than(replica, one.key or b"", one.silence or 0)
        ]:
            self._log.record(statuses)
        # A relay that can be read, and refused the last frames, has not recovered yet.
        if not (self._logged and protocol.paused):
            self._record_success(protocol, now)
        if protocol.cursor != self._saved_cursor and now >= self._saved_at + _SAVE_SECONDS:
            relay_store.save(replica, self._label, protocol.save())
            self._saved_at, self._saved_cursor = now, protocol.cursor

    def on_failure(self, problem: Problem) -> None:
        self._heard_at, self.problem = -inf, problem
        if problem not in self._logged and len(self._logged) < _LOGGED_MAX:
            self._logged.add(problem)
            logger.warning("Cannot use the relay %s: %s", self._label, problem)
            with suppress(CrdtMemoryError):
                relay_store.ended(self._replica, self._label, problem)

    def _record_success(self, protocol: "RelayProtocol", now: float) -> None:
        if self._heard_at == -inf:
            logger.info("Connected to the relay %s.", self._label)
        if protocol.problem and protocol.problem != self.problem:
            logger.warning("Reading the relay %s: %s", self._label, protocol.problem)
        answered = self._ticket if protocol.delivered else self._answered
        changed = answered > self._answered or protocol.problem != self.problem
        if changed or now >= self._heard_at + relay_store.HEARTBEAT_SECONDS:
            relay_store.heard(self._replica, self._label, answered, protocol.problem)
            self._heard_at, self.problem = now, protocol.problem
            self._logged.clear()


def join(
    replica: Replica,
    location: Location,
    invite: Invite,
    name: str,
    timeout: float,
    progress: Progress | None,
) -> None:
    """Return with all that the issuer held, or raise once no entry has come for `timeout`."""
    from crdt_memory_sync.relay.joining import JoinAttempt

    joining = JoinAttempt(invite, name, replica.world.random(_NONCE_BYTES), replica.key.public)
    relay = Relay(replica, location, joining)
    try:
        deadline, taken, cursor = time.monotonic() + timeout, 0, 0
        while True:
            done, before = joining.done, (taken, cursor)
            taken = relay.protocol.taken
            if not joining.requested:  # Reading a long stream up to its end is progress too.
                cursor = relay.protocol.cursor
            if (taken, cursor) != before:
                deadline = time.monotonic() + timeout
            if progress and taken > before[0]:
                progress(taken, max(taken, joining.total))
            if done:
                return
            _raise_if_failed(location, joining, relay.problem, time.monotonic() >= deadline)
            time.sleep(_POLL_SECONDS)
    finally:
        relay.stop()


def _raise_if_failed(
    location: Location, joining: "JoinAttempt", problem: Problem | None, late: bool
) -> None:
    cannot = f"Cannot join through {location.label}"
    if joining.problem:
        raise Denied(f"{cannot}: {joining.problem.detail}.\nhint: ask an admin for a new invite.")
    if problem and problem.reason == "relay-denied":
        raise Denied(f"{cannot}: {problem.detail}.\nhint: check its credentials and TLS files.")
    if late and problem:
        raise Timeout(f"{cannot}: {problem.detail}.\nhint: check the relay, then try again.")
    if late:
        raise Timeout(
            f"{cannot}: the invite's issuer has not answered. The request waits on the relay.\n"
            "hint: try again, in the same directory, once the issuer has served with this relay."
        )


def send(replica: Replica, location: Location | None, timeout: float) -> None:
    """Like `flush`, but if this process is not serving, it connects for just that long."""
    nodes = replica.service(Nodes)
    if nodes.running or location is None:
        return flush(replica, timeout)
    nodes.running.append(relay := Relay(replica, location))
    try:
        return flush(replica, timeout)
    finally:
        nodes.running.remove(relay)
        relay.stop()


def flush(replica: Replica, timeout: float) -> None:
    """The request is stored, so it works whichever process is serving."""
    deadline, tickets = time.monotonic() + timeout, relay_store.ask(replica)
    if not tickets:
        raise Invalid("This replica has no relay.\nhint: pass one to `serve` first.")
    for running in tuple(replica.service(Nodes).running):
        running.wake()
    while all(relay_store.tickets(replica, one)[1] < ticket for one, ticket in tickets.items()):
        if time.monotonic() >= deadline:
            errors = [f" ({one.error.detail})" for one in relay_store.drift(replica) if one.error]
            raise Timeout(
                f"After {timeout:g} s, the relay does not hold all that this agent has"
                f"{''.join(errors[:1])}. It is safe here, and will be sent later.\n"
                "hint: check that this replica is being served with the relay; `drift` shows it."
            )
        time.sleep(_POLL_SECONDS)
