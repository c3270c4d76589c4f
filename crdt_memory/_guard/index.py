"""What the guard has worked out about each op, kept so that no read works it out again.

Every row is a function of valid ops alone. Rows with an `op` column vanish when that op is erased,
and a rebuild drops them all. A read first handles the ops that arrived or changed since the last.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256

import msgpack

from crdt_memory._beliefs.exposure import LESSON_MARK
from crdt_memory._beliefs.wording import statement
from crdt_memory._model.op import Op, Status, name_hash, voice_of
from crdt_memory._store.database import Database
from crdt_memory._store.feed import Cursor
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import detectors
from crdt_memory_integrity.detectors.text import atoms

from .blanking import blank
from .matching import terms

WATCHED_KINDS = ("claim", "note", "experience", "text")  # The last is what a board's edit inserts.

# Other writers get a turn after this many ops, or this many bytes of them.
_OPS_A_TRANSACTION = 500
_BYTES_A_TRANSACTION = 128 * 1024

_SCHEMA = """
CREATE TABLE derived_guard (ops INTEGER NOT NULL, changes INTEGER NOT NULL);  -- The feed's cursor.
INSERT INTO derived_guard VALUES (0, 0);

-- An experience's template and terms, and the lessons that any write's user had been shown.
CREATE TABLE derived_lessons (op INTEGER PRIMARY KEY, lesson BLOB, content BLOB, shown BLOB);
CREATE INDEX derived_lessons_by_id ON derived_lessons (lesson);

CREATE TABLE derived_signals (
    writer BLOB, grp BLOB, time INTEGER, id BLOB, op INTEGER, kind TEXT, note BLOB,
    PRIMARY KEY (writer, grp, time, id)
) WITHOUT ROWID;
CREATE INDEX derived_signals_by_op ON derived_signals (op);

-- Outlives an erasure until the next read, to say whose groups must be judged again.
CREATE TABLE derived_writers (n INTEGER PRIMARY KEY, writer BLOB NOT NULL);

CREATE TABLE derived_findings (
    writer BLOB, grp BLOB, op INTEGER, kind TEXT, PRIMARY KEY (writer, grp, op)
) WITHOUT ROWID;
CREATE INDEX derived_findings_by_op ON derived_findings (op);
"""
_WATCHED = f"status = {Status.VALID:d} AND kind IN {WATCHED_KINDS!r}"


@contextmanager
def current(replica: Replica) -> Iterator[None]:
    """A transaction in which the guard's tables are level with the log. It signs nothing."""
    db = replica.db
    with db.read():
        if _position(db) == replica.log.cursor()[1:]:
            yield
            return
    while True:
        with db.write():
            if _advance(replica):
                yield
                return


def writer_of(fleet: bytes, op: Op) -> bytes:
    """Whose history an op is part of: its user's, else its origin's, else its author's.

    Each space has its own, because replicas hold different spaces and must still agree.
    """
    who = op.scope or voice_of(fleet, op)
    return sha256(name_hash(fleet, op.space) + who).digest()[:16]


def _position(db: Database) -> tuple[int, int] | None:
    if not db.row("SELECT 1 FROM sqlite_schema WHERE name = 'derived_guard'"):
        return None
    position: tuple[int, int] = db.row("SELECT ops, changes FROM derived_guard")
    return position


def _advance(replica: Replica) -> bool:
    """Take one step along the feed, and say whether that was the last."""
    db, log = replica.db, replica.log
    end, position = log.cursor(), _position(db)
    if position is None:
        db.rows(_SCHEMA)
    start = Cursor(end.generation, *(position or (0, 0)))
    stop = _end_of_step(db, start.op, min(end.op, start.op + _OPS_A_TRANSACTION))
    groups: set[tuple[bytes, bytes, str]] = set()
    unsettled: set[bytes] = set()
    changed = log.changed(start, end)
    for n in changed:
        unsettled.update(_remove(db, n))
    ops = [op for n in changed for op in log.ops(f"n = ? AND {_WATCHED}", n)]
    for op in ops + log.ops(f"n > ? AND n <= ? AND {_WATCHED}", start.op, stop):
        _add_lesson(replica, op)
        groups.update(_add_signals(replica, op))
    for writer in unsettled:
        db.rows("DELETE FROM derived_findings WHERE writer = ?", writer)
        query = "SELECT DISTINCT writer, grp, kind FROM derived_signals WHERE writer = ?"
        groups.update(db.rows(query, writer))
    for group in groups:
        _judge(db, *group)
    db.rows("UPDATE derived_guard SET ops = ?, changes = ?", stop, end.change)
    atoms.cache_clear()  # It must not keep a text that is erased later.
    return stop == end.op


def _end_of_step(db: Database, after: int, latest: int) -> int:
    room = _BYTES_A_TRANSACTION
    query = f"SELECT n, length(payload) FROM ops WHERE n > ? AND n <= ? AND {_WATCHED} ORDER BY n"
    for n, size in db.rows(query, after, latest):
        if (room := room - size) <= 0:
            return int(n)
    return latest


def _remove(db: Database, n: int) -> list[bytes]:
    db.rows("DELETE FROM derived_lessons WHERE op = ?", n)
    db.rows("DELETE FROM derived_signals WHERE op = ?", n)
    gone = db.rows("DELETE FROM derived_writers WHERE n = ? RETURNING writer", n)
    return [writer for (writer,) in gone]


def _add_lesson(replica: Replica, op: Op) -> None:
    body, lesson, content = op.body, None, None
    if op.kind == "experience":
        template, copied = blank(body["request"], body["response"])
        tenant = name_hash(replica.fleet, body["tenant"]) if "tenant" in body else b""
        asked = sorted(terms(body["request"], without=copied))
        parts = (template.fixed, template.slots, template.blanks)
        lesson = template.key()
        content = msgpack.packb(
            (parts, asked, b"tenant" + tenant if tenant else b"", "failed" in body)
        )
    shown = [id for id in body.get("shown", ()) if op.scope and id.endswith(LESSON_MARK)]
    if lesson or shown:
        row = (op.n, lesson, content, msgpack.packb(shown))
        replica.db.rows("INSERT INTO derived_lessons VALUES (?, ?, ?, ?)", *row)


def _add_signals(replica: Replica, op: Op) -> list[tuple[bytes, bytes, str]]:
    body = op.body
    record = detectors.Record(
        id=op.id,
        seconds=op.time // 1_000_000,
        text=body["request"] if op.kind == "experience" else statement(op),
        response=body.get("response"),
    )
    signals = detectors.signals(record)
    if not signals:
        return []
    writer = writer_of(replica.fleet, op)
    replica.db.rows("INSERT INTO derived_writers VALUES (?, ?)", op.n, writer)
    replica.db.sql.executemany(
        "INSERT INTO derived_signals VALUES (?, ?, ?, ?, ?, ?, ?)",
        [
            (writer, group, op.time, op.id, op.n, kind, msgpack.packb(note))
            for (kind, group), note in signals.items()
        ],
    )
    return [(writer, group, kind) for kind, group in signals]


def _judge(db: Database, writer: bytes, group: bytes, kind: str) -> None:
    detector, place = detectors.DETECTORS[kind], "WHERE writer = ? AND grp = ?"
    query = f"SELECT id, op, note FROM derived_signals {place} ORDER BY time, id LIMIT ?"
    rows = db.rows(query, writer, group, detector.window)
    if len(rows) < detector.least:
        return
    numbers = {id: n for id, n, _ in rows}
    notes = [(id, msgpack.unpackb(note)) for id, _, note in rows]
    evidence = {numbers[id] for id in detectors.judge(kind, notes)}
    held = {n for (n,) in db.rows(f"SELECT op FROM derived_findings {place}", writer, group)}
    for n in held - evidence:
        db.rows(f"DELETE FROM derived_findings {place} AND op = ?", writer, group, n)
    for n in evidence - held:
        db.rows("INSERT INTO derived_findings VALUES (?, ?, ?, ?)", writer, group, n, kind)
