"""Finding ops by id, number, link or slot."""

from collections.abc import Iterator, Sequence
from typing import Any

from crdt_memory._model.op import Op
from crdt_memory._model.source import Place, SlotKey
from crdt_memory._store.columns import OP_COLUMNS, among, read_op
from crdt_memory._store.database import Database
from crdt_memory._store.schema import Link

_SELECT = f"SELECT {OP_COLUMNS} FROM ops"
_IN_SLOT = "space = ?1 AND scope = ?2 AND topic = ?3 AND predicate = ?4"
_TIMELINE = f"FROM ops INDEXED BY ops_by_date WHERE {_IN_SLOT} AND starts NOT NULL"
_LINKED = f"SELECT {OP_COLUMNS} FROM links CROSS JOIN ops ON n = source WHERE target = ?"
_PREFIX_MATCHES_MAX = 64


def select_ops(db: Database, where: str, *arguments: Any) -> list[Op]:
    """For `_store` alone, like `scan_ops`."""
    return [read_op(row) for row in db.rows(f"{_SELECT} WHERE {where}", *arguments)]


def scan_ops(db: Database, where: str, *arguments: Any) -> Iterator[Op]:
    """Like `select_ops`, in order of arrival, without holding them all in memory."""
    query, last = f"{_SELECT} NOT INDEXED WHERE n > ? AND ({where}) LIMIT 1000", 0
    while rows := db.rows(query, last, *arguments):
        last = rows[-1][0]
        yield from map(read_op, rows)


def unjudged_by_id(db: Database, op_id: bytes) -> Op | None:
    row = db.row(f"{_SELECT} WHERE id = ?", op_id)
    return read_op(row) if row else None


def unjudged_linked(db: Database, target: bytes, link: Link, space: str) -> list[Op]:
    rows = db.rows(f"{_LINKED} AND type = ? AND +space = ?", target, link, space)
    return [read_op(row) for row in rows]


def places(db: Database, space: str, scope: bytes, topic: int | None = None) -> list[Place]:
    """Where a scope has claims or questions, on one subject or on any."""
    query = "SELECT DISTINCT topic, predicate FROM ops WHERE space = ? AND scope = ?"
    if topic is None:
        return db.rows(f"{query} AND topic NOT NULL AND predicate != ''", space, scope)
    return db.rows(f"{query} AND topic = ? AND predicate != ''", space, scope, topic)


def is_vacant(db: Database, key: SlotKey) -> bool:
    return not db.rows(f"SELECT 1 FROM ops WHERE {_IN_SLOT} LIMIT 1", *key)


def topics_in_use(db: Database, space: str, scope: bytes, topics: Sequence[int]) -> set[int]:
    query = (
        "SELECT value FROM carray(?) AS wanted WHERE EXISTS"
        " (SELECT 1 FROM ops WHERE space = ? AND scope = ? AND topic = wanted.value)"
    )
    return {topic for (topic,) in db.rows(query, among(topics), space, scope)} if topics else set()


def order_written(db: Database, numbers: Sequence[int]) -> dict[int, int]:
    """A rank from 1 for each op, alike on every replica: by author, then as its chain has them.

    An op that was signed twice has no one place, and no rank.
    """
    query = (
        "SELECT ops.n FROM ops CROSS JOIN entries ON entries.n = entry WHERE ops.n IN carray(?)"
        " AND NOT EXISTS (SELECT 1 FROM repeats WHERE op = ops.n)"
        " ORDER BY author, position, hash, ops.n"
    )
    return {n: rank for rank, (n,) in enumerate(db.rows(query, among(numbers)), 1)}


class UnjudgedOps:
    """The model's `OpSource`, on one snapshot. It decodes each op once."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._ops: dict[bytes, Op] = {}

    def clear_cache(self) -> None:
        self._ops.clear()

    def by_id(self, op_id: bytes) -> Op | None:
        found = self._ops.get(op_id)
        return found or next(iter(self._load(f"{_SELECT} WHERE id = ?", op_id)), None)

    def between(self, low: bytes, high: bytes) -> list[Op]:
        """Some of the ops whose ids lie in a range: enough to tell one match from several."""
        query = f"{_SELECT} WHERE id BETWEEN ? AND ? LIMIT {_PREFIX_MATCHES_MAX}"
        return self._load(query, low, high)

    def numbered(self, numbers: Sequence[int]) -> list[Op]:
        return self._load(f"{_SELECT} WHERE n IN carray(?)", among(numbers)) if numbers else []

    def linked(self, target: bytes, link: Link, space: str) -> list[Op]:
        """The ops of a space that link to a target in this way."""
        return self._load(f"{_LINKED} AND type = ? AND +space = ?", target, link, space)

    def mentioning(self, subject: bytes, space: str, scope: bytes) -> list[Op]:
        """One scope's relations to a subject, and its notes about it."""
        query = f"{_LINKED} AND type = {Link.MENTIONS:d} AND +space = ? AND +scope = ?"
        return self._load(query, subject, space, scope)

    def marks_on(self, op: Op) -> list[Op]:
        return self._load(f"{_LINKED} AND type = {Link.MARKS:d}", op.id)

    def replacers_of(self, op: Op) -> list[Op]:
        return self._load(f"{_LINKED} AND type IN ({Link.COVERS:d}, {Link.SUPERSEDES:d})", op.id)

    def tips(self, key: SlotKey, voice: int | None, value: int | None) -> list[Op]:
        narrowed, arguments = _narrowing(voice, value)
        query = (
            f"{_SELECT} WHERE {_IN_SLOT} AND cover IN (0, 1) AND starts IS NULL{narrowed}"
            f" UNION ALL SELECT * FROM (SELECT {OP_COLUMNS} {_TIMELINE}{narrowed} LIMIT 1)"
        )
        return self._load(query, *key, *arguments)

    def unburied(self, key: SlotKey) -> list[Op]:
        return self._load(f"{_SELECT} WHERE {_IN_SLOT} AND cover < 2", *key)

    def history(
        self, key: SlotKey, voice: int | None, value: int | None, *, timeline: bool = True
    ) -> list[Op]:
        narrowed, arguments = _narrowing(voice, value)
        part = "" if timeline else " AND cover IN (0, 1, 2) AND starts IS NULL"
        return self._load(f"{_SELECT} WHERE {_IN_SLOT}{part}{narrowed}", *key, *arguments)

    def timeline_voices(self, key: SlotKey) -> list[int]:
        # One seek for each voice. DISTINCT would read every claim.
        query = f"SELECT voice {_TIMELINE} AND voice >= ?5 ORDER BY voice LIMIT 1"
        voices, low = [], -(2**63)
        while low < 2**63 and (row := self._db.row(query, *key, low)):
            voices.append(row[0])
            low = row[0] + 1
        return voices

    def timeline(self, key: SlotKey, voice: int, until: int, count: int) -> list[Op]:
        latest = "AND voice = ?5 AND starts <= ?6 ORDER BY starts DESC LIMIT ?7"
        return self._load(f"SELECT {OP_COLUMNS} {_TIMELINE} {latest}", *key, voice, until, count)

    def _load(self, query: str, *arguments: Any) -> list[Op]:
        known = self._ops
        return [
            known.get(row[1]) or known.setdefault(row[1], read_op(row))
            for row in self._db.rows(query, *arguments)
        ]


def _narrowing(voice: int | None, value: int | None) -> tuple[str, list[int]]:
    given = [(name, tag) for name, tag in (("voice", voice), ("value", value)) if tag is not None]
    conditions = (f" AND {name} = ?{at}" for at, (name, _) in enumerate(given, 5))
    return "".join(conditions), [tag for _, tag in given]
