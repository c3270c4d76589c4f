"""Going through a space's statements, to import, reconcile and export."""

from collections.abc import Iterator, Sequence
from typing import Any

from crdt_memory._model.op import Op, Status
from crdt_memory._store.columns import among
from crdt_memory._store.database import Database
from crdt_memory_integrity.names import CONTROL

from .ops import scan_ops, select_ops

_PAGE_OPS = 250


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


def unjudged_outside_control(db: Database) -> Iterator[Op]:
    return scan_ops(db, "space != ?", CONTROL)


def _page(db: Database, space: str, after: int, where: str, *arguments: Any) -> list[Op]:
    """Valid ops, in order of arrival."""
    # Without the +, SQLite takes the index on space and sorts all of it for every page.
    where = f"n > ? AND +space = ? AND status = ? AND {where} ORDER BY n LIMIT ?"
    return select_ops(db, where, after, space, Status.VALID, *arguments, _PAGE_OPS)
