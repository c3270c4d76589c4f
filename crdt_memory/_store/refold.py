"""Folding a log again from its signed bytes, into a scratch store or in place."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import apsw

from crdt_memory._errors import StorageError
from crdt_memory_integrity.authority import Authority
from crdt_memory_integrity.entry import Entry
from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.refusal import Refused

from . import control_summary, entry_rows, text_index
from .database import Database
from .fold import Fold
from .intake import Intake
from .log import Log
from .records import Progress, Refusal
from .schema import FOLD_SCHEMA, FOLD_TABLES

DAMAGED = "damaged"
_OLD = "old_"


def new_number_query(prefix: str, old: str) -> str:
    """SQL for the number of the op that was `old` in other tables. No row if its body is gone."""
    its_id = f"SELECT id FROM {prefix}ops WHERE n = {old}"
    return f"SELECT n FROM ops WHERE payload NOT NULL AND id = ({its_id})"


class Refolder:
    """One pass over a log, inside a transaction. What is damaged is left out, and listed."""

    def __init__(
        self,
        db: Database,
        fleet: bytes,
        decode_entry: Callable[[bytes, bytes], Entry],
        progress: Progress | None = None,
    ) -> None:
        self.authority = Authority(fleet)
        self.problems: list[Refusal] = []
        self._db = db
        self._decode_entry = decode_entry
        self._progress = progress

    def into(self, scratch: Database) -> None:
        self._fold("", scratch, indexing=False)

    def from_tables(self, prefix: str) -> None:
        """Fold the log that lies in other tables into a store that holds none."""
        self._db.rows("UPDATE state SET generation = generation + 1")
        self._db.current.memo.clear()
        self._fold(prefix, self._db, indexing=True)

    def in_place(self) -> bool:
        """Make every derived table anew, and say whether the ops have kept their numbers."""
        db = self._db
        mine = db.rows("SELECT hash FROM heads WHERE mine")
        has_views = db.has_table("entry_rows")  # In format 1, `entries` is a table.
        self._set_tables_aside(has_views)
        db.rows("UPDATE state SET generation = generation + 1, control = 0")
        db.current.memo.clear()
        self._fold(_OLD, db, indexing=True)
        for (head,) in mine:
            db.rows("UPDATE heads SET mine = 1 WHERE hash = ?", head)
        renumbered = db.row(f"SELECT n, id FROM {_OLD}ops EXCEPT SELECT n, id FROM ops LIMIT 1")
        for table in db.tables_by_op("local_") if renumbered else ():
            self._renumber(table)
        if has_views:
            entry_rows.copy_arrivals(db, _OLD)
            db.rows(f"DROP VIEW {_OLD}entries")
        for table in db.tables(_OLD):
            db.rows(f"DROP TABLE {table}")
        return not renumbered

    def _renumber(self, table: str) -> None:
        """Numbers are negative in between, so that no new one collides with an old one."""
        new = new_number_query(_OLD, f'"{table}".op')
        self._db.rows(f'DELETE FROM "{table}" WHERE op < 0 OR NOT EXISTS ({new})')
        self._db.rows(f'UPDATE "{table}" SET op = -({new})')
        self._db.rows(f'UPDATE "{table}" SET op = -op')

    def _set_tables_aside(self, has_views: bool) -> None:
        db = self._db
        named = "SELECT name FROM sqlite_schema WHERE type = 'index' AND sql NOT NULL"
        if has_views:
            entry_rows.drop_views(db)
        for table in [name for name in db.tables("") if name in ("entries", *FOLD_TABLES)]:
            for (index,) in db.rows(f"{named} AND tbl_name = ?", table):
                db.rows(f"DROP INDEX {index}")
            db.rows(f"ALTER TABLE {table} RENAME TO {_OLD}{table}")
        for table in (*text_index.TABLES, *db.tables("derived_")):
            db.rows(f'DROP TABLE IF EXISTS "{table}"')
        if has_views:
            entry_rows.mend_chains(db, _OLD)
            entry_rows.create_views(db, _OLD)
        db.rows(FOLD_SCHEMA)
        entry_rows.create_views(db)
        text_index.create(db.sql)

    def _fold(self, prefix: str, target: Database, *, indexing: bool) -> None:
        source = Log(self._db, prefix)
        numbers = self._db.rows(f"SELECT n FROM {prefix}entries ORDER BY n")
        self._preload(source, prefix)
        fold = Fold(target, self.authority, indexing=indexing)
        intake = Intake(target, fold, keep_pending=True)
        for done, (n,) in enumerate(numbers, 1):
            if entry := self._salvage(source, n, self.problems):
                intake.offer(entry)
            if self._progress:
                self._progress(done, len(numbers))
        fold.finish()
        control_summary.rewrite(target, fold.authority)
        self.authority, report = fold.authority, intake.finish()
        if report.pending:
            detail = f"{report.pending:,} entries follow one that is missing, and wait for it"
            self.problems.append(Refusal("broken-chain", detail))
        self.problems += report.refused

    def _preload(self, source: Log, prefix: str) -> None:
        """Learn every revocation first, or an erasure that one voids would destroy a body."""
        held: set[bytes | None] = {None}
        query = f"SELECT n FROM {prefix}entries WHERE space = ? ORDER BY n"
        for (n,) in self._db.rows(query, CONTROL):
            entry = self._salvage(source, n, [])
            if entry and entry.header.space == CONTROL and entry.header.parent in held:
                with suppress(Refused):
                    if self.authority.admits(entry):
                        self.authority.add(entry)
                        held.add(entry.hash)

    def _salvage(self, source: Log, n: int, problems: list[Refusal]) -> Entry | None:
        try:
            try:
                stored = source.entry(n)
            except StorageError:
                problems.append(Refusal(DAMAGED, f"entry number {n} does not match its hashes"))
                stored = source.entry(n, salvage=True)
            # Its bodies have been checked against its commitments, and these now are too.
            checked = self._decode_entry(stored.encode_within_limit(), self.authority.fleet)
            return replace(checked, payloads=stored.payloads)
        except Refused as refused:
            problems.append(Refusal(refused.reason.value, f"entry number {n}: {refused.detail}"))
        except (StorageError, TypeError, IndexError, UnicodeDecodeError, apsw.CorruptError):
            problems.append(Refusal(DAMAGED, f"entry number {n} cannot be read"))
        return None
