"""One scope's statements, newest first."""

from collections.abc import Iterator
from typing import NamedTuple

from crdt_memory._model.op import Op
from crdt_memory._store.columns import OP_COLUMNS, read_op
from crdt_memory._store.database import Database

# The second line is the index's own condition. A row value would seek by the time alone, and an
# import gives many ops one time.
_LISTED = (
    f"SELECT {OP_COLUMNS} FROM ops INDEXED BY ops_by_time WHERE space = ?1 AND scope = ?2"
    " AND (kind = 'claim' OR kind = 'note' OR kind = 'experience') AND cover != 2"
)
_BEFORE = (
    f"{_LISTED} AND time = ?3 AND n < ?4 UNION ALL {_LISTED} AND time < ?3"
    " ORDER BY time DESC, n DESC LIMIT ?5"
)


class PagePosition(NamedTuple):
    time: int
    n: int


NEWEST = PagePosition(2**63 - 1, 2**63 - 1)


def unjudged_before(
    db: Database, space: str, scope: bytes, start: PagePosition, step: int
) -> Iterator[Op]:
    """Those that are not buried, read `step` at a time."""
    while rows := db.rows(_BEFORE, space, scope, *start, step):
        for op in map(read_op, rows):
            start = PagePosition(op.time, op.n)
            yield op
