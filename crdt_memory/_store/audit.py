"""Folding the log again from its signed bytes: to check a replica, or to rebuild it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest

import apsw

from crdt_memory._errors import StorageError
from crdt_memory_integrity.authority import Authority
from crdt_memory_integrity.entry import Entry
from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.refusal import Refused

from . import text_index
from .database import Database
from .fold import Fold
from .intake import Intake
from .log import Log
from .records import Progress, Refusal, VerifyReport
from .replica import Replica, create_tables
from .schema import FOLD_SCHEMA, FOLD_TABLES

_DAMAGED = "damaged"
_OLD = "old_"

# All that the fold derives, in forms that do not depend on the order of arrival.
_DERIVED = {
    "entries": "SELECT hash, space, author, position, valid FROM entries ORDER BY hash",
    "heads": "SELECT space, author, hash, position FROM heads ORDER BY 1, 2, 3",
    "ops": "SELECT id, space, author, time, status, admin, kind, scope, topic, predicate, voice,"
    " value, cover, marked, payload FROM ops ORDER BY id",
    "links": "SELECT target, type, id FROM links LEFT JOIN ops ON n = source ORDER BY 1, 2, 3",
}


def verify(replica: Replica, progress: Progress | None = None) -> VerifyReport:
    """Check the file, every signature and chain, and that the tables are what the log gives."""
    db = replica.db
    scratch = Database("")  # SQLite keeps it in an unlinked temporary file.
    try:
        with db.read(), scratch.write():
            problems = [
                Refusal(_DAMAGED, f"SQLite reports: {line}")
                for (line,) in db.rows("PRAGMA integrity_check(20)")
                if line != "ok"
            ]
            create_tables(scratch, replica.fleet, replica.key.public)
            fold = Fold(scratch, Authority(replica.fleet), indexing=False)
            problems += _refold(replica, "", scratch, fold, progress)
            if not problems:
                problems += _differences(db, scratch)
            return _report(scratch, fold.authority, problems)
    finally:
        scratch.close()


def rebuild(replica: Replica, progress: Progress | None = None) -> VerifyReport:
    """Derive everything again. What is damaged is left out, for sync to fetch anew."""
    db = replica.db
    with db.write():
        mine = db.rows("SELECT hash FROM heads WHERE mine")
        _set_tables_aside(db)
        db.rows("UPDATE state SET generation = generation + 1, control = 0")
        replica.forget_authority()
        with replica.folding() as fold:
            problems = _refold(replica, _OLD, db, fold, progress)
        for (head,) in mine:
            db.rows("UPDATE heads SET mine = 1 WHERE hash = ?", head)
        renumbered = f"SELECT n, id FROM {_OLD}ops EXCEPT SELECT n, id FROM ops LIMIT 1"
        for table in db.tables_by_op("local_") if db.row(renumbered) else ():
            db.rows(f'DELETE FROM "{table}"')
        for table in FOLD_TABLES:
            db.rows(f"DROP TABLE {_OLD}{table}")
        db.rows("DELETE FROM changes")
        return _report(db, fold.authority, problems)


def _set_tables_aside(db: Database) -> None:
    named = "SELECT name FROM sqlite_schema WHERE type = 'index' AND sql NOT NULL AND tbl_name = ?"
    for table in FOLD_TABLES:
        for (index,) in db.rows(named, table):
            db.rows(f"DROP INDEX {index}")
        db.rows(f"ALTER TABLE {table} RENAME TO {_OLD}{table}")
    for table in (*text_index.TABLES, *db.tables("derived_")):
        db.rows(f'DROP TABLE IF EXISTS "{table}"')
    db.rows(FOLD_SCHEMA)
    text_index.create(db.sql)


def _refold(
    replica: Replica, prefix: str, target: Database, fold: Fold, progress: Progress | None
) -> list[Refusal]:
    source = Log(replica.db, prefix)
    numbers = replica.db.rows(f"SELECT n FROM {prefix}entries ORDER BY n")
    _preload(replica, source, prefix, fold.authority)
    intake = Intake(target, fold, keep_pending=True)
    problems: list[Refusal] = []
    for done, (n,) in enumerate(numbers, 1):
        if entry := _salvage(replica, source, n, problems):
            intake.offer(entry)
        if progress:
            progress(done, len(numbers))
    fold.settle()
    report = intake.finish()
    if report.pending:
        detail = f"{report.pending:,} entries follow one that is missing, and wait for it"
        problems.append(Refusal("broken-chain", detail))
    return [*problems, *report.refused]


def _preload(replica: Replica, source: Log, prefix: str, authority: Authority) -> None:
    """Learn every revocation first, or an erasure that one voids would destroy a body."""
    held: set[bytes | None] = {None}
    for (n,) in replica.db.rows(
        f"SELECT n FROM {prefix}entries WHERE space = ? ORDER BY n", CONTROL
    ):
        entry = _salvage(replica, source, n, [])
        if entry and entry.header.space == CONTROL and entry.header.parent in held:
            with suppress(Refused):
                if authority.admits(entry.header):
                    authority.add(entry)
                    held.add(entry.hash)


def _salvage(replica: Replica, source: Log, n: int, problems: list[Refusal]) -> Entry | None:
    try:
        try:
            stored = source.entry(n)
        except StorageError:
            problems.append(Refusal(_DAMAGED, f"entry number {n} does not match its hashes"))
            stored = source.entry(n, salvage=True)
        # Its bodies have been checked against its commitments, and these now are too.
        checked = replica.world.decode_entry(stored.encode_within_limit(), replica.fleet)
        return replace(checked, payloads=stored.payloads)
    except Refused as refused:
        problems.append(Refusal(refused.reason.value, f"entry number {n}: {refused.detail}"))
    except (StorageError, TypeError, IndexError, UnicodeDecodeError, apsw.CorruptError):
        problems.append(Refusal(_DAMAGED, f"entry number {n} cannot be read"))
    return None


def _differences(stored: Database, derived: Database) -> Iterator[Refusal]:
    for table, query in _DERIVED.items():
        pairs = zip_longest(stored.sql.execute(query), derived.sql.execute(query))
        try:
            differs = sum(ours != theirs for ours, theirs in pairs) > 0
        except UnicodeDecodeError:
            differs = True
        if differs:
            detail = (
                f"the table `{table}` is not what the log gives; `crdt-memory rebuild` mends it"
            )
            yield Refusal(_DAMAGED, detail)


def _report(db: Database, authority: Authority, problems: list[Refusal]) -> VerifyReport:
    log, names = Log(db), authority.state().names
    return VerifyReport(
        entries=db.row("SELECT count(*) FROM entries")[0],
        ops=db.row("SELECT count(*) FROM ops")[0],
        problems=tuple(problems),
        gaps=tuple(op_id.hex() for space in log.spaces() for op_id in log.gaps(space)),
        forks=tuple(
            f"{names[fork.author]} signed two entries at position {fork.position} of {fork.space}"
            for fork in log.forks()
        ),
    )
