"""What `as_of` needs to know beyond each entry's time of arrival. No ordinary write adds to it.

A body can come later than its entry, or be erased. And there are spells for which the arrivals
say too little, as before a repair. Rows name ops by id, so that a rebuild keeps them true.
"""

from typing import NamedTuple

import apsw
import msgpack

from crdt_memory._model.op import Op
from crdt_memory._model.policy import Rules

from .database import Database

MIGRATED, REPAIRED, RESTORED, COMPACTED = "migrated", "repaired", "restored", "compacted"


class BodyChange(NamedTuple):
    """An op got its body, or lost it. Only ids are kept of a body that is lost."""

    id: bytes
    time: int
    held: bool
    replaced: tuple[bytes, ...] = ()
    orders: tuple[bytes, ...] = ()  # The quarantine orders that were hiding it.


class Unknown(NamedTuple):
    """A spell in which the replica may have held other entries than its arrivals say."""

    since: int | None  # None: from the start.
    until: int | None  # None: until the next entry arrived.
    cause: str
    space: str | None = None  # If it is of one alone.


def note_filled(db: Database, op_id: bytes, now: int) -> None:
    db.rows("INSERT INTO local_body_changes VALUES (?, ?, 1, NULL)", op_id, now)


def note_erased(db: Database, op: Op, rules: Rules, now: int) -> None:
    orders = [name for name, order in rules.orders.items() if rules.hides(order, op)]
    ids = msgpack.packb([op.replaced, orders]) if op.replaced or orders else None
    db.rows("INSERT INTO local_body_changes VALUES (?, ?, 0, ?)", op.id, now, ids)


def body_changes(db: Database) -> list[BodyChange]:
    """In the order in which they happened."""
    return [
        BodyChange(op_id, time, bool(held), *(msgpack.unpackb(ids, use_list=False) if ids else ()))
        for op_id, time, held, ids in db.rows("SELECT * FROM local_body_changes ORDER BY rowid")
    ]


def note_unknown_before(db: Database, until: int, cause: str, space: str | None = None) -> None:
    """It takes the place of what was noted of that time."""
    elsewhere = "SELECT 1 FROM ops WHERE ops.id = local_body_changes.id AND space != ?"
    db.rows(
        f"DELETE FROM local_body_changes WHERE time < ? AND NOT EXISTS ({elsewhere})", until, space
    )
    covered = "until <= ?1 AND (?2 IS NULL OR space = ?2)"
    db.rows(f"DELETE FROM local_unknown_spells WHERE {covered}", until, space)
    db.rows("INSERT INTO local_unknown_spells VALUES (NULL, ?, ?, ?)", until, cause, space)


def note_backup(copy: apsw.Connection, now: int) -> None:
    """The replica goes on, and its copy will not know what it took in."""
    copy.execute("INSERT INTO local_unknown_spells VALUES (?, NULL, ?, NULL)", (now, RESTORED))


def unknown_spells(db: Database) -> list[Unknown]:
    return list(map(Unknown._make, db.rows("SELECT * FROM local_unknown_spells")))
