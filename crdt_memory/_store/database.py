"""One SQLite connection, shared by threads, with transactions that nest and errors that teach."""

import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import Any

import apsw

from crdt_memory._errors import CrdtMemoryError, Invalid, StorageError, Timeout

from . import forking

BUSY_TIMEOUT_SECONDS = 60
REPAIR_HINT = (
    "hint: run `crdt-memory verify` to see the damage, then `crdt-memory rebuild` and sync with a "
    "peer. If the file will not open, move it aside and restore a backup or join again."
)


class Database:
    """Use `sql` only inside `with db.read():` or `with db.write():`, which hold the lock."""

    def __init__(self, location: str, *, durable: bool = False) -> None:
        self.location = location
        self.durable = durable
        self.lock = threading.RLock()
        self.serial = 0  # Counts transactions, so that a cache can be checked once in each.
        self.after_write: Callable[[bool], None] = lambda committed: None
        self._depth = 0
        self._writing = False
        self._read = _Transaction(self, writing=False)
        self._write = _Transaction(self, writing=True)
        self._peek = _Transaction(self, writing=False, lingers=True)
        self._lingering = False
        try:
            self.sql = apsw.Connection(location, statementcachesize=256)
            self._configure(durable)
        except apsw.Error as error:
            raise self._translate(error) or error from None
        if location not in ("", ":memory:"):
            forking.guard(self)

    def read(self) -> "_Transaction":
        """One consistent snapshot."""
        return self._read

    def write(self) -> "_Transaction":
        """All or nothing, and exclusive among the processes that share the file."""
        return self._write

    def peek(self) -> "_Transaction":
        """A read whose snapshot stays open for the next peek, until any other transaction starts.

        Taking a snapshot costs more than a batch's one lookup for each write.
        """
        return self._peek

    def release(self) -> None:
        """Close the snapshot that a peek left open."""
        with self.lock:
            if self._lingering and not self._depth:
                self._lingering = False
                if self.sql.in_transaction:
                    self.sql.execute("COMMIT")

    def rows(self, query: str, *arguments: Any) -> list[Any]:
        return self.sql.execute(query, arguments).fetchall()

    def row(self, query: str, *arguments: Any) -> Any:
        """The first row, or None."""
        rows = self.sql.execute(query, arguments).fetchall()
        return rows[0] if rows else None

    def tables(self, prefix: str) -> list[str]:
        query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB ?"
        return [name for (name,) in self.rows(query, prefix + "*")]

    def tables_by_op(self, prefix: str) -> list[str]:
        """Those of `tables` whose rows each belong to an op."""
        query = "SELECT 1 FROM pragma_table_info(?) WHERE name = 'op'"
        return [table for table in self.tables(prefix) if self.row(query, table)]

    def truncate_wal(self) -> bool:
        """Empty the write-ahead log. False if another process's reader or writer is in the way."""
        with self.lock:
            self.release()
            self.sql.set_busy_timeout(200)
            try:
                return not self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
            except (apsw.BusyError, apsw.LockedError, apsw.FullError, apsw.IOError):
                return False
            finally:
                self.sql.set_busy_timeout(BUSY_TIMEOUT_SECONDS * 1000)

    def close(self) -> None:
        with self.lock:
            forking.release(self)
            self._lingering = False
            self.sql.close()

    def _configure(self, durable: bool) -> None:
        self.sql.set_busy_timeout(BUSY_TIMEOUT_SECONDS * 1000)
        deadline = time.monotonic() + BUSY_TIMEOUT_SECONDS
        while True:
            try:
                self.rows("PRAGMA journal_mode = WAL")
                break
            except apsw.BusyError:  # The busy handler does not cover a race to switch modes.
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        self.rows(
            f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'};"
            f"PRAGMA fullfsync = {int(durable)};"
            "PRAGMA secure_delete = ON;"
            "PRAGMA cache_size = -32768;"
            "PRAGMA wal_autocheckpoint = 4000;"
            "PRAGMA journal_size_limit = 33554432"
        )

    def _begin(self, writing: bool, lingers: bool) -> None:
        if self._depth == 0 and not (lingers and self._lingering):
            self.release()
            # A deferred transaction that later writes fails at once if another writer came first.
            self.sql.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            self._writing, self._lingering = writing, lingers
            self.serial += 1
        else:
            assert self._writing or not writing, "a read transaction cannot become a write"
        self._depth += 1

    def _end(self, commit: bool) -> None:
        self._depth -= 1
        if self._depth or self._lingering:
            return
        committed, wrote = False, self._writing
        try:
            if commit:
                self.sql.execute("COMMIT")
                committed = True
        finally:
            if not committed and self.sql.in_transaction:
                self.sql.execute("ROLLBACK")
            if wrote:
                self.after_write(committed)

    def _translate(self, error: BaseException | None) -> CrdtMemoryError | None:
        where = self.location
        match error:
            case apsw.ConnectionClosedError():
                return Invalid(
                    "This memory is closed, or was opened before this process forked.\n"
                    "hint: open it again with Memory.open()."
                )
            case apsw.BusyError():
                return Timeout(
                    f"Another process has kept {where} locked for {BUSY_TIMEOUT_SECONDS} s.\n"
                    "hint: let its rebuild or import finish, or stop it."
                )
            case apsw.CorruptError() | apsw.NotADBError():
                return StorageError(f"The store {where} is damaged: {error}.\n{REPAIR_HINT}")
            case apsw.FullError() | apsw.IOError() | apsw.CantOpenError() | apsw.ReadOnlyError():
                return StorageError(
                    f"The disk refused access to {where}: {error}. Earlier writes are safe.\n"
                    "hint: check its free space and the directory's permissions, then try again."
                )
        return None


class _Transaction:
    __slots__ = ("_db", "_lingers", "_writing")

    def __init__(self, db: Database, *, writing: bool, lingers: bool = False) -> None:
        self._db = db
        self._lingers = lingers
        self._writing = writing

    def __enter__(self) -> None:
        db = self._db
        db.lock.acquire()
        try:
            db._begin(self._writing, self._lingers)
        except BaseException as error:
            db.lock.release()
            if translated := db._translate(error):
                raise translated from error
            raise

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        db = self._db
        try:
            db._end(commit=kind is None)
        except apsw.Error as failure:
            raise db._translate(failure) or failure from failure
        finally:
            db.lock.release()
        if error is not None and (translated := db._translate(error)):
            raise translated from error
