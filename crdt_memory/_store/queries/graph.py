"""Following relations backwards."""

from crdt_memory._model.op import Op
from crdt_memory._model.replacement.links import Cover
from crdt_memory._store.database import Database
from crdt_memory._store.schema import Link

from .ops import select_ops


def unjudged_relations_to(db: Database, subject: bytes, space: str, scope: bytes) -> list[Op]:
    """One scope's relations to a subject, but for those replaced for every reader."""
    where = (
        "n IN (SELECT source FROM links WHERE target = ? AND type = ?)"
        " AND +space = ? AND +scope = ? AND kind = 'claim' AND +cover < ?"
    )
    return select_ops(db, where, subject, Link.MENTIONS, space, scope, Cover.BURIED)
