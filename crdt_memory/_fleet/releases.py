"""Which release of crdt-memory each member has been seen to run.

Each agent signs a statement of its release, and agents pass these on as they sync. They stay out
of the log: a reader cannot write there, and upgrading must not change a digest. A statement never
goes stale, because an earlier release cannot open a store that a later one has migrated.
"""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from crdt_memory._store.queries.levels import latest_headers
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import keys
from crdt_memory_integrity.entry import FORMAT

Statement = tuple[bytes, int, str, bytes]
"""A key, the highest level that its release can work at, that release's version, a signature."""

_LABEL = b"crdt-memory/release"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS local_releases (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    key BLOB NOT NULL UNIQUE,
    level INTEGER NOT NULL,
    version TEXT NOT NULL,
    signature BLOB  -- None for 0.1, which states nothing.
)
"""


class Seen(NamedTuple):
    level: int
    version: str

    def rank(self) -> tuple[int, list[int]]:
        return self.level, [int(number) for number in re.findall(r"\d+", self.version)[:3]]


OWN = Seen(FORMAT, "0.2")
"""This release. Its patch number is left out, since it changes nothing that peers rely on."""


def own_statement(replica: Replica) -> Statement:
    return (replica.key.public, *OWN, replica.key.sign(_LABEL, _signed(replica, OWN)))


def learn(replica: Replica, statements: Iterable[Statement]) -> None:
    """Keep those that are signed by a member, and tell of a later release than was known."""
    db = replica.db
    with db.read():
        members = replica.control().members
        news = [
            (key, level, version, signature)
            for key, level, version, signature in statements
            if key in members
            and key != replica.key.public
            and _is_news(replica, key, Seen(level, version))
            and keys.verify(key, _LABEL, _signed(replica, Seen(level, version)), signature)
        ]
    if news:
        with db.write():
            db.rows(_SCHEMA)
            for row in news:
                if _is_news(replica, row[0], Seen(row[1], row[2])):
                    db.rows("INSERT OR REPLACE INTO local_releases VALUES (NULL, ?, ?, ?, ?)", *row)


def saw_0_1(replica: Replica, key: bytes) -> None:
    """Call it in a write."""
    replica.db.rows(_SCHEMA)
    replica.db.rows("INSERT OR IGNORE INTO local_releases VALUES (NULL, ?, 1, '0.1', NULL)", key)


def statements_since(
    replica: Replica, after: int | None, count: int
) -> tuple[list[Statement], int]:
    """Other members' statements learnt after a cursor, and the next cursor. None is the present."""
    db = replica.db
    with db.read():
        if not db.has_table("local_releases"):
            return [], 0
        (last,) = db.row("SELECT ifnull(max(n), 0) FROM local_releases")
        rows = db.rows(
            "SELECT n, key, level, version, signature FROM local_releases"
            " WHERE n > ? AND signature NOT NULL ORDER BY n",
            last if after is None else after,
        )
        rows = [row for row in rows if row[1] in replica.control().members][:count]
        return [row[1:] for row in rows], rows[-1][0] if len(rows) == count else last


def seen(replica: Replica, wanted: Collection[bytes]) -> dict[bytes, Seen]:
    """Of those keys for which there is evidence. Call it in a transaction."""
    found = {key: stored for key in wanted if (stored := _stored(replica, key))}
    found[replica.key.public] = OWN
    unsure = [key for key in wanted if key not in found or found[key].level < 2]
    for key, (_, header) in latest_headers(replica.db, unsure).items():
        if header.format >= 2:
            found[key] = Seen(header.format, "0.2+")
    return found


def _signed(replica: Replica, release: Seen) -> bytes:
    return replica.fleet + f"{release.level} {release.version}".encode()


def _stored(replica: Replica, key: bytes) -> Seen | None:
    query = "SELECT level, version FROM local_releases WHERE key = ?"
    row = replica.db.has_table("local_releases") and replica.db.row(query, key)
    return Seen(*row) if row else None


def _is_news(replica: Replica, key: bytes, release: Seen) -> bool:
    known = _stored(replica, key)
    return known is None or release.rank() > known.rank()
