"""A replica's file, shared by threads and processes: one writer at a time, and any readers.

Each reading thread has a connection of its own, and so a snapshot that no writer can disturb or
delay. Transactions nest: a read inside a write sees what that has written so far. A store that is
held in memory can have only one connection, so there readers take the writers' lock too.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from types import TracebackType
from typing import Any

import apsw

from crdt_memory._errors import Invalid, StorageError

from . import fork_safety
from .connection import BUSY_TIMEOUT_SECONDS, SQLITE_REMEDY, Connection, sqlite_fault, translate
from .readers import ReaderPool


class _RollBack(Exception):
    """Ends a dry run."""


class _ThreadState(threading.local):
    connection: Connection | None = None  # That of its open transaction.
    patience: float | None = None


class Database:
    """Query inside `with db.read():` or `with db.write():`."""

    def __init__(self, location: str, *, durable: bool = False) -> None:
        if fault := sqlite_fault():
            raise StorageError(f"{fault}.\nhint: {SQLITE_REMEDY}")
        self.location = location
        self.durable = durable
        self.lock = threading.RLock()  # The writers'. No read may take it.
        self.rollbacks = 0
        self.rows_written = 0  # By this process, in any table, since it opened the file.
        self.after_write: Callable[[bool], None] = lambda committed: None
        self._thread = thread = _ThreadState()
        self._serials = count(1)
        self._last_write = 0
        self._read = _Transaction(self, writing=False)
        self._write = _Transaction(self, writing=True)
        self._peek = _Transaction(self, writing=False, lingers=True)

        def patience() -> float:
            return BUSY_TIMEOUT_SECONDS if thread.patience is None else thread.patience

        try:
            self._writer = Connection(location, patience, create=True)
            self._writer.set_up_for_writing(durable)
        except apsw.Error as error:
            raise translate(error, location) or error from None
        self._readers: ReaderPool | None = None
        if location not in ("", ":memory:"):
            self._readers = ReaderPool(location, patience)
            fork_safety.guard(self)

    def read(self) -> "_Transaction":
        """One consistent snapshot. It cannot write."""
        return self._read

    def write(self) -> "_Transaction":
        """All or nothing, and exclusive among the processes that share the file."""
        return self._write

    def peek(self) -> "_Transaction":
        """A read whose snapshot stays open for the next peek, until this process writes or reads.

        Taking a snapshot costs more than a batch's one lookup for each write.
        """
        return self._peek

    @contextmanager
    def dry_run(self) -> Iterator[None]:
        """A write that is always rolled back. Use it outside any transaction."""
        with suppress(_RollBack), self._write:
            yield
            raise _RollBack

    def release(self) -> None:
        """Close the snapshot that a peek left open."""
        if self._readers is not None:
            self._readers.end_lingering()
        else:
            with self.lock:
                if self._writer.lingering and not self._writer.depth:
                    self._writer.abandon()

    @property
    def current(self) -> Connection:
        """That of this thread's transaction or, outside one, the writers'."""
        return self._thread.connection or self._writer

    @property
    def sql(self) -> apsw.Connection:
        return (self._thread.connection or self._writer).sql

    def new_lock(self) -> "threading.RLock":
        """A lock for a cache. Where reads take the writers' lock, a second could deadlock."""
        return self.lock if self._readers is None else threading.RLock()

    @contextmanager
    def patience(self, seconds: float) -> Iterator[None]:
        """Within the block, this thread's writes wait only so long for any other writer."""
        usual, self._thread.patience = self._thread.patience, seconds
        try:
            yield
        finally:
            self._thread.patience = usual

    @contextmanager
    def flushing(self) -> Iterator[None]:
        """Within the block, commits survive a power cut. Use it outside any transaction."""
        with self.lock:
            self._writer.set_durable(True)
            try:
                yield
            finally:
                self._writer.set_durable(self.durable)

    def rows(self, query: str, *arguments: Any) -> list[Any]:
        return (self._thread.connection or self._writer).sql.execute(query, arguments).fetchall()

    def row(self, query: str, *arguments: Any) -> Any:
        """The first row, or None."""
        rows = (self._thread.connection or self._writer).sql.execute(query, arguments).fetchall()
        return rows[0] if rows else None

    def ask(self, query: str, *arguments: Any) -> list[Any]:
        """The rows of one query, which outside a transaction is quicker than starting one."""
        if self._readers is None or self._thread.connection:
            with self._read:
                return self.rows(query, *arguments)
        try:
            connection = self._readers.take()
            try:
                if connection.lingering:
                    connection.abandon()
                return connection.sql.execute(query, arguments).fetchall()
            finally:
                self._readers.give_back()
        except apsw.Error as error:
            raise translate(error, self.location) or error from error

    def has_table(self, name: str) -> bool:
        """Most `local_` tables are made by the first write that needs them."""
        return self.row("SELECT 1 FROM sqlite_schema WHERE name = ?", name) is not None

    def tables(self, prefix: str) -> list[str]:
        query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name GLOB ?"
        return [name for (name,) in self.rows(query, prefix + "*")]

    def tables_by_op(self, prefix: str) -> list[str]:
        """Those of `tables` whose rows each belong to an op."""
        query = "SELECT 1 FROM pragma_table_info(?) WHERE name = 'op'"
        return [table for table in self.tables(prefix) if self.row(query, table)]

    def truncate_wal(self) -> bool:
        """Empty the write-ahead log. False if a long read, or another process, is in the way."""
        with self.lock, self.patience(0.2):
            self.release()
            try:
                return not self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
            except (apsw.BusyError, apsw.LockedError, apsw.FullError, apsw.IOError):
                return False

    def pause(self) -> None:
        """Wait for other threads' transactions to end, and start none until `resume`."""
        self.lock.acquire()
        if self._readers is not None:
            self._readers.pause()
        self.release()

    def resume(self) -> None:
        if self._readers is not None:
            self._readers.resume()
        self.lock.release()

    def close(self, *, checkpoint: bool = True) -> None:
        with self.lock:
            fork_safety.release(self)
            if not checkpoint:
                self._writer.sql.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            if self._readers is not None:
                self._readers.close()
            self._writer.lingering = False
            self._writer.sql.close()

    def _begin(self, writing: bool, lingers: bool) -> None:
        pool, patience = None if writing else self._readers, self._thread.patience
        if pool is not None:
            connection = pool.take()
        elif self.lock.acquire(timeout=-1 if patience is None else patience):
            connection = self._writer
        else:
            raise apsw.BusyError
        try:
            if writing and self._readers is not None:
                self._readers.end_lingering()
            if not (lingers and connection.lingering and connection.serial > self._last_write):
                connection.begin(writing, next(self._serials))
            connection.lingering, connection.depth = lingers, 1
            self._thread.connection = connection
        except BaseException:  # An interrupt just after BEGIN must not leave the file locked.
            connection.abandon()
            self._let_go(connection)
            raise

    def _end(self, connection: Connection, commit: bool) -> None:
        committed, wrote = False, connection.writing
        try:
            try:
                if commit and not connection.lingering:
                    connection.sql.execute("COMMIT")
                    committed = True
            finally:
                self._thread.connection = None
                if wrote:
                    self._last_write = next(self._serials)
                    self.rollbacks += not committed
                    self.rows_written = connection.sql.total_changes()
                while connection.on_end:
                    connection.on_end.pop()(committed)
                if not committed and not connection.lingering:
                    connection.abandon()
                if wrote:
                    connection.writing = False
                    self.after_write(committed)
        finally:
            self._let_go(connection)

    def _let_go(self, connection: Connection) -> None:
        if self._readers is None or connection is self._writer:
            self.lock.release()
        else:
            self._readers.give_back()


class _Transaction:
    __slots__ = ("_db", "_lingers", "_writing")

    def __init__(self, db: Database, *, writing: bool, lingers: bool = False) -> None:
        self._db = db
        self._lingers = lingers
        self._writing = writing

    def __enter__(self) -> None:
        db = self._db
        if (outer := db._thread.connection) is None:
            try:
                db._begin(self._writing, self._lingers)
            except apsw.Error as error:
                raise translate(error, db.location) or error from error
        elif self._writing and not outer.writing:
            raise Invalid(
                "A memory cannot be written from a callback while it is being read.\n"
                "hint: write once the call that was given the callback has returned."
            )
        else:
            outer.depth += 1

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        db = self._db
        connection = db.current
        connection.depth -= 1
        try:
            if not connection.depth:
                db._end(connection, commit=kind is None)
        except apsw.Error as failure:
            raise translate(failure, db.location) or failure from failure
        if error is not None and (translated := translate(error, db.location)):
            raise translated from error
