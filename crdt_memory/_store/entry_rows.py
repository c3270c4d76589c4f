"""How an entry is stored. Everything else reads it back through the view `entries`.

Most of a header repeats along its chain: the fleet, the space, the author and, as a rule, the
grant. Those are stored once, in `chains`. The parent is stored as its number, and the hash of the
ops follows from the commitments. A header has one valid encoding, so the view's `encode_header`
gives back the very bytes that were signed.

One damaged row of `chains` must not cost a whole chain, so some entries keep a spare copy of it.
Any entry may be deleted: a trigger leaves its hash with its children.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgpack

from crdt_memory_integrity.entry import Entry, encode_header, hash_header

from .database import Database

_SPARE_EVERY = 64
_GRANT = "ifnull(entry.grant_id, chains.grant_id)"
_PARENT = """iif(
    typeof(entry.parent) = 'integer',
    (SELECT hash FROM {0}entry_rows AS earlier WHERE earlier.n = entry.parent),
    entry.parent
)"""
_VIEW = f"""
CREATE VIEW {{0}}{{1}} AS SELECT
    entry.n AS n, hash, space, author, position, valid, format, time, signature, commitments,
    {_GRANT} AS grant_id, {_PARENT} AS parent, time + delay AS arrived,
    encode_header(format, fleet, space, author, {_GRANT}, position, {_PARENT}, time, commitments)
        AS header
FROM {{0}}entry_rows AS entry {{2}} JOIN {{0}}chains AS chains ON chains.n = chain
"""
_TRIGGER = """
CREATE TRIGGER entry_deleted AFTER DELETE ON entry_rows BEGIN
    UPDATE entry_rows SET parent = old.hash
    WHERE chain = old.chain AND position = old.position + 1 AND parent = old.n;
END
"""
INSERT = "INSERT INTO entry_rows VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)"
_PLACE = """
SELECT n, grant_id, (SELECT n FROM entry_rows WHERE hash = ?),
    (SELECT ifnull(max(n), 0) + 1 FROM entry_rows)
FROM chains WHERE space = ? AND author = ?
"""


class ChainRow(NamedTuple):
    space: str
    author: bytes
    fleet: bytes
    grant_id: bytes


class EntryRow(NamedTuple):
    """A row of `entry_rows`, without its number. Any value may be damaged."""

    hash: bytes
    chain: int
    position: int
    valid: int
    format: int
    grant_id: bytes | None
    parent: int | bytes | None
    time: int
    delay: int | None
    spare: bytes | None
    signature: bytes
    commitments: bytes

    def header(self, chain: ChainRow, parent: object) -> bytes:
        return encode_header(
            *(self.format, chain.fleet, chain.space, chain.author, self.grant_id or chain.grant_id),
            *(self.position, parent, self.time, self.commitments),
        )

    def spare_chain(self) -> ChainRow | None:
        try:
            found: Any = msgpack.unpackb(self.spare)
        except (ValueError, TypeError, msgpack.UnpackException):
            return None
        match found:
            case [str(), bytes(), bytes(), bytes()]:
                return ChainRow(*found)
        return None


def create_views(db: Database, prefix: str = "") -> None:
    """`entries_by_arrival` is `entries`, for a query that must go by `n` and not by chain."""
    db.rows(_VIEW.format(prefix, "entries", "LEFT"))
    if not prefix:
        db.rows(_VIEW.format(prefix, "entries_by_arrival", "CROSS"))
        db.rows(_TRIGGER)


def drop_views(db: Database) -> None:
    db.rows("DROP VIEW entries; DROP VIEW entries_by_arrival; DROP TRIGGER entry_deleted")


def insert(
    db: Database, run: Sequence[Entry], valid: Sequence[bool], now: int | None
) -> tuple[int, int]:
    """Store entries, each the parent of the next. Returns their chain's number and the first's."""
    first = run[0].header
    wanted = (first.parent, first.space, first.author)
    if not (place := db.row(_PLACE, *wanted)):
        chain_row = ChainRow(first.space, first.author, first.fleet, first.grant)
        db.rows("INSERT INTO chains VALUES (NULL, ?, ?, ?, ?)", *chain_row)
        place = db.row(_PLACE, *wanted)
    chain, usual_grant, parent, start = place
    parents = [parent, *range(start, start + len(run) - 1)]
    rows = [
        row_of(entry, valid[at], now, chain, usual_grant, parents[at], start + at)
        for at, entry in enumerate(run)
    ]
    db.sql.executemany(INSERT, rows)
    return chain, start


def row_of(
    entry: Entry, valid: bool, now: int | None, chain: int, usual: bytes, parent: int | None, n: int
) -> tuple[Any, ...]:
    """`usual` is the chain's grant, and `parent` the parent's number, if it is held."""
    level, fleet, space, author, grant, position, parent_hash, time, _ = entry.header
    spare = None
    if position % _SPARE_EVERY == 0 or parent is None:
        spare = msgpack.packb(ChainRow(space, author, fleet, usual))
    return (
        n,
        entry.hash,
        chain,
        position,
        valid,
        level,
        None if grant == usual else grant,
        parent_hash if spare else parent,  # A spare is checked by its own row alone.
        time,
        None if now is None else now - time,
        spare,
        entry.signature,
        b"".join(entry.commitments),
    )


def mend_chains(db: Database, prefix: str) -> None:
    """Write each row of `chains` again from a spare copy that gives its entry's hash."""
    query = f"SELECT * FROM {prefix}entry_rows WHERE spare NOT NULL AND grant_id IS NULL"
    for _, *values in db.rows(query):
        row = EntryRow(*values)
        chain = row.spare_chain()
        if chain and hash_header(row.header(chain, row.parent)) == row.hash:
            db.rows(f"REPLACE INTO {prefix}chains VALUES (?, ?, ?, ?, ?)", row.chain, *chain)


def copy_arrivals(db: Database, prefix: str) -> None:
    """From the tables that a rebuild has set aside."""
    db.rows(
        f"UPDATE entry_rows SET delay = old.delay FROM {prefix}entry_rows AS old"
        " WHERE old.hash = entry_rows.hash"
    )
