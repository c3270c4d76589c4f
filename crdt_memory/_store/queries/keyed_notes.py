"""Following one scope's keyed notes."""

from crdt_memory._model.op import Op
from crdt_memory._store.feed import LogChanges

from .ops import select_ops


def unjudged_keyed_notes(changes: LogChanges, space: str, scope: bytes) -> list[Op]:
    """A scope's new keyed notes. After the start, the space's new retractions and erasures too."""
    if changes.from_start:
        where = "space = ? AND scope = ? AND topic NOT NULL AND predicate = '' AND kind = 'note'"
        return select_ops(changes.db, where, space, scope)
    kinds = "kind = 'note' AND +topic NOT NULL AND +scope = ? OR kind IN ('retract', 'erase')"
    where = f"n > ? AND +space = ? AND ({kinds})"
    return select_ops(changes.db, where, changes.since.op, space, scope)
