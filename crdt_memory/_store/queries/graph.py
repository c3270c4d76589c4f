"""Following relations backwards."""

from crdt_memory._model.op import Op
from crdt_memory._model.replacement.links import Cover
from crdt_memory._model.source import SlotKey
from crdt_memory._store.database import Database
from crdt_memory._store.schema import Link

from .ops import select_ops


def unjudged_relations_to(db: Database, subject: bytes, space: str, scope: bytes) -> list[Op]:
    """One scope's relations to a subject, but for those replaced for every reader."""
    where = (
        "n IN (SELECT source FROM links WHERE target = ? AND type = ?)"
        " AND +space = ? AND +scope = ? AND kind = 'claim' AND +cover < ?"
    )
    return select_ops(db, where, subject, Link.MENTIONS, space, scope, Cover.BURIED)


def undated_voices(db: Database, key: SlotKey, limit: int) -> set[int] | None:
    """The voices of a slot's undated ops, by one seek for each. None if there are too many."""
    query = (
        "SELECT voice FROM ops WHERE space = ? AND scope = ? AND topic = ? AND predicate = ?"
        " AND cover = ? AND starts IS NULL AND voice >= ? ORDER BY voice LIMIT 1"
    )
    voices: set[int] = set()
    for cover in Cover:
        low = -(2**63)
        while low < 2**63 and (row := db.row(query, *key, cover, low)):
            voices.add(row[0])
            low = row[0] + 1
            if len(voices) > limit:
                return None
    return voices
