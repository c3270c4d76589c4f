"""The tables of a replica.

The log is `entries` plus `ops.payload`. Every other column and table here is derived from those
by the fold. Other modules add tables of their own: one named `derived_*` is dropped by a rebuild,
one named `local_*` is kept, and either loses its rows with `op = n` when op `n` is erased.
"""

from enum import IntEnum

from . import entry_rows
from .database import Database

APPLICATION_ID = 0x43524D45
STORE_FORMAT = 2
# This table exists while the agent's own chains may be longer on a peer than they are here.
AWAITING_SOURCE = "local_awaiting_source"


class Link(IntEnum):
    """How an op refers to a target, which need not have arrived."""

    COVERS = 0  # In the `replaces` of an op with no start date.
    MARKS = 1  # Retracts, archives or restores it, or is an erasure that keeps it dead.
    ERASES = 2
    RESTS_ON = 3
    MENTIONS = 4  # The target is a subject's name hash: a relation's object, or a note's `about`.
    SUPERSEDES = 5  # Names it as replaced in any way but COVERS.
    CREDITS = 6  # The target is the scope of a user or a tenant behind the op, not its own.
    IN_THREAD = 7  # The target is a note's `thread_key`.


FOLD_TABLES = ("chains", "entry_rows", "heads", "ops", "repeats", "links")

FOLD_SCHEMA = """
-- These two are read through the view `entries`. See `entry_rows.py`.
CREATE TABLE chains (
    n INTEGER PRIMARY KEY,
    space TEXT NOT NULL,
    author BLOB NOT NULL,
    fleet BLOB NOT NULL,
    grant_id BLOB NOT NULL,  -- That of its first entry.
    UNIQUE (space, author)
);
CREATE TABLE entry_rows (
    n INTEGER PRIMARY KEY,  -- Order of arrival, so parents come first.
    hash BLOB NOT NULL UNIQUE,
    chain INTEGER NOT NULL,
    position INTEGER NOT NULL,
    valid INTEGER NOT NULL,
    format INTEGER NOT NULL,
    grant_id BLOB,  -- If it is not the chain's.
    parent,  -- Its number if it is held, or else its hash.
    time INTEGER NOT NULL,
    delay INTEGER,  -- From its time until it was stored here, if that is known. Not derived.
    spare BLOB,
    signature BLOB NOT NULL,
    commitments BLOB NOT NULL
);
CREATE INDEX entries_by_chain ON entry_rows (chain, position);

CREATE TABLE heads (
    space TEXT NOT NULL,
    author BLOB NOT NULL,
    hash BLOB NOT NULL,
    position INTEGER NOT NULL,
    mine INTEGER NOT NULL,  -- The branch that this replica continues, if its own chain forks.
    PRIMARY KEY (space, author, hash)
) WITHOUT ROWID;

CREATE TABLE ops (
    n INTEGER PRIMARY KEY,
    id BLOB NOT NULL UNIQUE,
    entry INTEGER NOT NULL,  -- The first to arrive; any others are in `repeats`.
    space TEXT NOT NULL,
    chain INTEGER NOT NULL,  -- Which names its author: see `columns.AUTHOR`.
    time INTEGER NOT NULL,
    status INTEGER NOT NULL,
    admin INTEGER NOT NULL,
    kind TEXT,
    scope BLOB NOT NULL,  -- See `_model/scopes.py`.
    topic INTEGER,  -- A tag of the subject, key or board.
    predicate TEXT,
    voice INTEGER,  -- A tag of the origin.
    value INTEGER,  -- A tag of the value.
    starts INTEGER,  -- Its date, if it is on its slot's timeline. A lease's expiry.
    cover INTEGER NOT NULL DEFAULT 0,
    marked INTEGER NOT NULL DEFAULT 0,
    payload BLOB
);
CREATE INDEX ops_by_slot ON ops (space, scope, topic, predicate, cover, starts, voice, value);
CREATE INDEX ops_by_date ON ops (space, scope, topic, predicate, voice, starts)
    WHERE starts NOT NULL;
CREATE INDEX ops_by_time ON ops (space, scope, time)
    -- With IN, SQLite would build a temporary table for each op that is written.
    WHERE (kind = 'claim' OR kind = 'note' OR kind = 'experience') AND cover != 2;
CREATE INDEX ops_missing ON ops (space) WHERE status = 4;
CREATE INDEX ops_unreadable ON ops (chain) WHERE status = 2;

CREATE TABLE repeats (op INTEGER, entry INTEGER, PRIMARY KEY (op, entry)) WITHOUT ROWID;

CREATE TABLE links (
    target BLOB, type INTEGER, source INTEGER, PRIMARY KEY (target, type, source)
) WITHOUT ROWID;

-- Entries that a checkpoint dropped before it turned void. See `bridged.py`.
CREATE TABLE derived_holes (id BLOB PRIMARY KEY, space TEXT NOT NULL) WITHOUT ROWID;

-- The control summary: every key ever granted, and the policy ops that none replaces.
CREATE TABLE derived_agents (
    key BLOB PRIMARY KEY, name TEXT NOT NULL, admin INTEGER NOT NULL, revoked INTEGER NOT NULL,
    predecessor BLOB  -- The keys that it was rotated from, joined.
) WITHOUT ROWID;
CREATE TABLE derived_level (level INTEGER NOT NULL);
CREATE TABLE derived_policy (
    topic TEXT, name BLOB, id BLOB, depth INTEGER, author BLOB, time INTEGER,
    PRIMARY KEY (topic, name, id)
) WITHOUT ROWID;
"""

REPLICA_SCHEMA = """
CREATE TABLE state (
    fleet BLOB NOT NULL,
    agent BLOB NOT NULL,
    generation INTEGER NOT NULL DEFAULT 0,  -- Counts rebuilds, which outdate every cache.
    control INTEGER NOT NULL DEFAULT 0,  -- The number of the last control entry.
    scrub INTEGER NOT NULL DEFAULT 0,  -- Erased bytes may still be in the write-ahead log.
    migrations INTEGER NOT NULL DEFAULT 0,  -- Those of the rebuilds that left the feed as it was.
    seal BLOB  -- Of cursors, once the key that it was derived from has been rotated.
);

-- Verified entries that wait for their parent or their grant.
CREATE TABLE pending (
    hash BLOB PRIMARY KEY,
    awaits BLOB NOT NULL,
    space TEXT NOT NULL,
    kept INTEGER NOT NULL,  -- Once part of the log, so it may be the only copy.
    raw BLOB NOT NULL
);
CREATE INDEX pending_by_need ON pending (awaits);

-- Ops whose status or body changed after they arrived, with their status and scope before.
CREATE TABLE changes (
    n INTEGER PRIMARY KEY, op INTEGER NOT NULL, was INTEGER NOT NULL, scope BLOB NOT NULL
);

-- Orders to erase a user that this agent has carried out on its own writes.
CREATE TABLE honoured (id BLOB PRIMARY KEY) WITHOUT ROWID;
"""

SHOWN_SCHEMA = """
-- What each reader was shown and no write has carried yet, for other processes.
CREATE TABLE local_shown (reader BLOB NOT NULL UNIQUE, ids BLOB NOT NULL);
"""

ARRIVALS_SCHEMA = """
-- See `arrivals.py`.
CREATE TABLE local_body_changes (
    id BLOB NOT NULL, time INTEGER NOT NULL, held INTEGER NOT NULL, named BLOB
);
CREATE TABLE local_unknown_spells (since INTEGER, until INTEGER, cause TEXT NOT NULL, space TEXT);
"""


def create_tables(db: Database, fleet: bytes, agent: bytes) -> None:
    db.rows(FOLD_SCHEMA + REPLICA_SCHEMA + SHOWN_SCHEMA + ARRIVALS_SCHEMA)
    entry_rows.create_views(db)
    db.rows(f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {STORE_FORMAT}")
    db.rows("INSERT INTO state (fleet, agent) VALUES (?, ?)", fleet, agent)
