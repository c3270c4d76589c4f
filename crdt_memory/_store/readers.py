"""The connections on which threads read, each with a snapshot of its own."""

import os
import threading
from collections.abc import Callable

import apsw

from crdt_memory._errors import StorageError

from .connection import Connection

_IDLE_MAX = 4
_PAUSE_SECONDS = 0.5


class ReaderPool:
    """Its lock is held only to take or give back a connection, never during a read."""

    def __init__(self, location: str, patience: Callable[[], float]) -> None:
        self._location = location
        self._patience = patience
        self._file = os.stat(location)
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._idle: list[Connection] = []
        self._busy: dict[int, Connection] = {}  # By thread.
        self._paused = self._closed = self._lingering = False

    def take(self) -> Connection:
        with self._lock:
            if self._paused:  # Not for ever: this thread may hold a cache that a busy one needs.
                self._changed.wait_for(lambda: not self._paused, _PAUSE_SECONDS)
            if self._closed:
                raise apsw.ConnectionClosedError
            connection = self._idle.pop() if self._idle else self._open()
            self._busy[threading.get_ident()] = connection
            return connection

    def give_back(self) -> None:
        with self._lock:
            connection = self._busy.pop(threading.get_ident(), None)
            if connection is not None and not self._closed:
                self._idle.append(connection)
                self._lingering |= connection.lingering
                if len(self._idle) > _IDLE_MAX:
                    self._idle.pop(0).sql.close()
            if self._paused:
                self._changed.notify_all()

    def end_lingering(self) -> None:
        """Close the snapshots that peeks left open."""
        if not self._lingering:
            return
        with self._lock:
            self._lingering = False
            for connection in self._idle:
                if connection.lingering:
                    connection.abandon()

    def pause(self) -> None:
        """Wait for other threads' reads to end, and start none until `resume`."""
        self._changed.acquire()
        self._paused = True
        try:
            self._changed.wait_for(lambda: self._busy.keys() <= {threading.get_ident()})
        except BaseException:
            self.resume()
            raise

    def resume(self) -> None:
        self._paused = False
        self._changed.notify_all()
        self._changed.release()

    def close(self) -> None:
        self.pause()
        try:
            self._closed = True
            for connection in (*self._idle, *self._busy.values()):
                connection.sql.close()
            self._idle.clear()
        finally:
            self.resume()

    def _open(self) -> Connection:
        try:
            moved = not os.path.samestat(self._file, os.stat(self._location))
        except OSError:
            moved = True
        if moved:
            raise StorageError(
                f"{self._location} was moved, replaced or deleted while it was open.\n"
                "hint: close this memory, and open it where it is now."
            )
        connection = Connection(self._location, self._patience, create=False)
        connection.set_up_for_reading()
        return connection
