"""Waking whoever waits for a replica to change or to close."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from crdt_memory._store.replica import Replica

POLL_SECONDS = 0.1
"""Another process's write rings no bell, so a waiter looks again this often."""


class Bell:
    """Rings when this process commits entries, and when the replica closes."""

    def __init__(self, replica: Replica) -> None:
        self.closed = False
        self._lock = threading.Lock()
        self._wakers: list[Callable[[], object]] = []
        replica.listeners.append(self.ring)

    @contextmanager
    def waking(self, wake: Callable[[], object]) -> Iterator[None]:
        """Call `wake` on each ring. It runs on the writer's thread, so it must not block."""
        with self._lock:
            self._wakers.append(wake)
        try:
            yield
        finally:
            with self._lock:
                self._wakers.remove(wake)

    def ring(self) -> None:
        with self._lock:
            wakers = tuple(self._wakers)
        for wake in wakers:
            wake()

    def close(self) -> None:
        self.closed = True
        self.ring()
