"""Finding the ops of a tenant or a user, in every space."""

from collections.abc import Iterator

from crdt_memory._model.op import Op, Party
from crdt_memory._store.columns import OP_COLUMNS, read_op
from crdt_memory._store.database import Database
from crdt_memory._store.schema import Link

_NUMBERS = (
    "SELECT n FROM ops WHERE space IN (SELECT space FROM heads) AND scope BETWEEN ?1 AND ?2"
    f" UNION SELECT source FROM links WHERE target = ?3 AND type = {Link.CREDITS:d}"
)


def unjudged_of_party(db: Database, fleet: bytes, party: Party) -> Iterator[Op]:
    """The ops written for it or on its word, in order of arrival."""
    low = party.scope
    high = low if party.user else low + b"\xff" * len(low)
    query = f"SELECT {OP_COLUMNS} FROM ops WHERE n IN ({_NUMBERS}) ORDER BY n"
    ops = map(read_op, db.rows(query, low, high, party.user or low))
    return (op for op in ops if party.is_behind(fleet, op))
