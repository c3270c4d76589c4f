"""Running a replica's node in the background."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from random import Random

from crdt_memory._errors import CrdtMemoryError, Invalid
from crdt_memory._fleet.revocation import GrantExpiry
from crdt_memory._retention.schedule import Compactor
from crdt_memory._store import arguments
from crdt_memory._store.queries import replication
from crdt_memory._store.replica import Replica
from crdt_memory_sync.addresses import WILDCARDS, join_address
from crdt_memory_sync.backoff import next_wait
from crdt_memory_sync.gossip import Gossip
from crdt_memory_sync.node import Node, NodeThread
from crdt_memory_sync.probes import Reach
from crdt_memory_sync.relay.location import Location

from . import peers, probing, relay, served_addresses
from .log import ReplicaLog
from .nodes import Nodes, starting

_WATCH_SECONDS_MIN = 0.01
_WATCH_SECONDS_MAX = 0.05
_EXPIRY_SECONDS = 1
_CATCH_UP_SECONDS = 2  # Before the first expiry, so that a restarted admin hears its peers first.
_BACKLOG = 256


def start(
    replica: Replica, listen: object, seeds: object, advertise: object, relay_url: object
) -> "ServingNode":
    location = None if relay_url is None else relay.check(relay_url)
    host, port = served_addresses.host_and_port(
        "address to listen on", "127.0.0.1:0" if listen is None else listen
    )
    called = [
        served_addresses.callable_address("peer", s) for s in arguments.several("peers", seeds)
    ]
    public = None if advertise is None else served_addresses.callable_address("address", advertise)
    peers.forget_unanswered(replica)
    known = peers.contacts(replica)
    listener = _bind_as_before(replica, host) if listen is None else _bind(host, port)
    try:
        bound_host, bound_port = listener.getsockname()[:2]
        # To peers a wildcard means "the host you see me at", which beats any guess made here.
        bound = join_address(bound_host, bound_port)
        guess = join_address(socket.gethostname(), bound_port) if bound_host in WILDCARDS else bound
        log, random = ReplicaLog(replica), Random(replica.world.random(16))
        gossip = Gossip(log, random, address=public or bound, seeds=called, known=known)
        ephemeral = port == 0 and public is None
        nodes = replica.service(Nodes)
        nodes.seeds, nodes.relay = called, location or nodes.relay
        with starting():
            node = Node(replica.key, gossip, listener=listener)
            return ServingNode(replica, node, log, public or guess, location, ephemeral=ephemeral)
    except BaseException:
        listener.close()
        raise


class ServingNode:
    """A node and any relay, woken by this process's writes at once, and by others' in 50 ms.

    On an admin's replica it also ends the grants that are due, and compacts.
    """

    def __init__(
        self,
        replica: Replica,
        node: Node,
        log: ReplicaLog,
        address: str,
        location: Location | None,
        *,
        ephemeral: bool,
    ) -> None:
        self.address = address
        self._node = node
        self._log = log
        self._replica = replica
        self._ephemeral = ephemeral
        self._has_written = False  # This process has, since the watcher last looked.
        self._stopping = threading.Lock()
        self._stopped = threading.Event()
        self._nodes = replica.service(Nodes)
        with ExitStack() as undo:
            self._relay = location and relay.Relay(replica, location)
            if self._relay:
                undo.callback(self._relay.stop)
                node.probes.start_relay_pass = self._relay.start_pass
            self._thread = NodeThread(node)
            undo.callback(self._thread.stop)
            served_addresses.began_serving(replica, address)
            undo.pop_all()
        self._watcher = threading.Thread(target=self._watch, name="crdt-memory watch", daemon=True)
        self._watcher.start()
        self._compactor = Compactor(replica)
        replica.listeners.append(self.wake)
        self._nodes.running.append(self)
        self._nodes.probers.append(self.probe)

    def wake(self) -> None:
        self._has_written = True
        self._node.wake()
        if self._relay:
            self._relay.wake()

    def record_now(self) -> None:
        self._node.wake(record=True)

    def probe(self, space: str, report: Callable[[Reach], object]) -> None:
        self._node.probes.request(space, report)
        self._node.wake()

    def stop(self) -> None:
        with self._stopping:
            if self._stopped.is_set():
                return
            self._stopped.set()
            self._replica.listeners.remove(self.wake)
            self._nodes.probers.remove(self.probe)
            if self._relay:
                self._relay.stop()
            self._thread.stop()
            self._watcher.join()
            self._compactor.stop()
            with suppress(CrdtMemoryError):  # A full disk must not keep a server from stopping.
                served_addresses.stopped_serving(
                    self._replica, self.address, for_good=self._ephemeral
                )
            self._nodes.running.remove(self)

    def _watch(self) -> None:
        """Look often while another process is writing, and ever less often once it has stopped."""
        db, seen, wait = self._replica.db, None, _WATCH_SECONDS_MIN
        expiry, expire_at = GrantExpiry(self._replica), time.monotonic() + _CATCH_UP_SECONDS
        while not self._stopped.wait(wait):
            wait = next_wait(wait, _WATCH_SECONDS_MIN, _WATCH_SECONDS_MAX, factor=1.02)
            with suppress(CrdtMemoryError):  # The node meets the same error, and reports it.
                end = replication.log_end(db)
                if self._relay:
                    with db.read():
                        if self._relay.is_behind(end):
                            self._relay.wake()
                # Once for each change, so that a node that fails keeps to its own pace.
                if end not in (seen, self._log.polled_to):
                    seen, wait = end, wait if self._has_written else _WATCH_SECONDS_MIN
                    self._node.wake()
                self._has_written = False
                with db.patience(_WATCH_SECONDS_MAX):
                    probing.take_requests(self._replica, self.probe)
                if time.monotonic() >= expire_at:
                    expire_at = time.monotonic() + _EXPIRY_SECONDS
                    with db.patience(_WATCH_SECONDS_MAX):
                        expiry.run()


def _bind_as_before(replica: Replica, host: str) -> socket.socket:
    """Keep to one port while it is free, or agents that all restart would lose each other."""
    if port := served_addresses.usual_port(replica):
        with suppress(Invalid):
            return _bind(host, port)
    listener = _bind(host, 0)
    try:
        served_addresses.make_usual(replica, host, listener.getsockname()[1])
    except BaseException:
        listener.close()
        raise
    return listener


def _bind(host: str, port: int) -> socket.socket:
    try:
        options = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(options, key=lambda option: option[0] != socket.AF_INET)
        both = host == "::" and socket.has_dualstack_ipv6()
        return socket.create_server(address, family=family, backlog=_BACKLOG, dualstack_ipv6=both)
    except OSError as error:
        cause = str(error.strerror or error).partition(" (while")[0]
        raise Invalid(
            f"Cannot listen on {join_address(host, port)}: {cause}.\n"
            "hint: use an address of this machine and a free port. Port 0 picks one."
        ) from None
