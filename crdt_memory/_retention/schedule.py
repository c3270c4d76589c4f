"""Compaction while a replica serves: an admin signs checkpoints, and any replica shrinks."""

import logging
import threading
import time
from contextlib import suppress
from random import Random

from crdt_memory._errors import CrdtMemoryError
from crdt_memory._store import shrinking
from crdt_memory._store.horizon import horizon
from crdt_memory._store.replica import Replica

from .compaction import checkpoint, retained_spaces

_LOG = logging.getLogger("crdt_memory")
_LOOK_SECONDS = 5  # Also before the first look, so that a restarted admin hears its peers first.
_TIMES_PER_HISTORY = 10
_REST_FACTOR = 20  # It rests this many times as long as it worked, however short the history.
_RETRY_SECONDS = 600
_FREE_BYTES_MIN = 1 << 20


class _Stopped(Exception):
    """Ends a plan that is being made."""


class Schedule:
    """What is due, by the replica's own clock."""

    def __init__(self, replica: Replica) -> None:
        self.stopped = threading.Event()
        self._replica = replica
        self._tried: dict[str, int] = {}
        self._generation: int | None = None
        # So that of two admins, one usually hears of the other's checkpoint before its own is due.
        self._patience = Random(replica.world.random(8)).uniform(1, 1.5)

    def run(self) -> None:
        replica = self._replica
        for space, history in retained_spaces(replica).items():
            with replica.db.read():
                cutoffs = [horizon(replica, space), self._tried.get(space)]
            cutoff = replica.world.now() - history
            interval = self._patience * history / _TIMES_PER_HISTORY
            # Each by itself, since a clock that was ahead can leave a horizon in the future.
            if all(abs(cutoff - last) >= interval for last in filter(None, cutoffs)):
                checkpoint(replica, space, history, self._check_running)
                self._tried[space] = cutoff
        self._shrink()

    def _shrink(self) -> None:
        """Free pages are used again, so it is worth it only if they are a large share."""
        replica = self._replica
        with replica.db.read():
            generation = replica.log.cursor().generation
            if generation == self._generation or not replica.authority().checkpoints().counting:
                return
        size, free = shrinking.sizes(replica.db)
        if replica.path and free > max(size // 3, _FREE_BYTES_MIN):
            shrinking.shrink(replica.db)
        self._generation = generation

    def _check_running(self) -> None:
        if self.stopped.is_set():
            raise _Stopped


class Compactor:
    """Runs a `Schedule` on a thread of its own."""

    def __init__(self, replica: Replica) -> None:
        self._schedule = Schedule(replica)
        self._thread = threading.Thread(target=self._run, name="crdt-memory compact", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._schedule.stopped.set()
        self._thread.join()

    def _run(self) -> None:
        wait: float = _LOOK_SECONDS
        with suppress(_Stopped):
            while not self._schedule.stopped.wait(wait):
                started = time.monotonic()
                try:
                    self._schedule.run()
                    wait = max(_LOOK_SECONDS, _REST_FACTOR * (time.monotonic() - started))
                except CrdtMemoryError as error:
                    _LOG.warning("Compaction failed, and will be tried again. %s", error)
                    wait = _RETRY_SECONDS
