"""Which peers have said that they hold this agent's entries. Stored, so every process sees it.

Writing and reading both cost in proportion to the spaces that changed, however many there are.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from crdt_memory._store.database import Database
from crdt_memory._store.queries import replication
from crdt_memory._store.replica import Replica
from crdt_memory_sync.log import Confirmed, PeerStatus

_NOTE_CHANGE = (
    "INSERT OR REPLACE INTO local_confirmed_changes"
    " VALUES ((SELECT ifnull(max(n), 0) + 1 FROM local_confirmed_changes), {}.space)"
)
_SCHEMA = f"""
-- The peer holds all of this agent's entries in the space, up to this one in order of arrival.
CREATE TABLE IF NOT EXISTS local_confirmed (
    space TEXT, peer BLOB, hash BLOB NOT NULL, PRIMARY KEY (peer, space)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS local_confirmed_by_space ON local_confirmed (space);

-- Each space's last change. Triggers keep it, so it is true whichever release serves the store.
CREATE TABLE IF NOT EXISTS local_confirmed_changes (n INTEGER PRIMARY KEY, space TEXT UNIQUE);
CREATE TRIGGER IF NOT EXISTS local_confirmed_inserted AFTER INSERT ON local_confirmed
BEGIN {_NOTE_CHANGE.format("new")}; END;
CREATE TRIGGER IF NOT EXISTS local_confirmed_deleted AFTER DELETE ON local_confirmed
BEGIN {_NOTE_CHANGE.format("old")}; END;
"""


def last_change(db: Database) -> int | None:
    """None if changes are not being tracked yet. Call inside a transaction."""
    if not db.has_table("local_confirmed_changes"):
        return None
    number: int = db.row("SELECT ifnull(max(n), 0) FROM local_confirmed_changes")[0]
    return number


def spaces_changed(db: Database, after: int) -> list[str]:
    query = "SELECT space FROM local_confirmed_changes WHERE n > ?"
    return [space for (space,) in db.rows(query, after)]


def readers(replica: Replica, space: str) -> list[bytes]:
    """The other members that may read the space."""
    control, me = replica.control(), replica.key.public
    others = (key for key in control.members if key != me and not control.is_offline(key))
    return sorted(key for key in others if control.reads(key, space))


def holders(replica: Replica, space: str, entry_hash: bytes) -> list[bytes]:
    """The other members that have said that they hold this entry of this agent's."""
    with replica.db.read():
        entry = replication.entry(replica.db, entry_hash)
        return holders_of_number(replica, space, entry.number) if entry else []


def holders_of_number(replica: Replica, space: str, number: int) -> list[bytes]:
    """Like `holders`. Call inside a transaction."""
    db, query = replica.db, "SELECT peer, hash FROM local_confirmed WHERE space = ?"
    confirmed = dict(db.rows(query, space)) if db.has_table("local_confirmed") else {}
    members = readers(replica, space)
    stored = replication.entries(db, [confirmed[key] for key in members if key in confirmed])
    enough = {one.hash for one in stored if one.number >= number}
    return [key for key in members if confirmed.get(key) in enough]


class ConfirmationWriter:
    """Writes only the spaces that changed, as long as the rows are still the ones that it left.

    Another link to the same peer, a relay or another process may have replaced them.
    """

    def __init__(self, replica: Replica) -> None:
        self._db = replica.db
        self._replica = replica
        self._last_change: int | None = None
        self._stored: dict[bytes, Confirmed] = {}  # By peer: what its rows were written from.

    @contextmanager
    def writing(self, statuses: Sequence[PeerStatus]) -> Iterator[None]:
        """A write transaction. It must be the outermost: what is remembered cannot roll back."""
        db = self._db
        stored, self._stored = self._stored, {}
        with db.write():
            if (found := last_change(db)) is None:
                db.rows(_SCHEMA)
            if found != self._last_change:
                stored.clear()
            for status in statuses:
                if status.key is not None and status.silence is not None:
                    holds, compared = status.holds or Confirmed(), status.behind is not None
                    incremental = stored.pop(status.key, None) is holds
                    self._write_peer(status.key, holds, incremental=incremental, compared=compared)
                    if compared:
                        stored[status.key] = holds
            self._last_change = last_change(db)
            yield
        self._stored = stored

    def _write_peer(
        self, peer: bytes, holds: Confirmed, *, incremental: bool, compared: bool
    ) -> None:
        db, query = self._db, "SELECT space, hash FROM local_confirmed WHERE peer = ?"
        spaces, holds.unstored = holds.unstored if incremental else set(holds.hashes), set()
        if incremental:
            old = dict(
                row for one in spaces for row in db.rows(f"{query} AND space = ?", peer, one)
            )
        else:
            old = dict(db.rows(query, peer))
        named = {(space, one) for space in spaces for one in holds.hashes[space]}
        own_keys = self._replica.control().keys_of(self._replica.key.public)
        new = {
            one.space: one.hash
            for one in replication.entries(db, [entry_hash for _, entry_hash in named])
            if one.author in own_keys and (one.space, one.hash) in named
        }
        if compared:  # A peer restored from a backup holds less than it once did.
            for space in old.keys() - new.keys():
                db.rows("DELETE FROM local_confirmed WHERE peer = ? AND space = ?", peer, space)
        for space, entry_hash in new.items() - old.items():
            row = (space, peer, entry_hash)
            db.rows("INSERT OR REPLACE INTO local_confirmed VALUES (?, ?, ?)", *row)
