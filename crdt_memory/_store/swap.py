"""The files of a repair: reading the damaged store, and putting the new one in its place.

    replica.db         the damaged store, untouched until the new one is whole
    .repairing/        the new store while it is built; a later repair discards it
    .repaired.db       the new store, whole and flushed; a later repair finishes the swap
    damaged-TIME-*/    where the damaged files end up

The database leaves before its write-ahead log. Without that log it would open as an older store.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import apsw

from crdt_memory._errors import Invalid

from . import directory
from .directory import DATABASE_FILE
from .pages import Pages

_WORK = ".repairing"
_READY = ".repaired.db"
_FILES = (DATABASE_FILE, f"{DATABASE_FILE}-wal", f"{DATABASE_FILE}-shm")


@contextmanager
def damaged_pages(path: Path) -> Iterator[Pages]:
    """Raises if any connection, in any process, has the store open."""
    location, file = path / DATABASE_FILE, None
    if location.exists():  # Through SQLite, since closing another handle would drop its locks.
        flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_MAIN_DB
        file = apsw.VFSFile("", str(location), [flags, 0])
    try:
        try:
            if file:
                file.xLock(apsw.SQLITE_LOCK_SHARED)
                file.xLock(apsw.SQLITE_LOCK_RESERVED)
                file.xLock(apsw.SQLITE_LOCK_EXCLUSIVE)
        except apsw.BusyError:
            raise Invalid(
                f"The replica in {path} is open, here or in another process.\n"
                "hint: close it, or stop its server, and then repair it."
            ) from None
        yield Pages(file, path / _FILES[1])
    finally:
        if file:
            file.xClose()


@contextmanager
def new_store(path: Path) -> Iterator[str]:
    """Where to build. If the block succeeds, and has closed the store, it is ready to swap in."""
    work = path / _WORK
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(mode=0o700)
    try:
        yield directory.database_path(work)
        (work / DATABASE_FILE).replace(path / _READY)
        directory.sync_directory(path)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def was_cut_short(path: Path) -> bool:
    """Whether the old database has left. If it has not, it may have been written to since."""
    return (path / _READY).exists() and not (path / DATABASE_FILE).exists()


def swap(path: Path) -> Path | None:
    """Returns the folder that has the old files."""
    kept = None
    if old := [name for name in _FILES if os.path.lexists(path / name)]:
        stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")
        kept = Path(tempfile.mkdtemp(dir=path, prefix=f"damaged-{stamp}-"))
        for name in old:
            (path / name).rename(kept / name)
            directory.sync_directory(kept)
            directory.sync_directory(path)
    (path / _READY).rename(path / DATABASE_FILE)
    directory.sync_directory(path)
    return kept


def set_aside(path: Path) -> list[Path]:
    """The folders of earlier repairs, newest first."""
    return sorted(path.glob("damaged-*/"), reverse=True)
