"""Finding a board's edits and texts. `topic` is the tag of its name's hash, and can collide."""

from collections.abc import Iterator
from math import inf

from crdt_memory._model.op import Op
from crdt_memory._model.scopes import board_scopes
from crdt_memory._store.columns import among
from crdt_memory._store.database import Database
from crdt_memory._store.feed import LogChanges

from .ops import select_ops

_TEXTS = "space = ? AND scope = ? AND predicate = '' AND kind = 'text'"


def unjudged_board_ops(changes: LogChanges, space: str, scope: bytes, topic: int) -> list[Op]:
    """A board's new ops, as one scope reads it, in order. After the start, new erasures too."""
    scopes = among(board_scopes(scope))
    if changes.from_start:
        where = "space = ? AND scope IN carray(?) AND topic = ? AND predicate = ''"
        return sorted(select_ops(changes.db, where, space, scopes, topic), key=lambda op: op.n)
    where = "n > ? AND +space = ? AND (kind = 'erase' OR +topic = ? AND +scope IN carray(?))"
    return select_ops(changes.db, where, changes.since.op, space, topic, scopes)


def changes_board_or_erasure(changes: LogChanges, topic: int) -> bool:
    """Whether one of the older ops that changed is, as it stands, the board's or an erasure."""
    query = "SELECT 1 FROM ops WHERE n IN carray(?) AND (+topic = ? OR kind = 'erase') LIMIT 1"
    return bool(changes.changed and changes.db.row(query, among(changes.changed), topic))


def has_edits(db: Database, space: str, scope: bytes, topic: int) -> bool:
    query = "SELECT 1 FROM ops WHERE space = ? AND scope = ? AND topic = ? LIMIT 1"
    return db.row(query, space, scope, topic) is not None


def board_topics(db: Database, space: str, scope: bytes) -> Iterator[int]:
    """It steps from each board to the next in the index, so that a long board costs no more."""
    query = f"SELECT topic FROM ops WHERE {_TEXTS} AND topic > ? ORDER BY topic LIMIT 1"
    topic = -inf
    while row := db.row(query, space, scope, topic):
        (topic,) = row
        yield row[0]


def unjudged_texts(db: Database, space: str, scope: bytes, topic: int) -> Iterator[Op]:
    """A board's texts. The rest are loaded only if the caller wants more than the first."""
    where = f"{_TEXTS} AND topic = ? LIMIT"
    yield from select_ops(db, f"{where} 1", space, scope, topic)
    yield from select_ops(db, f"{where} -1 OFFSET 1", space, scope, topic)
