"""What this replica knows of its relays. It is stored, so every process sees the same."""

from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.records import Refusal
from crdt_memory._store.replica import Replica
from crdt_memory_sync.log import Problem

from .records import Drift

HEARTBEAT_SECONDS = 15

_SCHEMA = """
CREATE TABLE IF NOT EXISTS local_relays (
    label TEXT PRIMARY KEY,  -- Its URL, without credentials.
    connected INTEGER NOT NULL DEFAULT 0,
    heard INTEGER,
    reason TEXT,
    detail TEXT,
    asked INTEGER NOT NULL DEFAULT 0,  -- Counts the calls of `flush(relay=True)`.
    answered INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS local_relay_states (label TEXT PRIMARY KEY, state BLOB NOT NULL);
"""
_ADD = "INSERT OR IGNORE INTO local_relays (label) VALUES (?)"
_RELAYS_MAX = 4
_STALE_MICROSECONDS = 3 * HEARTBEAT_SECONDS * 10**6  # A killed process records no goodbye.


def begin(replica: Replica, label: str) -> bytes | None:
    """Note that a relay is in use, and return what its protocol saved last time."""
    db = replica.db
    with db.write():
        db.rows(_SCHEMA)
        # One that has only ever failed was probably mistyped. If it starts to work, it comes back.
        db.rows("DELETE FROM local_relays WHERE heard IS NULL AND reason NOT NULL")
        db.rows(
            "DELETE FROM local_relays WHERE label IN (SELECT label FROM local_relays"
            " WHERE label != ? ORDER BY heard DESC LIMIT -1 OFFSET ?)",
            *(label, _RELAYS_MAX - 1),
        )
        db.rows(
            "DELETE FROM local_relay_states WHERE label NOT IN (SELECT label FROM local_relays)"
        )
        db.rows(_ADD, label)
        row = db.row("SELECT state FROM local_relay_states WHERE label = ?", label)
    return row[0] if row else None


def save(replica: Replica, label: str, state: bytes) -> None:
    with replica.db.write():
        replica.db.rows("INSERT OR REPLACE INTO local_relay_states VALUES (?, ?)", label, state)


def heard(replica: Replica, label: str, answered: int, problem: Problem | None) -> None:
    with replica.db.write():
        replica.db.rows(_ADD, label)
        replica.db.rows(
            "UPDATE local_relays SET connected = 1, heard = ?, reason = ?, detail = ?,"
            " answered = max(answered, ?) WHERE label = ?",
            *(replica.world.now(), *(problem or (None, None)), answered, label),
        )


def ended(replica: Replica, label: str, problem: Problem | None) -> None:
    with replica.db.write():
        replica.db.rows(
            "UPDATE local_relays SET connected = 0, reason = ?, detail = ? WHERE label = ?",
            *(*(problem or (None, None)), label),
        )


def ask(replica: Replica) -> dict[str, int]:
    """Ask whoever serves each relay for a full pass. Returns a ticket for each."""
    with replica.db.write():
        query = "UPDATE local_relays SET asked = asked + 1 RETURNING label, asked"
        return dict(replica.db.rows(query)) if in_use(replica) else {}


def tickets(replica: Replica, label: str) -> tuple[int, int]:
    """The last that was handed out, and the last that was answered."""
    with replica.db.read():
        row = replica.db.row("SELECT asked, answered FROM local_relays WHERE label = ?", label)
    return row or (0, 0)


def in_use(replica: Replica) -> bool:
    """Whether this replica has ever been given a relay."""
    with replica.db.read():
        return replica.db.has_table("local_relays")


def drift(replica: Replica) -> list[Drift]:
    query = "SELECT label, connected, heard, reason, detail FROM local_relays ORDER BY label"
    with replica.db.read():
        rows = replica.db.rows(query) if in_use(replica) else []
    return [
        Drift(
            name=label,
            key=None,
            address=None,
            connected=bool(connected) and replica.world.now() - when < _STALE_MICROSECONDS,
            ahead=None,
            behind=None,
            last_heard=None if when is None else to_datetime(when),
            error=Refusal(reason, detail) if reason else None,
            refused=0,
        )
        for label, connected, when, reason, detail in rows
    ]


def fresher_than(replica: Replica, peer: bytes, silence: float) -> bool:
    """Whether gossip has later word of a peer than a report that is this many seconds old."""
    db, since = replica.db, replica.world.now() - round((silence - 1) * 1e6)
    query = "SELECT 1 FROM local_peers WHERE peer = ? AND heard > ? AND address NOT NULL"
    with db.read():
        return bool(db.has_table("local_peers") and db.row(query, peer, since))
