"""The nodes that this process runs for one replica."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crdt_memory._errors import StorageError
from crdt_memory._store.replica import Replica

if TYPE_CHECKING:
    from .serving import Running


class Nodes:
    """A service of the replica's, so that closing it stops them."""

    def __init__(self, replica: Replica) -> None:
        self.running: list[Running] = []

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
