"""A thread's notes, the turns that await extraction here, and a scope's latest claims."""

from collections.abc import Iterable, Sequence

from crdt_memory._model.op import Op, Status
from crdt_memory._store.columns import AUTHOR, OP_COLUMNS, among, read_op
from crdt_memory._store.database import Database
from crdt_memory._store.schema import Link

from .ops import select_ops

_TABLES = """
-- The turns that await extraction. One that another replica stored stays, as done.
CREATE TABLE IF NOT EXISTS local_turns (
    op INTEGER PRIMARY KEY, reader BLOB NOT NULL, failures INTEGER NOT NULL, done INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS local_turns_waiting ON local_turns (reader) WHERE NOT done;
-- How many turns each thread has had, which its notes cannot tell once the last is erased.
CREATE TABLE IF NOT EXISTS local_threads (
    thread BLOB PRIMARY KEY, length INTEGER NOT NULL
) WITHOUT ROWID;
"""
_RECENT_OPS = 2000


def unjudged_in_thread(db: Database, thread: bytes, count: int, until: int = 2**62) -> list[Op]:
    """The last notes to arrive, up to the op numbered `until`. `thread` is a `thread_key`."""
    rows = db.rows(
        f"SELECT {OP_COLUMNS} FROM links CROSS JOIN ops ON n = source"
        " WHERE target = ? AND type = ? AND source <= ? ORDER BY source DESC LIMIT ?",
        *(thread, Link.IN_THREAD, until, count),
    )
    return [read_op(row) for row in rows]


def unjudged_first_in_thread(db: Database, thread: bytes, count: int) -> list[Op]:
    first = "SELECT source FROM links WHERE target = ? AND type = ? ORDER BY source LIMIT ?"
    return select_ops(db, f"n IN ({first})", thread, Link.IN_THREAD, count)


def unjudged_latest_claims(db: Database, space: str, scope: bytes, count: int) -> list[Op]:
    """The last claim of each slot, latest first. For no user, only among the store's last ops."""
    source = "ops" if scope else "ops NOT INDEXED"
    since = 0 if scope else (db.row("SELECT max(n) FROM ops")[0] or 0) - _RECENT_OPS
    last = (
        f"SELECT max(n) FROM {source} WHERE space = ? AND scope = ? AND predicate != '' AND n > ?"
        " GROUP BY topic, predicate ORDER BY 1 DESC LIMIT ?"
    )
    return select_ops(db, f"n IN ({last}) ORDER BY n DESC", space, scope, since, count)


def thread_length(db: Database, thread: bytes) -> int:
    query = "SELECT length FROM local_threads WHERE thread = ?"
    row = db.row(query, thread) if db.has_table("local_threads") else None
    return int(row[0]) if row else 0


def add_waiting(
    db: Database, reader: bytes, thread: bytes, length: int, ids: Iterable[bytes]
) -> None:
    db.rows(_TABLES)
    db.rows("INSERT OR REPLACE INTO local_threads VALUES (?, ?)", thread, length)
    db.sql.executemany(
        "INSERT OR IGNORE INTO local_turns SELECT n, ?, 0, 0 FROM ops WHERE id = ?",
        [(reader, op_id) for op_id in ids],
    )


def unjudged_waiting(db: Database, reader: bytes, thread: bytes | None) -> list[tuple[Op, int]]:
    """One reader's turns that await extraction, each with how often that has failed."""
    if not db.has_table("local_turns"):
        return []
    rows = db.rows(
        f"SELECT {OP_COLUMNS}, failures FROM local_turns CROSS JOIN ops ON n = op"
        " WHERE reader = ?1 AND NOT done AND (?2 IS NULL OR EXISTS"
        " (SELECT 1 FROM links WHERE target = ?2 AND type = ?3 AND source = op))",
        *(reader, thread, Link.IN_THREAD),
    )
    return [(read_op(row[:-1]), row[-1]) for row in rows]


def still_waiting(db: Database, ids: Sequence[bytes]) -> set[bytes]:
    query = "SELECT id FROM ops CROSS JOIN local_turns ON n = op WHERE id IN carray(?) AND NOT done"
    return {op_id for (op_id,) in db.rows(query, among(ids))}


def pass_on_waiting(db: Database, old: Op, new_id: bytes) -> None:
    """If a turn awaits extraction, its new version does so instead."""
    if db.has_table("local_turns"):
        new = "(SELECT n FROM ops WHERE id = ?)"
        db.rows(f"UPDATE local_turns SET op = {new} WHERE op = ? AND NOT done", new_id, old.n)


def last_erased_after(db: Database, op: Op) -> int:
    """The number of the last erased op of its space that arrived after it, or 0."""
    query = "SELECT n FROM ops NOT INDEXED WHERE n > ? AND space = ? AND status = ? ORDER BY n DESC"
    row = db.row(f"{query} LIMIT 1", op.n, op.space, Status.ERASED)
    return int(row[0]) if row else 0


def count_failure(db: Database, ids: Sequence[bytes]) -> None:
    chosen = "op IN (SELECT n FROM ops WHERE id IN carray(?))"
    db.rows(f"UPDATE local_turns SET failures = failures + 1 WHERE {chosen}", among(ids))


def mark_done(db: Database, ids: Sequence[bytes], me: bytes) -> None:
    chosen = "SELECT n FROM ops WHERE id IN carray(?)"
    db.rows(f"DELETE FROM local_turns WHERE op IN ({chosen} AND {AUTHOR} = ?)", among(ids), me)
    db.rows(f"UPDATE local_turns SET done = 1 WHERE op IN ({chosen})", among(ids))
