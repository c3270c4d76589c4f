"""Giving a store's free pages back to the disk."""

import apsw

from .connection import translate
from .database import Database


def sizes(db: Database) -> tuple[int, int]:
    """The store's bytes, and how many of them are in free pages."""
    query = (
        "SELECT page_size * page_count, page_size * freelist_count"
        " FROM pragma_page_size, pragma_page_count, pragma_freelist_count"
    )
    with db.read():
        found: tuple[int, int] = db.row(query)
    return found


def shrink(db: Database) -> None:
    """Write the store anew, in one transaction. That takes room for two copies of what stays."""
    with db.lock:
        db.release()
        db.truncate_wal()
        try:
            db.rows("VACUUM")
        except apsw.Error as error:
            raise translate(error, db.location) or error from None
        db.truncate_wal()
