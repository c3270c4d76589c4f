"""How often, and how lately, this replica's readers were shown each memory.

The counts are local, and only `prune` reads them: were they to rank, one user's reads would move
another's results, and two replicas with the same entries would answer differently.
"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from crdt_memory._errors import CrdtMemoryError
from crdt_memory._store.queries import recall as queries
from crdt_memory._store.replica import Replica

_SAVE_EVERY_MICROSECONDS = 60_000_000
_CLOSING_PATIENCE_SECONDS = 0.02


class Usage:
    """Get it from `replica.service`. Counts are saved once a minute, so a read rarely writes."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._lock = replica.db.new_lock()
        self._counts: Counter[bytes] = Counter()
        self._last = self._saved = replica.world.now()

    def add(self, ids: Iterable[bytes]) -> None:
        """Call it outside any transaction."""
        with self._lock:
            self._counts.update(ids)
            self._last = self._replica.world.now()
            if self._last - self._saved > _SAVE_EVERY_MICROSECONDS:
                self._save_if_free(0)

    def read(self) -> dict[bytes, tuple[int, int]]:
        """Each used op's count and the time of its last use, by its id."""
        with self._lock, self._replica.db.read():
            used = queries.usage(self._replica.db)
            for op_id, count in self._counts.items():
                saved, last = used.get(op_id, (0, 0))
                used[op_id] = saved + count, max(last, self._last)
        return used

    def close(self) -> None:
        with self._lock:
            self._save_if_free(_CLOSING_PATIENCE_SECONDS)

    def _save_if_free(self, patience_seconds: float) -> None:
        """The counts are only hints: no read fails or waits on their account."""
        db, self._saved = self._replica.db, self._last
        if self._counts:
            with suppress(CrdtMemoryError), db.patience(patience_seconds):
                with db.write():
                    queries.add_usage(db, self._counts.items(), self._last)
                self._counts.clear()
