"""How often, and how lately, this replica's readers were shown each memory.

The counts are local, and only `prune` reads them: were they to rank, one user's reads would move
another's results, and two replicas with the same entries would answer differently.
"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from crdt_memory._errors import CrdtMemoryError
from crdt_memory._store.replica import Replica

_SAVE_EVERY_MICROSECONDS = 60_000_000
_PATIENCE_SECONDS = 0.02
_SCHEMA = """
CREATE TABLE IF NOT EXISTS local_usage (
    op INTEGER PRIMARY KEY, count INTEGER NOT NULL, last INTEGER NOT NULL
)
"""
_ADD = """
INSERT INTO local_usage SELECT n, ?, ? FROM ops WHERE id = ? AND payload NOT NULL
ON CONFLICT DO UPDATE SET count = count + excluded.count, last = max(last, excluded.last)
"""


class Usage:
    """Get it from `replica.service`. Counts are saved once a minute, so a read rarely writes."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._counts: Counter[bytes] = Counter()
        self._last = self._saved = replica.world.now()

    def add(self, ids: Iterable[bytes]) -> None:
        """Call it outside any transaction."""
        with self._replica.db.lock:
            self._counts.update(ids)
            self._last = self._replica.world.now()
            if self._last - self._saved > _SAVE_EVERY_MICROSECONDS:
                self._save_if_free()

    def read(self) -> dict[int, tuple[int, int]]:
        """Each used op's count and the time of its last use, by its number."""
        db = self._replica.db
        with db.write():
            self._save()
            return {n: (count, last) for n, count, last in db.rows("SELECT * FROM local_usage")}

    def close(self) -> None:
        self._save_if_free()

    def _save_if_free(self) -> None:
        """The counts are only hints: no read fails or waits on their account."""
        db, self._saved = self._replica.db, self._last
        if self._counts:
            with suppress(CrdtMemoryError), db.patience(_PATIENCE_SECONDS), db.write():
                self._save()

    def _save(self) -> None:
        db = self._replica.db
        db.rows(_SCHEMA)
        if self._counts:
            db.sql.executemany(_ADD, [(n, self._last, id) for id, n in self._counts.items()])
            self._counts.clear()
