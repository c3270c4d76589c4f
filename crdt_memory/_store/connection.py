"""One SQLite connection: its settings, its wait for other processes, and errors that teach."""

import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any

import apsw

from crdt_memory._errors import CrdtMemoryError, Invalid, StorageError, Timeout
from crdt_memory_integrity.entry import encode_header

BUSY_TIMEOUT_SECONDS = 60
# Before this, a checkpoint that raced another process's write could lose committed pages.
SQLITE_MIN = (3, 51, 3)
SQLITE_REMEDY = "run `pip install --upgrade --ignore-installed apsw`, which brings its own."
REPAIR_HINT = (
    "hint: stop what uses it, and run `crdt-memory repair PEER` or `Memory.repair(path, peer)`. "
    "That keeps the damaged file, and needs the peer only for what cannot be salvaged."
)
_SIGNS_OF_DAMAGE = (
    "no such table",
    "no such column",
    "unsupported file format",
    "invalid fts5 file format",
    "vtable constructor failed",
)


def sqlite_fault() -> str | None:
    """What is wrong with apsw's SQLite, which a distribution may have built in its own way."""
    version = apsw.sqlite_lib_version()
    if tuple(map(int, version.split("."))) < SQLITE_MIN:
        return f"SQLite {version} is older than {'.'.join(map(str, SQLITE_MIN))}"
    lacking = [part for part in ("FTS5", "CARRAY") if f"ENABLE_{part}" not in apsw.compile_options]
    return f"SQLite {version} was built without {' and '.join(lacking)}" if lacking else None


class _BusyWait:
    """Waits for another process's lock. Unlike SQLite's own timeout, Ctrl-C can end it."""

    def __init__(self, patience: Callable[[], float]) -> None:
        self._patience = patience
        self._since = 0.0

    def __call__(self, tries: int) -> bool:
        if tries == 0:
            self._since = time.monotonic()
        if time.monotonic() - self._since >= self._patience():
            return False
        time.sleep(min(tries + 1, 20) / 1000)
        return True


class Connection:
    """A connection, and the transaction that is open on it. One thread uses it at a time."""

    def __init__(self, location: str, patience: Callable[[], float], *, create: bool) -> None:
        flags = apsw.SQLITE_OPEN_READWRITE | (apsw.SQLITE_OPEN_CREATE if create else 0)
        self.sql = apsw.Connection(location, flags, statementcachesize=256)
        self.sql.set_busy_handler(_BusyWait(patience))
        # Or SQLite plans many a query again for each value bound. A partial index needs a literal.
        self.sql.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
        self.sql.create_scalar_function(encode_header.__name__, encode_header, deterministic=True)
        self._patience = patience
        self.depth = 0
        self.writing = False
        self.lingering = False  # Its snapshot stays open between transactions.
        self.serial = 0
        self.memo: dict[object, Any] = {}  # What has been worked out for this snapshot.
        self.on_end: list[Callable[[bool], None]] = []

    def set_up_for_writing(self, durable: bool) -> None:
        racing = _BusyWait(self._patience)  # SQLite calls no handler in a race to switch modes.
        for tries in count():
            try:
                self.sql.execute("PRAGMA journal_mode = WAL").fetchall()
                break
            except apsw.BusyError:
                if not racing(tries):
                    raise
        self.set_durable(durable)
        self.sql.execute(
            "PRAGMA secure_delete = ON;"
            "PRAGMA cache_size = -32768;"
            "PRAGMA wal_autocheckpoint = 4000;"
            "PRAGMA journal_size_limit = 33554432"
        ).fetchall()

    def set_durable(self, durable: bool) -> None:
        mode = "FULL" if durable else "NORMAL"
        self.sql.execute(f"PRAGMA synchronous = {mode}; PRAGMA fullfsync = {int(durable)}")

    def set_up_for_reading(self) -> None:
        self.sql.execute("PRAGMA query_only = ON; PRAGMA cache_size = -16384").fetchall()

    def begin(self, writing: bool, serial: int) -> None:
        if self.sql.in_transaction:
            self.abandon()
        # A deferred transaction that later writes fails at once if another writer came first.
        self.sql.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        self.writing, self.serial = writing, serial
        self.memo.clear()

    def abandon(self) -> None:
        """End any transaction: a lingering one, or one that an interrupt caught after BEGIN."""
        self.lingering = False
        with suppress(apsw.Error):
            if self.sql.in_transaction:
                self.sql.execute("ROLLBACK")


def translate(error: BaseException | None, where: str) -> CrdtMemoryError | None:
    """What to raise for one of SQLite's errors, if a caller can do something about it."""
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
        case apsw.SQLError() if any(sign in str(error) for sign in _SIGNS_OF_DAMAGE):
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
                "hint: check its free space and the directory's permissions, then try again. "
                "If it is failing, copy the directory to another and run `crdt-memory repair`."
            )
    return None
