"""Getting a view's passage indexes, and saving the large ones for the next process.

An index is saved by whichever reader has had to judge many ops for it, if no writer is in the way,
and by a process that closes after writing many. The next starts from that, and judges the rest.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import CrdtMemoryError
from crdt_memory._store.feed import Cursor, LogCache
from crdt_memory._store.queries import recall as queries
from crdt_memory._store.replica import Replica

from .indexer import Indexer, IndexKey
from .passage_index import PassageIndex

INDEXES_MAX = 256
SAVE_AFTER = 500  # Ops judged.


@contextmanager
def read_indexed(
    viewpoint: Viewpoint, at: int | None = None
) -> Iterator[tuple[Lens, list[PassageIndex]]]:
    """A lens, and its reader's indexes on the same snapshot, locked for the block."""
    cache = viewpoint.replica.service(PassageIndexCache)
    with cache.lock, viewpoint.read(at=at) as lens:
        keys = [IndexKey(lens.space, scope, at is not None) for scope in lens.scopes]
        try:
            yield lens, [cache.current(key) for key in keys]
        except KeyboardInterrupt:  # An index may have been half way through filing what it read.
            cache.discard(keys)
            raise
    cache.save_if_free()


class PassageIndexCache:
    """Get it from `replica.service`. An index may be touched only under `lock`."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._indexers: LogCache[IndexKey, Indexer] = replica.log_cache(
            lambda key: Indexer(replica, key), INDEXES_MAX
        )
        self.lock = self._indexers.lock
        self._unsaved: dict[IndexKey, tuple[Indexer, bytes, Cursor]] = {}

    def current(self, key: IndexKey) -> PassageIndex:
        with self._indexers.current(key) as indexer:
            sound = False
            try:
                level = indexer.follow_clock()
                if level and indexer.unsaved_work >= SAVE_AFTER and self._may_save():
                    self._unsaved[key] = indexer, indexer.save(), indexer.cursor
                sound = level
            finally:
                if not sound:
                    self._indexers.discard(key)
        if sound:
            return indexer.index
        with self._indexers.current(key) as rebuilt:
            return rebuilt.index

    def discard(self, keys: list[IndexKey]) -> None:
        for key in keys:
            self._indexers.discard(key)

    def save_if_free(self) -> None:
        """Call it outside `lock`. What cannot be saved now is tried again after the next read."""
        db = self._replica.db
        if not self._unsaved:
            return
        with suppress(CrdtMemoryError), db.patience(0), db.write():
            for key in list(self._unsaved):
                indexer, saved, cursor = self._unsaved.pop(key)
                if not queries.save_index(db, key, saved, cursor):
                    indexer.unsaved_work += SAVE_AFTER

    def close(self) -> None:
        self.save_if_free()

    def _may_save(self) -> bool:
        """Not what a write in progress has yet to commit, and not where no process can follow."""
        return self._replica.path is not None and not self._replica.db.current.writing
