"""Bounded reads around a subject, and where a space was last written or may be disputed."""

from crdt_memory._model.op import Op
from crdt_memory._model.replacement.links import Cover
from crdt_memory._model.scopes import scopes_read
from crdt_memory._model.source import SlotKey
from crdt_memory._store.columns import among
from crdt_memory._store.database import Database
from crdt_memory._store.schema import Link

from .ops import select_ops


def some_predicates(db: Database, space: str, scope: bytes, topic: int, limit: int) -> list[str]:
    query = (
        "SELECT DISTINCT predicate FROM ops"
        " WHERE space = ? AND scope = ? AND topic = ? AND predicate > '' LIMIT ?"
    )
    return [predicate for (predicate,) in db.rows(query, space, scope, topic, limit)]


def count_unburied(db: Database, key: SlotKey, limit: int) -> int:
    """It counts no further than `limit`."""
    query = (
        "SELECT count(*) FROM (SELECT 1 FROM ops"
        " WHERE space = ? AND scope = ? AND topic = ? AND predicate = ? AND cover < ? LIMIT ?)"
    )
    count: int = db.row(query, *key, Cover.BURIED, limit)[0]
    return count


def filled_places(
    db: Database, space: str, scope: bytes, count_min: int
) -> list[tuple[int, str, int, int]]:
    """Each place's topic, predicate, last op's number and count of ops. It reads only an index."""
    query = (
        "SELECT topic, predicate, max(n), count(*) FROM ops WHERE space = ? AND scope = ?"
        " AND predicate > '' GROUP BY topic, predicate HAVING count(*) >= ? ORDER BY 3"
    )
    return db.rows(query, space, scope, count_min)


def unjudged_relations_to(
    db: Database, subject: bytes, space: str, scope: bytes, limit: int
) -> list[Op]:
    """The latest that nothing replaces, as one scope reads, latest first."""
    where = (
        "n IN (SELECT source FROM links CROSS JOIN ops ON n = source"
        " WHERE target = ? AND type = ? AND +space = ? AND +scope IN carray(?)"
        " AND kind = 'claim' AND cover = ? ORDER BY source DESC LIMIT ?) ORDER BY n DESC"
    )
    return select_ops(
        db, where, subject, Link.MENTIONS, space, among(scopes_read(scope)), Cover.TIP, limit
    )


def unjudged_latest_claims(db: Database, space: str, scope: bytes, limit: int) -> list[Op]:
    """As one scope reads, latest first."""
    where = "+space = ? AND +scope IN carray(?) AND kind = 'claim' ORDER BY n DESC LIMIT ?"
    return select_ops(db, where, space, among(scopes_read(scope)), limit)


def unjudged_arrivals(db: Database, space: str, after: int, limit: int) -> list[Op]:
    return select_ops(db, "n > ? AND +space = ? ORDER BY n LIMIT ?", after, space, limit)
