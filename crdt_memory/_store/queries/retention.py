"""What compaction asks of a space. Each of these reads all of it."""

from collections.abc import Iterator
from typing import NamedTuple

from crdt_memory._model.op import Op, Status
from crdt_memory._store.columns import among
from crdt_memory._store.database import Database
from crdt_memory_integrity.entry import split_commitments
from crdt_memory_integrity.names import CONTROL

from .ops import scan_ops, select_ops


class EntryShape(NamedTuple):
    position: int
    hash: bytes
    parent: bytes | None
    commitments: list[bytes]


def unjudged_in_space(db: Database, space: str) -> Iterator[Op]:
    return scan_ops(db, "+space = ?", space)


def unjudged_sample(db: Database, space: str, count: int) -> list[Op]:
    """Ids are salted hashes, so the lowest are a fair sample. This alone reads only a part."""
    lowest = "SELECT n FROM ops WHERE +space = ? ORDER BY id LIMIT ?"
    if db.row("SELECT 1 FROM ops WHERE space = ? LIMIT 1 OFFSET ?", space, 20 * count) is None:
        lowest = lowest.replace("+space", "space").replace("BY id", "BY +id")
    return select_ops(db, f"n IN ({lowest})", space, count)


def unjudged_endings(db: Database) -> list[Op]:
    """The valid ops that end a grant."""
    kinds = "kind IN ('revoke', 'leave', 'rotate')"
    return select_ops(db, f"space = ? AND {kinds} AND status = ?", CONTROL, Status.VALID)


def unjudged_citing_since(db: Database, last: int) -> list[Op]:
    """The ops, numbered after `last`, that may have premises."""
    return select_ops(db, "n > ? AND instr(payload, CAST('because' AS BLOB))", last)


def count_ops(db: Database, space: str) -> int:
    return int(db.row("SELECT count(*) FROM ops WHERE space = ?", space)[0])


def arrived_after(db: Database, space: str, time: int) -> set[int]:
    """The numbers of the ops that this replica did not hold by then."""
    query = (
        "SELECT ops.n FROM ops CROSS JOIN entries_by_arrival AS first ON first.n = entry"
        " WHERE ops.space = ? AND arrived > ?"
    )
    return {n for (n,) in db.rows(query, space, time)}


def ids_of_status(db: Database, space: str, status: Status) -> set[bytes]:
    query = "SELECT id FROM ops WHERE space = ? AND status = ?"
    return {op_id for (op_id,) in db.rows(query, space, status)}


def entries_of_chain(db: Database, space: str, author: bytes) -> list[EntryShape]:
    query = "SELECT position, hash, parent, commitments FROM entries WHERE space = ? AND author = ?"
    rows = db.rows(query, space, author)
    return [EntryShape(at, own, parent, split_commitments(all_)) for at, own, parent, all_ in rows]


def payload_bytes(db: Database, ids: list[bytes]) -> int:
    query = "SELECT total(length(payload)) FROM ops WHERE id IN carray(?)"
    return int(db.row(query, among(ids))[0]) if ids else 0
