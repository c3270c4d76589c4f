"""When each member last wrote."""

from crdt_memory._store.database import Database
from crdt_memory_integrity.entry import decode_header
from crdt_memory_integrity.names import PRIVATE


def last_writes(db: Database) -> dict[bytes, int]:
    """The time of each key's latest replicated entry, by that key's own clock."""
    rows = db.rows(
        "SELECT heads.author, header FROM heads CROSS JOIN entries USING (hash)"
        " WHERE heads.space != ?",
        PRIVATE,
    )
    return dict(sorted((author, decode_header(header).time) for author, header in rows))
