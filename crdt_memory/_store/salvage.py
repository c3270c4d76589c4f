"""Taking what can be proved from a damaged store, of either format, into a new one.

Rows of the log are known by their shape, wherever in the file they lie. None is trusted: an entry
must bear its signature, and a body must hash to its op's id. They are staged in temporary tables of
the new store, and folded as a rebuild would fold them.
"""

from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from crdt_memory._model.op import Status
from crdt_memory_integrity.entry import decode_entry, decode_header, hash_header
from crdt_memory_integrity.refusal import Refused

from .database import Database
from .pages import Pages, Table
from .salvage_rows import LogRows
from .schema import AWAITING_SOURCE

FOUND = "temp.found_"
_STAGING = f"""
CREATE TABLE {FOUND}entries (
    n INTEGER PRIMARY KEY, hash UNIQUE, space, header, signature, commitments
);
CREATE TABLE {FOUND}ops (id BLOB PRIMARY KEY, n, space, author, time, status, payload);
CREATE INDEX {FOUND}ops_by_number ON found_ops (n);
"""
_SCHEMA_ROOT = 1


class SchemaRow(NamedTuple):
    """A row of the damaged store's schema."""

    type: str
    table: str
    root: int
    sql: str


class Salvage:
    """What one damaged store still says. Make it inside a write transaction of the new one."""

    def __init__(self, db: Database, pages: Pages) -> None:
        self.definitions: dict[str, SchemaRow] = {}
        self.schema_is_whole = pages.table(_SCHEMA_ROOT).whole
        self.fleets = Counter[bytes]()  # As the entries name them.
        self.authors: set[bytes] = set()
        self.level = 1
        self._db, self._pages = db, pages
        db.rows(_STAGING)
        waiting = []
        log_rows = _log_rows(pages)
        self._rows = 0
        for rowid, values in pages.leaf_rows():
            self._rows += 1
            match values:
                case [bytes(), bytes(), str(), int(), bytes(raw)]:
                    waiting.append(raw)
                case [str(type_), str(name), str(table), int(root), str(sql)]:
                    self.definitions[name] = SchemaRow(type_, table, root, sql)
                case [str(), str(), str(), int(), None]:  # An index that a constraint made.
                    self._rows -= 1
                case _:
                    if entry := log_rows.entry(rowid, values):
                        self._stage_entry(*entry)
                    elif op := log_rows.op(rowid, values):
                        self._put(*op)
        for raw in waiting:
            self._stage_waiting(raw)

    def table(self, name: str) -> Table:
        """A table's rows, each with its columns in the order in which they are stored."""
        found = self.definitions.get(name)
        return self._pages.table(found.root) if found else Table([], whole=False)

    def table_is_whole(self, name: str) -> bool:
        found = self.definitions.get(name)
        return found is not None and None not in self._pages.walk(found.root)

    def names_key(self, key: bytes) -> bool:
        """Whether some entry is by this key, or some body has it."""
        query = f"SELECT 1 FROM {FOUND}ops WHERE instr(payload, ?) LIMIT 1"
        return key in self.authors or self._db.row(query, key) is not None

    def has_rows_of_unknown_tables(self) -> bool:
        roots = [each.root for each in self.definitions.values() if each.type == "table"]
        rows = (row for root in roots if root for row in self._pages.walk(root))
        known = sum(row is not None and row.rowid is not None for row in rows)
        return self._rows > known + len(self.definitions)

    def add_bodies(self, earlier: Pages) -> bool:
        """Take in the ops of a store that a repair set aside. True if it too awaited a source."""
        awaited, log_rows = False, _log_rows(earlier)
        for _, values in earlier.leaf_rows():
            if op := log_rows.op(None, values):
                self._put(*op)
            awaited = awaited or values[:2] == ["table", AWAITING_SOURCE]
        return awaited

    def _stage_entry(self, n: int | None, header: bytes, signature: bytes, joined: bytes) -> None:
        with suppress(Refused):
            fields = decode_header(header)
            self.fleets[fields.fleet] += 1
            self.authors.add(fields.author)
            self.level = max(self.level, fields.format)
            row = (n, hash_header(header), fields.space, header, signature, joined)
            self._db.rows(f"INSERT OR IGNORE INTO {FOUND}entries VALUES (?, ?, ?, ?, ?, ?)", *row)

    def _stage_waiting(self, raw: bytes) -> None:
        with suppress(Refused):
            entry = decode_entry(raw, None)
            header = entry.header
            self._stage_entry(
                None, entry.header_bytes, entry.signature, b"".join(entry.commitments)
            )
            for id_, payload in zip(entry.op_ids(), entry.payloads, strict=True):
                status = Status.GAP if payload is None else Status.VALID
                self._put(id_, None, header.space, header.author, header.time, status, payload)

    def _put(self, *row: Any) -> None:
        """If any version of a row says that its op was erased, no other gives it a body."""
        self._db.rows(
            f"INSERT INTO {FOUND}ops VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
            " payload = iif(?8 IN (status, ?6), NULL, ifnull(payload, ?7)),"
            " status = iif(?6 = ?8 OR (status = ?9 AND ?7 NOT NULL), ?6, status)",
            *(*row, Status.ERASED, Status.GAP),
        )


def _log_rows(pages: Pages) -> LogRows:
    log_rows = LogRows()
    for row in pages.leaf_rows():
        log_rows.learn(*row)
    return log_rows
