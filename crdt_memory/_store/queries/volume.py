"""How much each author has written: in all, and by the hour of its own clock."""

from collections.abc import Collection
from typing import NamedTuple

from crdt_memory._model.op import Op, Status
from crdt_memory._store.columns import AUTHOR, among
from crdt_memory._store.database import Database

from .guard import WATCHED_KINDS
from .ops import select_ops

HOUR_MICROSECONDS = 3_600_000_000

_COUNTED = f"n BETWEEN ? AND ? AND status = {Status.VALID:d} AND kind IN {WATCHED_KINDS!r}"
_AMOUNTS = "count(DISTINCT entry), count(*), total(length(payload))"
_IN_HOUR = f"{_COUNTED} AND +space = ? AND {AUTHOR} IN carray(?) AND time / {HOUR_MICROSECONDS} = ?"


class Amounts(NamedTuple):
    entries: int = 0
    ops: int = 0
    bytes: float = 0


class AuthorHour(NamedTuple):
    space: str
    author: bytes
    hour: int
    first: int  # The lowest and highest of its ops' numbers.
    last: int
    since: int  # The earliest of their times.
    amounts: Amounts


def by_author(db: Database, numbers: range) -> list[tuple[str, bytes, int, int]]:
    """Each space and author, with the count of its ops among these and their bodies' bytes."""
    query = (
        f"SELECT space, {AUTHOR}, count(*), ifnull(sum(length(payload)), 0)"
        " FROM ops NOT INDEXED WHERE n BETWEEN ? AND ? GROUP BY chain"
    )
    return db.rows(query, numbers.start, numbers.stop - 1)


def by_hour(db: Database, numbers: range) -> list[AuthorHour]:
    """Of the valid claims, notes, experiences and boards' texts among these ops."""
    query = (
        f"SELECT space, {AUTHOR}, time / {HOUR_MICROSECONDS}, min(n), max(n), min(time),"
        f" {_AMOUNTS} FROM ops NOT INDEXED WHERE {_COUNTED} GROUP BY chain, 3"
    )
    rows = db.rows(query, numbers.start, numbers.stop - 1)
    return [AuthorHour._make((*row[:6], Amounts(*row[6:]))) for row in rows]


class HourOfOps:
    """What `by_hour` counted of some authors in one hour."""

    def __init__(
        self, db: Database, numbers: range, space: str, authors: Collection[bytes], hour: int
    ) -> None:
        self._db = db
        self._terms = (numbers.start, numbers.stop - 1, space, among(authors), hour)

    def unjudged_one_of_each_origin(self) -> list[Op]:
        firsts = f"SELECT min(n) FROM ops NOT INDEXED WHERE {_IN_HOUR} GROUP BY voice"
        return select_ops(self._db, f"n IN ({firsts})", *self._terms)

    def amounts_without(self, voices: Collection[int]) -> Amounts:
        query = (
            f"SELECT {_AMOUNTS} FROM ops NOT INDEXED WHERE {_IN_HOUR} AND voice NOT IN carray(?)"
        )
        return Amounts(*self._db.row(query, *self._terms, among(voices)))
