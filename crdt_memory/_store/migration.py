"""Bringing a store of an earlier release up to date: one transaction, so all or nothing."""

from collections.abc import Callable

from crdt_memory._errors import StorageError
from crdt_memory_integrity.entry import Entry

from . import arrivals
from .connection import REPAIR_HINT
from .database import Database
from .refold import Refolder
from .schema import ARRIVALS_SCHEMA, SHOWN_SCHEMA, STORE_FORMAT


def migrate(
    db: Database, fleet: bytes, decode_entry: Callable[[bytes, bytes], Entry], now: int
) -> None:
    """Ops keep their numbers, so watchers' cursors and stored vectors stay good.

    The generation rises all the same, which stops an older release that has the store open.
    """
    with db.write():
        if db.row("PRAGMA user_version")[0] >= STORE_FORMAT:  # Another process came first.
            return
        db.rows("ALTER TABLE state ADD COLUMN migrations INTEGER NOT NULL DEFAULT 0")
        db.rows("ALTER TABLE state ADD COLUMN seal BLOB")
        db.rows(SHOWN_SCHEMA + ARRIVALS_SCHEMA)
        arrivals.note_unknown_before(db, now, arrivals.MIGRATED)
        refolder = Refolder(db, fleet, decode_entry)
        if refolder.in_place():
            db.rows("UPDATE state SET migrations = migrations + 1")
        else:
            db.rows("DELETE FROM changes")
        if refolder.problems:
            raise StorageError(
                f"{db.location} is from an earlier release, and is damaged: "
                f"{refolder.problems[0].detail}. It was left untouched.\n{REPAIR_HINT}"
            )
        db.rows(f"PRAGMA user_version = {STORE_FORMAT}")
