"""What the simulator and its checks ask of a replica. Not for features: many scan a table."""

from collections.abc import Iterator
from typing import Any

from crdt_memory._model.op import Op, Status
from crdt_memory._store.columns import among
from crdt_memory._store.database import Database
from crdt_memory._store.schema import Link

from .ops import select_ops

_OF_KINDS = "CAST(kind AS BLOB) IN carray(?1) AND space = ifnull(?2, space) ORDER BY n"
_FOLD_ROWS = {
    "ops": "SELECT lower(hex(id)), time, status, admin, kind, scope, topic, predicate, voice,"
    " value, starts, cover, marked, payload FROM ops WHERE space = ?",
    "links": "SELECT lower(hex(id) || ' to ' || hex(target)) || '/' || type, 1 FROM links"
    " LEFT JOIN ops ON n = source WHERE ifnull(space, ?1) = ?1",
    "entries": "SELECT lower(hex(hash)), valid FROM entries WHERE space = ?",
}


def entry_numbers(db: Database) -> list[int]:
    return [n for (n,) in db.rows("SELECT n FROM entries ORDER BY n")]


def entries_after(db: Database, n: int) -> list[tuple[int, bytes, bytes]]:
    """The number, hash and author of each entry that arrived after that one."""
    return db.rows("SELECT n, hash, author FROM entries_by_arrival WHERE n > ?", n)


def entry_hashes(db: Database, but_space: str | None = None) -> set[bytes]:
    return {h for (h,) in db.rows("SELECT hash FROM entries WHERE space IS NOT ?", but_space)}


def heads_and_gaps(db: Database, space: str) -> list[bytes]:
    """Equal for replicas that hold the same entries of a space, and lack the same bodies."""
    heads = "SELECT hash FROM heads WHERE space = ?1"
    gaps = f"SELECT id FROM ops INDEXED BY ops_missing WHERE space = ?1 AND status = {Status.GAP:d}"
    holes = "SELECT id FROM derived_holes WHERE space = ?1"
    return [found for (found,) in db.rows(f"{heads} UNION {gaps} UNION {holes} ORDER BY 1", space)]


def op_ids(db: Database, kinds: tuple[str, ...], space: str | None) -> list[bytes]:
    """Of the ops of these kinds, in one space or in any, in order of arrival."""
    rows = db.rows(f"SELECT id FROM ops WHERE {_OF_KINDS}", among(map(str.encode, kinds)), space)
    return [op_id for (op_id,) in rows]


def ids_without_body(db: Database) -> list[bytes]:
    return [op_id for (op_id,) in db.rows("SELECT id FROM ops WHERE payload IS NULL")]


def erasure_targets(db: Database) -> list[bytes]:
    """Of void erasures too: a body is dropped for good even if its eraser is revoked later."""
    return [op for (op,) in db.rows("SELECT target FROM links WHERE type = ?", Link.ERASES)]


def unjudged_all(db: Database) -> list[Op]:
    return select_ops(db, "1 ORDER BY n")


def unjudged_of_kinds(db: Database, kinds: tuple[str, ...], space: str | None = None) -> list[Op]:
    return select_ops(db, _OF_KINDS, among(map(str.encode, kinds)), space)


def unjudged_first_of_each_scope(db: Database, space: str) -> list[Op]:
    """Board edits are left out, since they carry no user's name."""
    firsts = "SELECT min(n) FROM ops WHERE space = ? AND kind != 'edit' GROUP BY scope"
    return select_ops(db, f"n IN ({firsts})", space)


def fold_rows(db: Database, space: str) -> Iterator[tuple[str, str, list[Any]]]:
    """All that the fold stores of a space, but for the order of arrival: table, key and columns."""
    for table, query in _FOLD_ROWS.items():
        for key, *columns in db.rows(query, space):
            yield table, key, columns


def agent_key(db: Database) -> bytes:
    return bytes(db.row("SELECT agent FROM state")[0])


def set_identity(db: Database, fleet: bytes, agent: bytes) -> None:
    """Make a copy of an empty store into one agent's."""
    db.rows("UPDATE state SET fleet = ?, agent = ?", fleet, agent)


def drop_last_entries(db: Database, count: int, flushed: int) -> None:
    """As a power cut would. The store needs a rebuild afterwards."""
    last = "SELECT n FROM entries WHERE n > ? ORDER BY n DESC LIMIT ?"
    db.rows(f"DELETE FROM entry_rows WHERE n IN ({last}); DELETE FROM honoured", flushed, count)


def pending_entries(db: Database, space: str) -> list[bytes]:
    return [raw for (raw,) in db.rows("SELECT raw FROM pending WHERE space = ?", space)]
