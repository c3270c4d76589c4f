"""Finding a lease's ops. They are filed by expiry, so that no dead one is read."""

from crdt_memory._model.op import Op
from crdt_memory._store.database import Database

from .ops import select_ops

_UNEXPIRED_TIPS = (
    "n IN (SELECT n FROM ops INDEXED BY ops_by_slot WHERE space = ? AND scope = ? AND topic = ?"
    " AND predicate = '' AND cover = 0 AND starts > ?)"
)


def unjudged_lease_tips(db: Database, space: str, scope: bytes, topic: int, now: int) -> list[Op]:
    """The bids and holds that nothing replaces, and that have not expired."""
    return select_ops(db, _UNEXPIRED_TIPS, space, scope, topic, now)
