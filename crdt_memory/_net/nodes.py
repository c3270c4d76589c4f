"""The nodes that this process runs for one replica."""

from typing import TYPE_CHECKING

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
