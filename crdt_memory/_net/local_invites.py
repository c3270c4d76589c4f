"""The invites of a level-1 fleet: rows that only their issuer holds, and can redeem."""

from hashlib import sha256
from typing import NamedTuple

import msgpack

from crdt_memory._store.database import Database
from crdt_memory_integrity.ops import Body

_SCHEMA = """
CREATE TABLE IF NOT EXISTS local_invites (
    id BLOB PRIMARY KEY,
    name TEXT,  -- Or the joiner chooses.
    terms BLOB NOT NULL,
    uses INTEGER NOT NULL,  -- Those that are left.
    expires INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS local_invited (invite BLOB, key BLOB, PRIMARY KEY (invite, key));
CREATE TABLE IF NOT EXISTS local_withdrawn (invite BLOB PRIMARY KEY);
"""


class LocalInvite(NamedTuple):
    body: Body  # As an `invite` op would say it.
    joined: set[bytes]
    withdrawn: bool


def hash_of(secret: bytes) -> bytes:
    return sha256(b"crdt-memory/invite-id\0" + secret).digest()


def add(db: Database, hash: bytes, name: str | None, terms: Body, uses: int, expires: int) -> None:
    db.rows(_SCHEMA)
    row = (hash, name, msgpack.packb(terms), uses, expires)
    db.rows("INSERT INTO local_invites VALUES (?, ?, ?, ?, ?)", *row)


def hashes(db: Database) -> list[bytes]:
    rows = db.rows("SELECT id FROM local_invites") if db.has_table("local_invites") else []
    return [hash for (hash,) in rows]


def find(db: Database, hash: bytes) -> LocalInvite | None:
    query = "SELECT name, terms, uses, expires FROM local_invites WHERE id = ?"
    if not (row := db.has_table("local_invites") and db.row(query, hash)):
        return None
    name, terms, left, expires = row
    joined = {key for (key,) in db.rows("SELECT key FROM local_invited WHERE invite = ?", hash)}
    withdrawn = db.has_table("local_withdrawn") and db.row(
        "SELECT 1 FROM local_withdrawn WHERE invite = ?", hash
    )
    body = {**msgpack.unpackb(terms), "hash": hash, "uses": left + len(joined), "expires": expires}
    return LocalInvite(body | ({"name": name} if name else {}), joined, bool(withdrawn))


def spend(db: Database, hash: bytes, key: bytes) -> None:
    db.rows("UPDATE local_invites SET uses = uses - 1 WHERE id = ?", hash)
    db.rows("INSERT INTO local_invited VALUES (?, ?)", hash, key)


def withdraw(db: Database, hash: bytes) -> None:
    """Its uses go too, so that it stays dead if 0.1 serves this store."""
    db.rows(_SCHEMA)
    db.rows("UPDATE local_invites SET uses = 0 WHERE id = ?", hash)
    db.rows("INSERT OR IGNORE INTO local_withdrawn VALUES (?)", hash)
