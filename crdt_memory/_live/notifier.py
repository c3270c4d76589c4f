"""Waking whoever waits for a replica to change or to close."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from crdt_memory._store.replica import Replica

POLL_SECONDS = 0.1
"""Another process's write sends no notice, so a waiter looks again this often."""


class ChangeNotifier:
    """Notifies when this process commits entries, and when the replica closes."""

    def __init__(self, replica: Replica) -> None:
        self.closed = False
        self._lock = threading.Lock()
        self._wakers: list[Callable[[], object]] = []
        replica.listeners.append(self.notify)

    @contextmanager
    def waking(self, wake: Callable[[], object]) -> Iterator[None]:
        """Call `wake` on each notice. It runs on the writer's thread, so it must not block."""
        with self._lock:
            self._wakers.append(wake)
        try:
            yield
        finally:
            with self._lock:
                self._wakers.remove(wake)

    def notify(self) -> None:
        with self._lock:
            wakers = tuple(self._wakers)
        for wake in wakers:
            wake()

    def close(self) -> None:
        self.closed = True
        self.notify()
