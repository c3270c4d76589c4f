"""What one space holds, and who has written in it."""

from collections.abc import Sequence

from crdt_memory._model.op import Op
from crdt_memory._store.columns import among
from crdt_memory._store.database import Database

from .ops import select_ops


def entry_count(db: Database, space: str) -> int:
    count: int = db.row("SELECT count(*) FROM entries WHERE space = ?", space)[0]
    return count


def unjudged_in_space(db: Database, space: str, ids: Sequence[bytes]) -> list[Op]:
    """Those of the ids that are in the space, oldest first."""
    where = "id IN carray(?) AND +space = ? ORDER BY time, id"
    return select_ops(db, where, among(ids), space) if ids else []


def has_voice(db: Database, space: str, voice: int) -> bool:
    return bool(db.row("SELECT 1 FROM ops WHERE space = ? AND voice = ? LIMIT 1", space, voice))


def has_author(db: Database, space: str, author: bytes) -> bool:
    return bool(db.row("SELECT 1 FROM heads WHERE space = ? AND author = ? LIMIT 1", space, author))
