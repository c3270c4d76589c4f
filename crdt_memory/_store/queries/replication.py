"""What replication asks of the log: chains, entries and payloads. Call inside a transaction.

Peers are sent whole spaces, so nothing here applies scope or quarantine, and nothing returns an
`Op`. An entry's *number* is its place in this replica's order of arrival. A rebuild changes it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from crdt_memory_integrity.names import CONTROL, PRIVATE

from ..columns import among
from ..database import Database

Chain = tuple[str, bytes]  # (space, author)


class LogEnd(NamedTuple):
    """It differs whenever anything that replicates has changed."""

    generation: int = -1
    entry: int = 0  # The number of the last entry.
    change: int = 0
    control: int = 0  # The number of the last control entry.


class StoredEntry(NamedTuple):
    number: int
    hash: bytes
    space: str
    author: bytes
    position: int


_ENTRY = "SELECT n, hash, space, author, position FROM entries"


def log_end(db: Database) -> LogEnd:
    query = (
        "SELECT generation, (SELECT ifnull(max(n), 0) FROM entry_rows),"
        " (SELECT ifnull(max(n), 0) FROM changes), control FROM state"
    )
    return LogEnd(*db.ask(query)[0])


def chains(db: Database) -> list[Chain]:
    return db.rows("SELECT DISTINCT space, author FROM heads")


def chains_grown(db: Database, after: int) -> list[Chain]:
    return db.rows("SELECT DISTINCT space, author FROM entries_by_arrival WHERE n > ?", after)


def is_forked(db: Database, chain: Chain) -> bool:
    query = "SELECT 1 FROM heads WHERE space = ? AND author = ? LIMIT 2"
    return len(db.rows(query, *chain)) > 1


def held(db: Database, hashes: Sequence[bytes]) -> set[bytes]:
    """Those of the entries that are here, and not private."""
    query = "SELECT hash FROM entries WHERE hash IN carray(?) AND +space != ?"
    return {found for (found,) in db.ask(query, among(hashes), PRIVATE)} if hashes else set()


def entries(db: Database, hashes: Sequence[bytes]) -> list[StoredEntry]:
    """Those that are here, in order of arrival."""
    rows = db.rows(f"{_ENTRY} WHERE hash IN carray(?)", among(hashes)) if hashes else []
    return sorted(map(StoredEntry._make, rows))


def entry(db: Database, entry_hash: bytes) -> StoredEntry | None:
    row = db.row(f"{_ENTRY} WHERE hash = ?", entry_hash)
    return StoredEntry(*row) if row else None


def hash_of(db: Database, number: int) -> bytes | None:
    row = db.row("SELECT hash FROM entries WHERE n = ?", number)
    return row[0] if row else None


def parent_of(db: Database, number: int) -> bytes | None:
    parent: bytes | None = db.row("SELECT parent FROM entries WHERE n = ?", number)[0]
    return parent


def hashes_at(db: Database, chain: Chain, positions: Sequence[int], limit: int = -1) -> list[bytes]:
    """The highest positions first. For one that was dropped, the nearest held below it."""
    in_chain = "FROM entries WHERE space = ?1 AND author = ?2"
    nearest = f"SELECT position {in_chain} AND position <= value ORDER BY position DESC LIMIT 1"
    query = (
        f"SELECT hash {in_chain} AND position IN (SELECT ({nearest}) FROM carray(?3))"
        " ORDER BY position DESC LIMIT ?4"
    )
    rows = db.rows(query, *chain, among(positions), limit) if positions else []
    return [found for (found,) in rows]


def numbers_between(db: Database, chain: Chain, after: int, last: int, limit: int) -> list[int]:
    """The first entries of a chain whose positions are over `after`, and up to `last`."""
    query = (
        "SELECT n FROM entries WHERE space = ? AND author = ?"
        " AND position > ? AND position <= ? ORDER BY position LIMIT ?"
    )
    return [number for (number,) in db.rows(query, *chain, after, last, limit)]


def control_hashes(db: Database) -> set[bytes]:
    return {found for (found,) in db.rows("SELECT hash FROM entries WHERE space = ?", CONTROL)}


def written_since(
    db: Database, author: bytes, after: int, limit: int
) -> list[tuple[int, str, int]]:
    """The number, space and bytes of commitments of an author's next entries, but for private."""
    query = (
        "SELECT n, space, length(commitments) FROM entries_by_arrival"
        " WHERE n > ? AND author = ? AND space != ? LIMIT ?"
    )
    return db.rows(query, after, author, PRIVATE, limit)


def last_written(db: Database, author: bytes, after: int = 0) -> dict[str, int]:
    """The number of an author's last entry in each space but private, if that is over `after`."""
    source = (
        "entries_by_arrival" if after else "heads CROSS JOIN entries USING (space, author, hash)"
    )
    query = f"SELECT space, max(n) FROM {source} WHERE n > ? AND author = ? AND space != ?"
    return dict(db.rows(query + " GROUP BY space", after, author, PRIVATE))


def last_of_chain(db: Database, chain: Chain, until: int) -> int:
    """The number of the chain's last entry that is not over `until`, or 0."""
    query = "SELECT ifnull(max(n), 0) FROM entries WHERE space = ? AND author = ? AND +n <= ?"
    number: int = db.row(query, *chain, until)[0]
    return number


def count_by_space(db: Database, after: int, *, without_author: bytes) -> dict[str, int]:
    query = "SELECT space, sum(author != ?) FROM entries_by_arrival WHERE n > ? GROUP BY space"
    return dict(db.rows(query, without_author, after))


def gaps(db: Database) -> list[tuple[str, bytes]]:
    """The space and id of each op, but for private, whose body should be here and is not."""
    query = "SELECT space, id FROM ops INDEXED BY ops_missing WHERE status = 4 AND space != ?"
    return db.rows(query, PRIVATE)


def space_of_gap(db: Database, op_id: bytes) -> str | None:
    """None unless the op's body is missing."""
    row = db.row("SELECT space FROM ops WHERE id = ? AND status = 4", op_id)
    return row[0] if row else None


def unjudged_payload(db: Database, op_id: bytes) -> tuple[str, bytes] | None:
    """An op's space and payload, if both are held."""
    found: tuple[str, bytes] | None = db.row(
        "SELECT space, payload FROM ops WHERE id = ? AND payload IS NOT NULL", op_id
    )
    return found
