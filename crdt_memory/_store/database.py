"""One SQLite connection, shared by threads, with transactions that nest and errors that teach."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from types import TracebackType
from typing import Any

import apsw

from crdt_memory._errors import CrdtMemoryError, Invalid, StorageError, Timeout

from . import forking

BUSY_TIMEOUT_SECONDS = 60
# Before this, a checkpoint that raced another process's write could lose committed pages.
SQLITE_MIN = (3, 51, 3)
SQLITE_REMEDY = "run `pip install --upgrade --ignore-installed apsw`, which brings its own."
REPAIR_HINT = (
    "hint: run `crdt-memory verify` to see the damage, then `crdt-memory rebuild` and sync with a "
    "peer. If the file will not open, move it aside and restore a backup or join again."
)


def sqlite_fault() -> str | None:
    """What is wrong with apsw's SQLite, which a distribution may have built in its own way."""
    version = apsw.sqlite_lib_version()
    if tuple(map(int, version.split("."))) < SQLITE_MIN:
        return f"SQLite {version} is older than {'.'.join(map(str, SQLITE_MIN))}"
    lacking = [part for part in ("FTS5", "CARRAY") if f"ENABLE_{part}" not in apsw.compile_options]
    return f"SQLite {version} was built without {' and '.join(lacking)}" if lacking else None


class _Wait:
    """Waits for another process's lock. Unlike SQLite's own timeout, Ctrl-C can end it."""

    def __init__(self) -> None:
        self.seconds: float = BUSY_TIMEOUT_SECONDS
        self._since = 0.0

    def __call__(self, tries: int) -> bool:
        if tries == 0:
            self._since = time.monotonic()
        if time.monotonic() - self._since >= self.seconds:
            return False
        time.sleep(min(tries + 1, 20) / 1000)
        return True


class Database:
    """Use `sql` only inside `with db.read():` or `with db.write():`, which hold the lock."""

    def __init__(self, location: str, *, durable: bool = False) -> None:
        if fault := sqlite_fault():
            raise StorageError(f"{fault}.\nhint: {SQLITE_REMEDY}")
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
        self._wait = _Wait()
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

    @contextmanager
    def patience(self, seconds: float) -> Iterator[None]:
        """Wait only this long for other processes' locks, within the block."""
        with self.lock:
            usual, self._wait.seconds = self._wait.seconds, seconds
            try:
                yield
            finally:
                self._wait.seconds = usual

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
        with self.patience(0.2):
            self.release()
            try:
                return not self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
            except (apsw.BusyError, apsw.LockedError, apsw.FullError, apsw.IOError):
                return False

    def close(self) -> None:
        with self.lock:
            forking.release(self)
            self._lingering = False
            self.sql.close()

    def _configure(self, durable: bool) -> None:
        self.sql.set_busy_handler(self._wait)
        racing = _Wait()  # SQLite does not call its handler in a race to switch modes.
        for tries in count():
            try:
                self.rows("PRAGMA journal_mode = WAL")
                break
            except apsw.BusyError:
                if not racing(tries):
                    raise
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
        elif writing and not self._writing:
            raise Invalid(
                "A memory cannot be written from a callback while it is being read.\n"
                "hint: write once the call that was given the callback has returned."
            )
        self._depth += 1

    def _abort_begin(self) -> None:
        """An interrupt can land just after BEGIN, and must not leave the file locked."""
        if not self._depth:
            self._lingering = False
            with suppress(apsw.Error):
                if self.sql.in_transaction:
                    self.sql.execute("ROLLBACK")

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
            case apsw.ProtocolError():
                return StorageError(
                    f"The locks on {where} do not work: {error}.\n"
                    "hint: keep the replica on a local disk, not a network file system."
                )
            case apsw.SQLError() if "no such table" in str(error):
                return StorageError(f"The store {where} is damaged: {error}.\n{REPAIR_HINT}")
            case (
                apsw.FullError()
                | apsw.IOError()
                | apsw.CantOpenError()
                | apsw.ReadOnlyError()
                | apsw.PermissionsError()
            ):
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
            db._abort_begin()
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
