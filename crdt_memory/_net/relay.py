"""Serving, joining and flushing through a NATS relay. Importing this needs no extra."""

import os
import time
from contextlib import suppress
from importlib.util import find_spec
from math import inf
from typing import TYPE_CHECKING

from crdt_memory._errors import CrdtMemoryError, Denied, Invalid, Timeout
from crdt_memory._store.records import Progress
from crdt_memory._store.replica import Replica
from crdt_memory_sync.invite import Invite
from crdt_memory_sync.log import Problem
from crdt_memory_sync.relay.location import Location, locate
from crdt_memory_sync.state import logger

from . import relay_store
from .log import ReplicaLog
from .nodes import Nodes, starting

if TYPE_CHECKING:
    from crdt_memory_sync.relay.courier import Courier
    from crdt_memory_sync.relay.door import Joining

_NEEDED = ("nats", "nkeys", "cryptography.hazmat.primitives.hpke")
_SAVE_SECONDS = 5
_POLL_SECONDS = 0.01
_NONCE_BYTES = 16
_TOLD_MAX = 16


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
    """A courier at work in the background, and the desk at which it reports."""

    def __init__(
        self, replica: Replica, location: Location, joining: "Joining | None" = None
    ) -> None:
        from crdt_memory_sync.relay.courier import Courier
        from crdt_memory_sync.relay.driver import Driver

        self.problem: Problem | None = None
        self._replica = replica
        self._label = location.label
        self._log = ReplicaLog(replica)
        self._ticket = self._answered = 0
        # Since it last worked. Each server fails in its own words.
        self._told: set[Problem] = set()
        self._heard_at = self._saved_at = -inf
        saved, world = relay_store.begin(replica, self._label), replica.world
        self.courier = Courier(
            self._log, replica.key, world.random, world.now, saved=saved, joining=joining
        )
        self._saved_cursor = self.courier.cursor
        with starting():
            self._driver = Driver(location, replica.fleet, self.courier, self)

    def poke(self) -> None:
        self._driver.poke()

    def stop(self) -> None:
        self._driver.stop()
        with suppress(CrdtMemoryError):  # A full disk must not keep a server from stopping.
            relay_store.save(self._replica, self._label, self.courier.save())
            relay_store.ended(self._replica, self._label, self.problem)

    def begin(self) -> bool:
        self._ticket, self._answered = relay_store.tickets(self._replica, self._label)
        return self._ticket > self._answered

    def end(self, courier: "Courier") -> None:
        replica, now = self._replica, time.monotonic()
        if standings := [
            one
            for one in courier.standings()
            if not relay_store.fresher_than(replica, one.key or b"", one.silence or 0)
        ]:
            self._log.record(standings)
        # A relay that can be read, and refused the last frames, has not recovered yet.
        if not (self._told and courier.paused):
            self._went_well(courier, now)
        if courier.cursor != self._saved_cursor and now >= self._saved_at + _SAVE_SECONDS:
            relay_store.save(replica, self._label, courier.save())
            self._saved_at, self._saved_cursor = now, courier.cursor

    def fail(self, problem: Problem) -> None:
        self._heard_at, self.problem = -inf, problem
        if problem not in self._told and len(self._told) < _TOLD_MAX:
            self._told.add(problem)
            logger.warning("Cannot use the relay %s: %s", self._label, problem)
            with suppress(CrdtMemoryError):
                relay_store.ended(self._replica, self._label, problem)

    def _went_well(self, courier: "Courier", now: float) -> None:
        if self._heard_at == -inf:
            logger.info("Connected to the relay %s.", self._label)
        if courier.problem and courier.problem != self.problem:
            logger.warning("Reading the relay %s: %s", self._label, courier.problem)
        answered = self._ticket if courier.delivered else self._answered
        news = answered > self._answered or courier.problem != self.problem
        if news or now >= self._heard_at + relay_store.HEARTBEAT_SECONDS:
            relay_store.heard(self._replica, self._label, answered, courier.problem)
            self._heard_at, self.problem = now, courier.problem
            self._told.clear()


def join(
    replica: Replica,
    location: Location,
    invite: Invite,
    name: str,
    timeout: float,
    progress: Progress | None,
) -> None:
    """Return with all that the issuer held, or raise once no entry has come for `timeout`."""
    from crdt_memory_sync.relay.door import Joining

    joining = Joining(invite, name, replica.world.random(_NONCE_BYTES))
    relay = Relay(replica, location, joining)
    try:
        deadline, taken, cursor = time.monotonic() + timeout, 0, 0
        while True:
            done, before = joining.done, (taken, cursor)
            taken = relay.courier.taken
            if not joining.knocked:  # Reading a long stream up to its end is progress too.
                cursor = relay.courier.cursor
            if (taken, cursor) != before:
                deadline = time.monotonic() + timeout
            if progress and taken > before[0]:
                progress(taken, max(taken, joining.total))
            if done:
                return
            _raise_if_hopeless(location, joining, relay.problem, time.monotonic() >= deadline)
            time.sleep(_POLL_SECONDS)
    finally:
        relay.stop()


def _raise_if_hopeless(
    location: Location, joining: "Joining", problem: Problem | None, late: bool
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


def flush(replica: Replica, timeout: float) -> None:
    """The request is stored, so it works whichever process is serving."""
    deadline, tickets = time.monotonic() + timeout, relay_store.ask(replica)
    if not tickets:
        raise Invalid("This replica has no relay.\nhint: pass one to `serve` first.")
    for running in tuple(replica.service(Nodes).running):
        running.poke()
    while all(relay_store.tickets(replica, one)[1] < ticket for one, ticket in tickets.items()):
        if time.monotonic() >= deadline:
            errors = [f" ({one.error.detail})" for one in relay_store.drift(replica) if one.error]
            raise Timeout(
                f"After {timeout:g} s, the relay does not hold all that this agent has"
                f"{''.join(errors[:1])}. It is safe here, and will be sent later.\n"
                "hint: check that this replica is being served with the relay; `drift` shows it."
            )
        time.sleep(_POLL_SECONDS)
