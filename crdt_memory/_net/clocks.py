"""Whose clock is off. Nothing that replicas agree on reads a clock, but `ttl` and dates do.

A peer that is met says what time it is. For any other member the evidence is its latest entry,
which an honest clock dates no later than now and no earlier than the grant that it cites. An entry
that is merely old shows nothing.
"""

from crdt_memory._store.queries import levels
from crdt_memory._store.replica import Replica

TOLERANCE_SECONDS = 60
"""Well above any time for which a message can wait on an open link."""

_SCHEMA = """
CREATE TABLE IF NOT EXISTS local_clocks (
    peer BLOB PRIMARY KEY,
    skew REAL NOT NULL,  -- Seconds by which its clock was ahead of this one.
    as_of INTEGER NOT NULL  -- The number of the last entry held then.
) WITHOUT ROWID
"""


def record(replica: Replica, peer: bytes, skew: float, as_of: int) -> None:
    """Call it in a write."""
    replica.db.rows(_SCHEMA)
    replica.db.rows("INSERT OR REPLACE INTO local_clocks VALUES (?, ?, ?)", peer, skew, as_of)


def skews(replica: Replica) -> dict[bytes, float]:
    """Seconds ahead of this clock, of each member that is over the tolerance. Call it in a read."""
    db, control, now = replica.db, replica.control(), replica.world.now()
    others = control.members.keys() - {replica.key.public}
    rows = (
        db.rows("SELECT peer, skew, as_of FROM local_clocks")
        if db.has_table("local_clocks")
        else []
    )
    found = {peer: skew for peer, skew, _ in rows if peer in others}
    measured_at = {peer: as_of for peer, _, as_of in rows}
    for key, (n, header) in levels.latest_headers(db, others).items():
        if n <= measured_at.get(key, 0):
            continue
        issued_in = control.issued_in.get(header.grant)
        granted = levels.time_of_entry(db, issued_in) if issued_in else header.time
        # A grant from the future says more of its issuer's clock than of its holder's.
        earliest = granted if granted <= now else min(header.time, now)
        skew = (header.time - min(max(header.time, earliest), now)) / 1e6
        if abs(skew) > max(TOLERANCE_SECONDS, -found.get(key, 0) if skew < 0 else 0):
            found[key] = skew
    return {key: float(round(skew)) for key, skew in found.items() if abs(skew) > TOLERANCE_SECONDS}
