"""What the log shows of the code and the clock behind each key."""

from collections import Counter
from collections.abc import Iterable

from crdt_memory._errors import StorageError
from crdt_memory._store.columns import among
from crdt_memory._store.connection import REPAIR_HINT
from crdt_memory._store.database import Database
from crdt_memory_integrity.entry import Header, decode_header
from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.refusal import Refused

from .fleet import SPACES


def latest_headers(db: Database, authors: Iterable[bytes]) -> dict[bytes, tuple[int, Header]]:
    """The number and header of the last entry to arrive from each of these keys."""
    rows = db.rows(
        f"{SPACES} SELECT max(n), header FROM spaces CROSS JOIN carray(?) AS wanted"
        " CROSS JOIN heads ON heads.space = name AND heads.author = wanted.value"
        " CROSS JOIN entries USING (hash) GROUP BY heads.author",
        among(list(authors) or [b"-"]),
    )
    headers = [(n, _header(raw)) for n, raw in rows]
    return {header.author: (n, header) for n, header in headers}


def time_of_entry(db: Database, entry_hash: bytes) -> int:
    return _header(db.row("SELECT header FROM entries WHERE hash = ?", entry_hash)[0]).time


def unreadable_ops(db: Database, space: str | None = None) -> Counter[bytes]:
    """By author: the ops that fit no schema, but for those that a revocation has voided."""
    rows = db.rows(
        "SELECT author, count(*) FROM ops CROSS JOIN entries ON entries.n = entry"
        " WHERE status = 2 AND valid AND ops.space = ifnull(?, ops.space) GROUP BY author",
        space,
    )
    return Counter(dict(rows))


def unreadable_erasable_ids(db: Database) -> list[bytes]:
    """The ops that fit no schema, and that an erasure could destroy."""
    query = "SELECT id FROM ops WHERE status = 2 AND space != ? AND substr(payload, 1, 1) = x'00'"
    return sorted(op_id for (op_id,) in db.rows(query, CONTROL))


def _header(raw: bytes) -> Header:
    try:
        return decode_header(raw)
    except (Refused, TypeError):
        raise StorageError(f"The header of a stored entry is damaged.\n{REPAIR_HINT}") from None
