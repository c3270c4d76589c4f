"""Reading the log's changes a page at a time, as a watch does."""

from typing import NamedTuple

from crdt_memory._model.op import Op
from crdt_memory._model.scopes import scopes_read
from crdt_memory._store.columns import OP_COLUMNS, among, read_op
from crdt_memory._store.database import Database
from crdt_memory._store.feed import Cursor, LogChanges

from .ops import select_ops


class StatusChange(NamedTuple):
    n: int  # Its place in the feed.
    op: Op  # As it stands.
    was: int  # Its status and scope before: an erased op has lost its own.
    scope: bytes


def unjudged_status_changes(changes: LogChanges) -> list[StatusChange]:
    """Each change to an op that had already arrived, in order."""
    query = "SELECT n, op, was, scope FROM changes WHERE n > ? AND n <= ? AND op <= ?"
    db, since, select = changes.db, changes.since, f"SELECT {OP_COLUMNS} FROM ops WHERE n = ?"
    return [
        StatusChange(n, read_op(row), was, scope)
        for n, number, was, scope in db.rows(query, since.change, changes.until.change, since.op)
        for row in db.rows(select, number)
    ]


def unjudged_arrivals(changes: LogChanges, space: str, scope: bytes, limit: int) -> list[Op]:
    """The first new ops that a reader of this scope reads."""
    where = "n >= ? AND n < ? AND +space = ? AND +scope IN carray(?) ORDER BY n LIMIT ?"
    arrived = changes.arrived
    return select_ops(
        changes.db, where, arrived.start, arrived.stop, space, among(scopes_read(scope)), limit
    )


def ids_before(db: Database, cursor: Cursor, count: int) -> list[bytes]:
    """The ids of the last ops to arrive by a cursor, and of the last to change."""
    rows = db.rows(
        "SELECT id FROM ops WHERE n > ?1 - ?2 AND n <= ?1 UNION ALL"
        " SELECT id FROM changes JOIN ops ON ops.n = op WHERE changes.n = ?3",
        *(cursor.op, count, cursor.change),
    )
    return [op_id for (op_id,) in rows]
