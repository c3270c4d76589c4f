"""What `context` asks."""

from collections.abc import Sequence

from crdt_memory._model.op import Op
from crdt_memory._store.columns import among
from crdt_memory._store.database import Database

from .ops import select_ops


def unjudged_questions(
    db: Database, space: str, scope: bytes, numbers: Sequence[int] | None
) -> list[Op]:
    """One scope's questions, in order of arrival: all, or those among these ops."""
    if numbers is None:
        where = "n IN (SELECT n FROM ops WHERE space = ? AND scope = ? AND predicate != '')"
        return select_ops(db, f"{where} AND kind = 'open' ORDER BY n", space, scope)
    where = "n IN carray(?) AND +space = ? AND +scope = ? AND kind = 'open' ORDER BY n"
    return select_ops(db, where, among(numbers), space, scope) if numbers else []
