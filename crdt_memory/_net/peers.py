"""What this replica knows of its peers. It is stored, so every process sees the same."""

import threading
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from crdt_memory._errors import Invalid
from crdt_memory._fleet import releases
from crdt_memory._store import arrivals
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.database import Database
from crdt_memory._store.queries import replication
from crdt_memory._store.records import Refusal
from crdt_memory._store.replica import Replica
from crdt_memory_sync.addresses import is_address
from crdt_memory_sync.log import PeerStatus
from crdt_memory_sync.messages import Contact
from crdt_memory_sync.peer_status import HEARTBEAT_SECONDS

from . import clocks
from .records import Drift

_SCHEMA = """
CREATE TABLE IF NOT EXISTS local_peers (
    peer PRIMARY KEY,  -- A key, or as text an address at which no member has answered.
    address TEXT,
    connected INTEGER,  -- When a link was last seen to be open, or 0.
    heard INTEGER,
    ahead INTEGER,
    behind INTEGER,
    as_of INTEGER,  -- The number of the last entry that `behind` takes into account.
    reason TEXT,
    detail TEXT,
    refused INTEGER NOT NULL DEFAULT 0
);
"""
_COLUMNS = "peer, address, connected, heard, ahead, behind, as_of, reason, detail, refused"
_NEVER_MET = (*[None] * 8, 0)  # The rest of the row of a member that is listed for its clock.
_UNANSWERED_MAX = 64
_STALE_MICROSECONDS = 2 * HEARTBEAT_SECONDS * 10**6  # A killed process records no goodbye.


def record(replica: Replica, statuses: Sequence[PeerStatus], as_of: int) -> None:
    db, now = replica.db, replica.world.now()
    with db.write():
        if not db.has_table("local_peers"):
            db.rows(_SCHEMA)
        for status in statuses:
            address = status.address if is_address(status.address or "") else None
            if status.silence is None:
                _record_failure(db, status, address)
            else:
                _record_link(db, status, address, now, as_of)
            if status.key and status.outdated:
                releases.saw_0_1(replica, status.key)
            if status.key and status.clock_skew is not None:
                clocks.record(replica, status.key, status.clock_skew, as_of)


class _Counted(NamedTuple):
    start: tuple[int, int]  # The generation, and the number of the last entry left out.
    end: int
    counts: Counter[str]  # Never changed, since other threads read it.


class _EntryCounts:
    """How many entries each peer has not been compared on. Polling reads each entry once."""

    def __init__(self, replica: Replica) -> None:
        self._db = replica.db
        self._lock = threading.Lock()
        self._counted: dict[bytes, _Counted] = {}

    def since(self, peer: bytes, as_of: int) -> Counter[str]:
        """By space, leaving out the peer's own. Call inside a transaction."""
        end = replication.log_end(self._db)
        start, after, counts = (end.generation, as_of), as_of, Counter[str]()
        with self._lock:
            cached = self._counted.get(peer)
        # Another thread may have counted further, in a later snapshot than this one.
        if cached and cached.start == start and cached.end <= end.entry:
            after, counts = max(as_of, cached.end), cached.counts.copy()
        counts.update(replication.count_by_space(self._db, after, without_author=peer))
        with self._lock:
            self._counted[peer] = _Counted(start, end.entry, counts)
        return counts


def drift(replica: Replica) -> list[Drift]:
    db, now = replica.db, replica.world.now()
    found = []
    with db.read():
        control, skews = replica.control(), clocks.skews(replica)
        rows = db.rows(f"SELECT {_COLUMNS} FROM local_peers") if db.has_table("local_peers") else []
        rows += [(key, *_NEVER_MET) for key in skews.keys() - {row[0] for row in rows}]
        for row in rows:
            peer, address, connected, heard, ahead, behind, as_of, reason, detail, refused = row
            key = peer if isinstance(peer, bytes) else None
            if key in control.names and (key not in control.members or control.is_offline(key)):
                continue  # Revoked or offline, so it would lag for good.
            if key is not None and behind is not None:
                newer = replica.service(_EntryCounts).since(key, as_of).items()
                behind += sum(count for space, count in newer if control.reads(key, space))
            found.append(
                Drift(
                    name=control.names.get(key, key.hex()[:8]) if key else peer,
                    key=key.hex() if key else None,
                    address=address,
                    connected=bool(connected) and now - connected < _STALE_MICROSECONDS,
                    ahead=ahead,
                    behind=behind,
                    last_heard=None if heard is None else to_datetime(heard),
                    error=Refusal(reason, detail) if reason else None,
                    refused=refused,
                    clock_skew=skews.get(peer),
                )
            )
    return sorted(found, key=lambda one: (one.name, one.key or ""))


def forget_unanswered(replica: Replica) -> None:
    """Drop the addresses at which no member has answered. Any that is still called comes back."""
    db, rows = replica.db, "FROM local_peers WHERE typeof(peer) = 'text'"
    with db.read():
        found = db.has_table("local_peers") and db.row(f"SELECT 1 {rows}")
    if found:
        with db.write():
            db.rows(f"DELETE {rows}")


def contacts(replica: Replica) -> list[Contact]:
    """Where members listened when they were last heard."""
    query = "SELECT peer, address FROM local_peers WHERE heard AND address NOT NULL ORDER BY heard"
    with replica.db.read():
        rows = replica.db.rows(query + " DESC, peer") if replica.db.has_table("local_peers") else []
    return [Contact(*row) for row in rows]


def check_caught_up(replica: Replica) -> None:
    """A departure voids the agent's writes that it does not hold, and a backup lacks the latest."""
    db = replica.db
    with db.read():
        spells = arrivals.unknown_spells(db)
        heard = db.has_table("local_peers") and db.row("SELECT max(heard) FROM local_peers")[0]
    if heard and any(s.cause == arrivals.RESTORED and heard <= (s.since or 0) for s in spells):
        raise Invalid(
            "This replica is a backup that has not synced since it was made, so ending its key "
            "would void what the agent wrote later.\nhint: `sync` with a peer first."
        )


def _record_failure(db: Database, status: PeerStatus, address: str | None) -> None:
    peer: bytes | str | None = status.key
    if peer is None and address is not None:
        row = db.row("SELECT peer FROM local_peers WHERE address = ? ORDER BY heard DESC", address)
        peer = row[0] if row else address
    if peer is None or status.problem is None:
        return
    db.rows(
        "INSERT INTO local_peers (peer, address, reason, detail) VALUES (?1, ?2, ?3, ?4)"
        " ON CONFLICT DO UPDATE SET reason = ?3, detail = ?4",
        *(peer, address, *status.problem),
    )
    db.rows(
        "DELETE FROM local_peers WHERE rowid IN (SELECT rowid FROM local_peers"
        " WHERE typeof(peer) = 'text' ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
        _UNANSWERED_MAX,
    )


def _record_link(db: Database, it: PeerStatus, address: str | None, now: int, as_of: int) -> None:
    heard = now - round((it.silence or 0) * 1e6)
    db.rows("DELETE FROM local_peers WHERE peer = ?", address)
    db.rows(
        f"INSERT INTO local_peers ({_COLUMNS}) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)"
        " ON CONFLICT DO UPDATE"
        " SET address = ifnull(?2, address), connected = ifnull(?3, connected),"
        " heard = ?4, ahead = ifnull(?5, ahead), behind = ifnull(?6, behind),"
        " as_of = iif(?6 IS NULL, as_of, ?7), reason = ?8, detail = ?9, refused = refused + ?10",
        *(it.key, address, it.connected and now, heard, it.ahead, it.behind, as_of),
        *(*(it.problem or (None, None)), it.refused),
    )
