"""Going through a space's statements, to import, reconcile and export."""

from collections.abc import Iterator, Sequence
from typing import Any

from crdt_memory._model.op import Op, Status
from crdt_memory._model.replacement.links import Cover
from crdt_memory._store.columns import among
from crdt_memory._store.database import Database
from crdt_memory_integrity.names import CONTROL

from .ops import scan_ops, select_ops

_PAGE_OPS = 250
_STAMPS = "local_file_stamps"

Stamps = dict[bytes, tuple[bytes | None, bool]]
"""By the id of a file's digest claim: the file's stamp, and whether an extractor has read it."""


def unjudged_statements(
    db: Database, space: str, after: int, *, scopes: Sequence[bytes], last: int
) -> list[Op]:
    """The next page of claims, notes and experiences of some scopes, up to the op number `last`."""
    slots = ", ".join("?" * len(scopes))
    where = f"kind IN ('claim', 'note', 'experience') AND +scope IN ({slots}) AND n <= ?"
    return _page(db, space, after, where, *scopes, last)


def unjudged_unkeyed_notes(db: Database, space: str, after: int) -> list[Op]:
    """The next page of notes that have no key."""
    return _page(db, space, after, "kind = 'note' AND topic IS NULL")


def unjudged_of_voices(db: Database, space: str, after: int, *, voices: Sequence[int]) -> list[Op]:
    """The next page of ops whose voice has one of these tags."""
    return _page(db, space, after, "voice IN carray(?)", among(voices)) if voices else []


def unjudged_of_predicate(
    db: Database, space: str, after: int, *, scope: bytes, predicate: str
) -> list[Op]:
    """The next page of one scope's claims of a predicate, as the store spells it."""
    return _page(db, space, after, "+scope = ? AND +predicate = ?", scope, predicate)


def unjudged_holding(db: Database, space: str, after: int, *, texts: Sequence[str]) -> list[Op]:
    """The next page of claims and notes that have one of these texts in any field."""
    holds = " OR ".join(["instr(payload, ?)"] * len(texts))
    encoded = (text.encode(errors="replace") for text in texts)
    return _page(db, space, after, f"kind IN ('claim', 'note') AND ({holds})", *encoded)


def file_stamps(db: Database, root: bytes) -> Stamps:
    if not db.has_table(_STAMPS):
        return {}
    rows = db.rows(f"SELECT id, stamp, extracted FROM {_STAMPS} WHERE root = ?", root)
    return {op_id: (stamp, bool(extracted)) for op_id, stamp, extracted in rows}


def save_file_stamps(db: Database, root: bytes, stamps: Stamps) -> None:
    columns = "root BLOB, id BLOB, stamp BLOB, extracted INTEGER, PRIMARY KEY (root, id)"
    db.rows(f"CREATE TABLE IF NOT EXISTS {_STAMPS} ({columns}) WITHOUT ROWID")
    dead = (
        f"NOT EXISTS (SELECT 1 FROM ops WHERE ops.id = {_STAMPS}.id AND cover < {Cover.BURIED:d})"
    )
    db.rows(f"DELETE FROM {_STAMPS} WHERE root = ? AND {dead}", root)
    rows = ((root, op_id, *stamp) for op_id, stamp in stamps.items())
    db.sql.executemany(f"INSERT OR REPLACE INTO {_STAMPS} VALUES (?, ?, ?, ?)", rows)


def unjudged_outside_control(db: Database) -> Iterator[Op]:
    return scan_ops(db, "space != ?", CONTROL)


def _page(db: Database, space: str, after: int, where: str, *arguments: Any) -> list[Op]:
    """Valid ops, in order of arrival."""
    # Without the +, SQLite takes the index on space and sorts all of it for every page.
    where = f"n > ? AND +space = ? AND status = ? AND {where} ORDER BY n LIMIT ?"
    return select_ops(db, where, after, space, Status.VALID, *arguments, _PAGE_OPS)


def ids_after(db: Database, n: int) -> list[bytes]:
    return [op_id for (op_id,) in db.rows("SELECT id FROM ops WHERE n > ?", n)]
