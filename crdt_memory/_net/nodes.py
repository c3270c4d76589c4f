"""The nodes that this process runs for one replica."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

from crdt_memory._errors import StorageError
from crdt_memory._store.replica import Replica

if TYPE_CHECKING:
    from crdt_memory_sync.probes import Reach
    from crdt_memory_sync.relay.location import Location

Prober = Callable[[str, "Callable[[Reach], object]"], None]
"""Starts a probe of a space, and later calls back from another thread."""


class RunningNode(Protocol):
    def wake(self) -> None:
        """The store has changed."""

    def record_now(self) -> None:
        """Store the peers' statuses without the usual delay."""

    def stop(self) -> None: ...


class Nodes:
    """A service of the replica's, so that closing it stops them."""

    def __init__(self, replica: Replica) -> None:
        self.running: list[RunningNode] = []
        self.probers: list[Prober] = []
        # What this handle was told of the network, for sending its last writes.
        self.joined = False
        self.seeds: list[str] = []
        self.relay: Location | None = None

    def close(self) -> None:
        for running in tuple(self.running):
            running.stop()


@contextmanager
def starting() -> Iterator[None]:
    """Around the making of a node or a relay, for which the system may have no room."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot start networking: {error}.\n"
            "hint: it needs a few more open files, and to serve, a writable temporary folder."
        ) from None
