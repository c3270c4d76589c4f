"""What recall asks: the ops that its indexes follow, and its saved indexes, vectors and usage."""

from collections.abc import Iterable, Iterator, Sequence

from crdt_memory._model.op import Op, Status
from crdt_memory._model.replacement.links import Cover
from crdt_memory._model.source import SlotKey
from crdt_memory._store.columns import OP_COLUMNS, among, read_op
from crdt_memory._store.database import Database
from crdt_memory._store.feed import Cursor, LogChanges, end_of_feed
from crdt_memory._store.schema import Link
from crdt_memory._store.text import PASSAGES_MAX

from .ops import select_ops

_FOLLOWED = "kind IN ('claim', 'note', 'retract', 'archive', 'restore', 'erase')"
_RESTING = (
    "n IN (SELECT source FROM ops AS premise CROSS JOIN links"
    f" ON target = premise.id AND type = {Link.RESTS_ON:d} WHERE {{}}) AND +space = ?1"
)
_INDEXES = """
CREATE TABLE IF NOT EXISTS derived_passage_indexes (
    space TEXT NOT NULL, scope BLOB NOT NULL, history INTEGER NOT NULL, saved BLOB NOT NULL,
    UNIQUE (space, scope, history)
)
"""
_USAGE = """
CREATE TABLE IF NOT EXISTS local_usage (
    op INTEGER PRIMARY KEY, count INTEGER NOT NULL, last INTEGER NOT NULL
)
"""
_VECTORS = """
CREATE TABLE IF NOT EXISTS local_vectors (
    op INTEGER NOT NULL, part INTEGER NOT NULL, model INTEGER NOT NULL, vector BLOB NOT NULL,
    UNIQUE (op, part, model)
)
"""


def unjudged_in_scope(db: Database, space: str, scope: bytes, *, buried: bool) -> Iterator[Op]:
    """One scope's claims, notes and the marks on any, in order of arrival."""
    where = f"space = ? AND scope = ? AND cover < {Cover.BURIED + buried}"
    query = f"SELECT {OP_COLUMNS} FROM ops WHERE n IN (SELECT n FROM ops WHERE {where})"
    return map(read_op, db.sql.execute(f"{query} AND {_FOLLOWED} ORDER BY n", (space, scope)))


def unjudged_among(
    db: Database, space: str, scopes: Sequence[bytes], numbers: Sequence[int]
) -> list[Op]:
    """The claims, notes and marks among these ops that are of these scopes."""
    where = f"n IN carray(?) AND +space = ? AND +scope IN carray(?) AND {_FOLLOWED}"
    return select_ops(db, where, among(numbers), space, among(scopes)) if numbers else []


def unjudged_resting_on(db: Database, space: str, numbers: Sequence[int]) -> list[Op]:
    """The ops that have any of these as a premise."""
    where = _RESTING.format("premise.n IN carray(?2)")
    return select_ops(db, where, space, among(numbers)) if numbers else []


def unjudged_resting_on_scope(db: Database, space: str, scope: bytes) -> list[Op]:
    """The ops of other scopes that have one of this scope's as a premise."""
    where = _RESTING.format("premise.space = ?1 AND premise.scope = ?2")
    return select_ops(db, f"{where} AND +scope != ?2", space, scope)


def numbers_in_slot(db: Database, key: SlotKey) -> list[int]:
    """Those of all its ops, however long dead."""
    query = "SELECT n FROM ops WHERE space = ? AND scope = ? AND topic = ? AND predicate = ?"
    return [n for (n,) in db.rows(query, *key)]


def alone_in_place(db: Database, numbers: Sequence[int], scopes: Sequence[bytes]) -> list[int]:
    """Those of these ops that no other op of these scopes, dead or alive, is filed with."""
    query = (
        "SELECT n FROM carray(?1) AS asked CROSS JOIN ops AS own ON n = asked.value"
        " WHERE NOT EXISTS (SELECT 1 FROM carray(?2) AS read CROSS JOIN ops"
        " ON ops.space = own.space AND ops.scope = read.value AND ops.topic = own.topic"
        " AND ops.predicate = own.predicate AND ops.n != own.n)"
    )
    return [n for (n,) in db.rows(query, among(numbers), among(scopes))] if numbers else []


def busy_scopes(db: Database, after: int, least: int) -> list[tuple[str, bytes]]:
    """The spaces and scopes that have at least so many claims and notes numbered after this."""
    query = "SELECT space, scope FROM ops NOT INDEXED WHERE n > ? AND kind IN ('claim', 'note')"
    return db.rows(f"{query} GROUP BY 1, 2 HAVING count(*) >= ?", after, least)


def saved_index(db: Database, space: str, scope: bytes, history: bool) -> bytes | None:
    query = "SELECT saved FROM derived_passage_indexes WHERE (space, scope, history) = (?, ?, ?)"
    row = db.has_table("derived_passage_indexes") and db.row(query, space, scope, history)
    return row[0] if row and type(row[0]) is bytes else None


def save_index(db: Database, key: tuple[str, bytes, bool], saved: bytes, as_of: Cursor) -> bool:
    """Store it, unless an op may have been erased since it was made. Says whether it did."""
    now = end_of_feed(db)
    if (now.generation, now.change) != (as_of.generation, as_of.change):
        return False
    db.rows(_INDEXES)
    db.rows("INSERT OR REPLACE INTO derived_passage_indexes VALUES (?, ?, ?, ?)", *key, saved)
    return True


def drop_saved_indexes(db: Database, op: Op | None = None) -> None:
    """Delete all, or those that may hold an op's speaker and time: of its scope, or one below."""
    if (op and op.kind not in ("claim", "note")) or not db.has_table("derived_passage_indexes"):
        return
    if op is None:
        db.rows("DELETE FROM derived_passage_indexes")
    else:
        within = "space = ?1 AND scope BETWEEN ?2 AND ?3"
        last = op.scope + b"\xff" * 128
        db.rows(f"DELETE FROM derived_passage_indexes WHERE {within}", op.space, op.scope, last)


def erased(changes: LogChanges, space: str, scopes: Sequence[bytes]) -> list[int]:
    """The older ops, of these scopes, that have lost their bodies."""
    since, until = changes.since, changes.until
    rows = changes.db.rows(
        "SELECT op FROM changes CROSS JOIN ops ON ops.n = op WHERE changes.n > ? AND changes.n <= ?"
        " AND op <= ? AND +space = ? AND changes.scope IN carray(?) AND was <= ?"
        " AND payload IS NULL",
        *(since.change, until.change, since.op, space, among(scopes), Status.VOID),
    )
    return [n for (n,) in rows]


def gaps_up_to(db: Database, space: str, entry: int) -> int:
    """How many bodies are missing from the entries that arrived no later than this one."""
    query = f"SELECT count(*) FROM ops INDEXED BY ops_missing WHERE status = {Status.GAP:d}"
    return int(db.row(f"{query} AND space = ? AND entry <= ?", space, entry)[0])


def usage(db: Database) -> dict[bytes, tuple[int, int]]:
    """Each used op's count and the time of its last use, by its id."""
    query = "SELECT id, count, last FROM local_usage CROSS JOIN ops ON n = op"
    rows = db.rows(query) if db.has_table("local_usage") else ()
    return {op_id: (count, last) for op_id, count, last in rows}


def add_usage(db: Database, counts: Iterable[tuple[bytes, int]], last: int) -> None:
    db.rows(_USAGE)
    db.sql.executemany(
        "INSERT INTO local_usage SELECT n, ?, ? FROM ops WHERE id = ? AND payload NOT NULL"
        " ON CONFLICT DO UPDATE SET count = count + excluded.count,"
        " last = max(last, excluded.last)",
        [(count, last, op_id) for op_id, count in counts],
    )


def vectors(db: Database, model: int, rows: Sequence[int]) -> dict[int, bytes]:
    """One model's stored vectors, for those of these rows that have one."""
    query = (
        "SELECT value, vector FROM carray(?) CROSS JOIN local_vectors"
        f" ON op = value / {PASSAGES_MAX} AND part = value % {PASSAGES_MAX} AND model = ?"
    )
    return dict(db.rows(query, among(rows), model)) if db.has_table("local_vectors") else {}


def latest_vectors(db: Database, count: int) -> list[tuple[int, int, int, bytes]]:
    """Op, part, model and vector, the last stored first."""
    query = "SELECT op, part, model, vector FROM local_vectors ORDER BY rowid DESC LIMIT ?"
    return db.rows(query, count) if db.has_table("local_vectors") else []


def copy_vectors(source: Database, target: Database) -> None:
    """Into another store, for those of the ops that it holds."""
    query = "SELECT id, part, model, vector FROM local_vectors CROSS JOIN ops ON n = op"
    rows = source.sql.execute(query) if source.has_table("local_vectors") else ()
    for op_id, part, model, vector in rows:
        add_vectors(target, model, {(op_id, part): vector}, drop_others=False)


def add_vectors(
    db: Database, model: int, made: dict[tuple[bytes, int], bytes], *, drop_others: bool
) -> None:
    """Store vectors by op id and part, but none of an op that was erased while the model ran."""
    db.rows(_VECTORS)
    if drop_others:
        db.rows("DELETE FROM local_vectors WHERE model != ?", model)
    db.sql.executemany(
        "INSERT OR IGNORE INTO local_vectors"
        " SELECT n, ?, ?, ? FROM ops WHERE id = ? AND payload NOT NULL",
        [(part, model, vector, op_id) for (op_id, part), vector in made.items()],
    )
