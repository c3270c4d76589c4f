"""Indexing a bulk write before its process ends, so that the next one's first recall need not."""

from contextlib import suppress

from crdt_memory._errors import CrdtMemoryError
from crdt_memory._store.queries.recall import busy_scopes
from crdt_memory._store.replica import Replica

BULK_MIN = 5000  # Ops of one scope.
STORE_OPS_MAX = 250_000  # In a larger store, it could keep `close` waiting for too long.


def index_bulk_writes(replica: Replica) -> None:
    """Save the index of each scope that this process has written much to."""
    db = replica.db
    with suppress(CrdtMemoryError):
        with db.read():
            last, written = replica.log.cursor().op, db.rows_written
            wanted = written >= BULK_MIN and last <= STORE_OPS_MAX
            scopes = busy_scopes(db, last - written, BULK_MIN) if wanted else []
        for space, scope in scopes:
            from .indexer import IndexKey
            from .indexing import PassageIndexCache

            cache = replica.service(PassageIndexCache)
            with cache.lock, db.read():
                cache.current(IndexKey(space, scope, history=False))
            cache.save_if_free()
