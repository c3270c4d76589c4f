"""Issuing and redeeming invites. Only a hash of each secret is stored."""

from hashlib import sha256

import msgpack

from crdt_memory._errors import Denied, Invalid, LimitExceeded
from crdt_memory._fleet import membership
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.limits import TIME_MAX
from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.ops import Body
from crdt_memory_sync.invite import SECRET_BYTES, Invite, encode_invite
from crdt_memory_sync.log import Problem

from .served_addresses import served_at

_SCHEMA = """
CREATE TABLE IF NOT EXISTS local_invites (
    id BLOB PRIMARY KEY,
    name TEXT,  -- Or the joiner chooses.
    terms BLOB NOT NULL,
    uses INTEGER NOT NULL,  -- Those that are left.
    expires INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS local_invited (invite BLOB, key BLOB, PRIMARY KEY (invite, key));
"""


def issue(
    replica: Replica, name: str | None, terms: Body, uses: int, ttl: int, address: str | None
) -> str:
    """`ttl` is microseconds."""
    secret, db = replica.world.random(SECRET_BYTES), replica.db
    with db.write():
        replica.grant_for(CONTROL)
        # Terms that no grant could carry fail now, and not in the joiner's hands.
        replica.draft(CONTROL, {"kind": "grant", "key": replica.key.public, "name": "-", **terms})
        address = address or served_at(replica)
        db.rows(_SCHEMA)
        expires = min(replica.world.now() + ttl, TIME_MAX)
        row = (_id(secret), name, msgpack.packb(terms), uses, expires)
        db.rows("INSERT INTO local_invites VALUES (?, ?, ?, ?, ?)", *row)
    return encode_invite(Invite(replica.fleet, replica.key.public, secret, address))


def redeem(replica: Replica, secret: bytes, key: bytes, name: str) -> Problem | None:
    """The grant and the spent use commit together. A key that is a member spends nothing."""
    with replica.db.read():  # A wrong guess must not cost the write lock.
        known = replica.db.tables("local_invites") and replica.db.row(
            "SELECT 1 FROM local_invites WHERE id = ?", _id(secret)
        )
    if not known:
        return Problem("unknown-invite", "this agent did not issue the invite")
    try:
        with replica.db.write():
            return _redeem(replica, _id(secret), key, name)
    except Denied:
        return Problem("void-invite", "the invite's issuer is no longer an admin")
    except (Invalid, LimitExceeded) as error:
        return Problem("malformed", str(error).partition("\n")[0])


def _redeem(replica: Replica, invite: bytes, key: bytes, chosen: str) -> Problem | None:
    db = replica.db
    query = "SELECT name, terms, uses, expires FROM local_invites WHERE id = ?"
    name, terms, uses, expires = db.row(query, invite)
    if key in replica.control().members:
        return None
    if db.row("SELECT 1 FROM local_invited WHERE invite = ? AND key = ?", invite, key):
        return Problem("revoked", "this agent joined by the invite, and has been revoked since")
    if replica.world.now() >= expires:
        when = to_datetime(expires).isoformat(timespec="seconds")
        return Problem("expired-invite", f"the invite expired at {when}")
    if uses < 1:
        return Problem("spent-invite", "the invite is spent: it has no uses left")
    membership.admit(replica, key, name or chosen, msgpack.unpackb(terms))
    db.rows("UPDATE local_invites SET uses = uses - 1 WHERE id = ?", invite)
    db.rows("INSERT INTO local_invited VALUES (?, ?)", invite, key)
    return None


def _id(secret: bytes) -> bytes:
    return sha256(b"crdt-memory/invite-id\0" + secret).digest()
