"""A file's rows, parked in a temporary database between reading and writing.

So a file that proves broken near its end has changed nothing, a row can be compared with those
after it, and memory does not grow with the file. SQLite deletes the database when it is closed.
"""

import json
import pickle
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import apsw

from crdt_memory._errors import StorageError
from crdt_memory._model.values import spelling

from . import identity
from .rows import Row, names_in

_CHUNK_ROWS_MAX = 1000
_CHUNK_BYTES_MAX = 4 * 1024 * 1024
_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE rows (n INTEGER PRIMARY KEY, fingerprint BLOB NOT NULL, row BLOB NOT NULL);
CREATE INDEX rows_by_fingerprint ON rows (fingerprint, n);
CREATE TABLE notes (fingerprint BLOB, id BLOB, PRIMARY KEY (fingerprint, id)) WITHOUT ROWID;
CREATE TABLE kept (id BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE names (kind, spelling, name, PRIMARY KEY (kind, spelling, name)) WITHOUT ROWID;
BEGIN;
"""


class Staged(NamedTuple):
    n: int  # Its place in the file, from 1.
    fingerprint: bytes
    row: Row


class Stage:
    def __init__(self, sql: apsw.Connection) -> None:
        self._sql = sql
        self.count = 0

    def add(self, row: Row) -> None:
        values = (self.count + 1, identity.of_row(row), pickle.dumps(row))
        self._sql.execute("INSERT INTO rows VALUES (?, ?, ?)", values)
        names = [(kind, spelling(name), name) for kind, name in names_in(row)]
        self._sql.executemany("INSERT OR IGNORE INTO names VALUES (?, ?, ?)", names)
        self.count += 1

    def names_spelled_alike(self) -> Iterator[tuple[str, list[str]]]:
        """Each kind of name, with some that differ only in case or in what parts their words."""
        query = (
            "SELECT kind, json_group_array(name) FROM names"
            " GROUP BY kind, spelling HAVING count(*) > 1"
        )
        return ((kind, json.loads(names)) for kind, names in self._sql.execute(query))

    def chunks(self) -> Iterator[list[Staged]]:
        """The rows in order, as many at a time as one transaction should take."""
        chunk, size = [], 0
        for n, fingerprint, blob in self._sql.execute("SELECT * FROM rows ORDER BY n"):
            chunk.append(Staged(n, fingerprint, pickle.loads(blob)))
            size += len(blob)
            if len(chunk) == _CHUNK_ROWS_MAX or size > _CHUNK_BYTES_MAX:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def has(self, fingerprint: bytes, *, after: int = 0) -> bool:
        query = "SELECT 1 FROM rows WHERE fingerprint = ? AND n > ? LIMIT 1"
        return bool(self._sql.execute(query, (fingerprint, after)).fetchall())

    def offer_note(self, fingerprint: bytes, op_id: bytes) -> None:
        """Record a stored note that a row may turn out to repeat."""
        if self.has(fingerprint):
            self._sql.execute("INSERT OR IGNORE INTO notes VALUES (?, ?)", (fingerprint, op_id))

    def take_note(self, fingerprint: bytes) -> bytes | None:
        """Each stored note stands for one row, as a chat can say "ok" twice."""
        query = "SELECT id FROM notes WHERE fingerprint = ? LIMIT 1"
        op_id: bytes | None = self._sql.execute(query, (fingerprint,)).get
        if op_id:
            self._sql.execute(
                "DELETE FROM notes WHERE fingerprint = ? AND id = ?", (fingerprint, op_id)
            )
        return op_id

    def keep(self, *op_ids: bytes) -> None:
        """Record that each op stands for one of the rows."""
        self._sql.executemany("INSERT OR IGNORE INTO kept VALUES (?)", [(one,) for one in op_ids])

    def keeps(self, op_id: bytes) -> bool:
        return bool(self._sql.execute("SELECT 1 FROM kept WHERE id = ?", (op_id,)).fetchall())


@contextmanager
def open_stage() -> Iterator[Stage]:
    try:
        with closing(apsw.Connection("")) as sql:
            sql.execute(_SCHEMA).fetchall()
            yield Stage(sql)
    except (apsw.FullError, apsw.IOError, apsw.CantOpenError) as error:
        raise StorageError(
            f"Cannot use the temporary folder ({error}).\n"
            "hint: free some space there, or set TMPDIR to another folder."
        ) from None
