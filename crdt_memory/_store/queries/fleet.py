"""Agents' chains, for granting, revoking and setting policy."""

from collections.abc import Iterable

from crdt_memory._store.columns import among
from crdt_memory._store.database import Database
from crdt_memory_integrity.names import PRIVATE

# One seek for each space, however many agents have written to it.
SPACES = (
    "WITH RECURSIVE spaces (name) AS (SELECT min(space) FROM heads UNION ALL"
    " SELECT (SELECT min(space) FROM heads WHERE space > name) FROM spaces WHERE name NOT NULL)"
)


def chains_of(db: Database, authors: Iterable[bytes]) -> list[tuple[str, bytes]]:
    """The space and author of each replicated chain that these keys have written."""
    return db.rows(
        f"{SPACES} SELECT DISTINCT space, author FROM spaces CROSS JOIN carray(?) AS wanted"
        " CROSS JOIN heads ON space = name AND author = wanted.value WHERE name != ?",
        *(among(list(authors)), PRIVATE),
    )


def own_head(db: Database, space: str, author: bytes) -> tuple[bytes | None, int]:
    """The hash and position of the entry that this replica's next one follows."""
    head = db.row(
        "SELECT hash, position FROM heads WHERE space = ? AND author = ?"
        " ORDER BY mine DESC, position DESC, hash LIMIT 1",
        *(space, author),
    )
    return head or (None, -1)


def first_entry_of(db: Database, op_n: int) -> int:
    """The number of the entry in which an op first arrived."""
    return int(db.row("SELECT entry FROM ops WHERE n = ?", op_n)[0])
