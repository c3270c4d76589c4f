"""One open replica's shelves, kept in step with the log by its change feed."""

import threading
from collections import OrderedDict

from crdt_memory._beliefs.lens import Lens
from crdt_memory._store.columns import OP_COLUMNS, read_op
from crdt_memory._store.feed import Cursor
from crdt_memory._store.replica import Replica

from .shelf import Shelf, Terms

SHELVES_MAX = 256
_TEXT_KINDS = ("claim", "note")


class Library:
    """Get it from `replica.service`. A shelf may be touched only under the database's lock."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._shelves: OrderedDict[tuple[str, bytes], Shelf] = OrderedDict()
        self._purged: tuple[int, int] | None = None
        self.model: int | None = None  # Which stored vectors are this embedder's.
        self.embedding = threading.Lock()  # Taken before the database's lock, never inside it.

    def shelves(self, lens: Lens) -> list[Shelf]:
        """The shelves that this reader ranks over, as of its transaction."""
        cursor = self._replica.log.cursor()
        if self._purged != (cursor.generation, cursor.change):
            self._purge(cursor)
        return [self._shelf(lens.space, scope, cursor) for scope in lens.scopes]

    def _purge(self, cursor: Cursor) -> None:
        """Take what was erased off every shelf. An erased user's is never asked for again."""
        for (space, scope), shelf in list(self._shelves.items()):
            if shelf.cursor.generation == cursor.generation:
                self._shelf(space, scope, cursor).terms = Terms()  # Words of anybody's queries.
            else:
                del self._shelves[space, scope]
        self._purged = cursor.generation, cursor.change

    def _shelf(self, space: str, scope: bytes, cursor: Cursor) -> Shelf:
        # Taken out while it is updated, so that an interruption cannot leave half an update.
        shelf = self._shelves.pop((space, scope), None)
        if shelf is None or shelf.cursor.generation != cursor.generation:
            shelf = Shelf()
        if shelf.cursor != cursor:
            self._catch_up(shelf, space, scope, cursor)
        self._shelves[space, scope] = shelf
        if len(self._shelves) > SHELVES_MAX:
            self._shelves.popitem(last=False)
        return shelf

    def _catch_up(self, shelf: Shelf, space: str, scope: bytes, cursor: Cursor) -> None:
        log, since = self._replica.log, shelf.cursor
        for op in self._replica.unjudged.numbered(log.changed(since, cursor)) if since.op else ():
            shelf.remove(op.n)
            if (op.space, op.scope) == (space, scope) and op.kind in _TEXT_KINDS:
                shelf.add(op)
        # A user's first look uses the index. Anything else is quicker in the order of arrival.
        where = "space = ? AND scope = ? AND +n" if scope and not since.op else _BY_ARRIVAL
        query = f"SELECT {OP_COLUMNS} FROM ops WHERE {where} > ? AND kind IN (?, ?) ORDER BY n"
        for row in self._replica.db.sql.execute(query, (space, scope, since.op, *_TEXT_KINDS)):
            if (op := read_op(row)).body:
                shelf.add(op)
        shelf.tidy()
        shelf.cursor = cursor


_BY_ARRIVAL = "+space = ? AND +scope = ? AND n"
