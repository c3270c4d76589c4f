"""The least that a signed, indexed store must do: hash, sign or verify, insert, index.

It has no validation, no authority, no replacement and no result to return.
"""

import os
import time
from hashlib import sha256

import apsw
import msgpack
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

SCHEMA = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 4000;  -- As a replica sets them.
CREATE TABLE entries (n INTEGER PRIMARY KEY, hash BLOB, header BLOB, signature BLOB);
CREATE TABLE ops (
    n INTEGER PRIMARY KEY, id BLOB UNIQUE, entry INTEGER, subject TEXT, predicate TEXT, payload BLOB
);
CREATE INDEX by_slot ON ops (subject, predicate);
CREATE INDEX by_entry ON ops (entry);
CREATE VIRTUAL TABLE words USING fts5(text, tokenize = 'porter unicode61');
"""


class Floor:
    def __init__(self, path):
        self.db = apsw.Connection(str(path))
        self.db.execute(SCHEMA).fetchall()
        self.key = Ed25519PrivateKey.generate()
        self.parent, self.count = b"", 0

    def write(self, facts):
        """Store (subject, predicate, value) facts as one entry, and return it as bytes."""
        payloads = [os.urandom(16) + msgpack.packb(fact) for fact in facts]
        ids = [sha256(payload).digest() for payload in payloads]
        header = msgpack.packb([self.parent, time.time_ns(), sha256(b"".join(ids)).digest()])
        signature = self.key.sign(header)
        with self.db:
            self._store(header, signature, ids, payloads, facts)
        return msgpack.packb([header, signature, payloads])

    def receive(self, raws, author):
        with self.db:
            for raw in raws:
                self._verify(raw, author)

    def _verify(self, raw, author):
        header, signature, payloads = msgpack.unpackb(raw)
        author.verify(signature, header)
        ids = [sha256(payload).digest() for payload in payloads]
        if sha256(b"".join(ids)).digest() != msgpack.unpackb(header)[2]:
            raise ValueError("the ops are not those that were signed")
        facts = [msgpack.unpackb(payload[16:]) for payload in payloads]
        self._store(header, signature, ids, payloads, facts)

    def _store(self, header, signature, ids, payloads, facts):
        db, self.parent = self.db, sha256(header).digest()
        db.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?)", (self.parent, header, signature))
        entry, first = db.last_insert_rowid(), self.count + 1
        rows = enumerate(zip(ids, facts, payloads, strict=True), first)
        db.executemany(
            "INSERT INTO ops VALUES (?, ?, ?, ?, ?, ?)",
            [(n, op_id, entry, fact[0], fact[1], payload) for n, (op_id, fact, payload) in rows],
        )
        db.executemany(
            "INSERT INTO words (rowid, text) VALUES (?, ?)",
            [(n, " ".join(fact)) for n, fact in enumerate(facts, first)],
        )
        self.count += len(facts)
