"""A replica's directory: its key, its database, and a record of whether it has had one.

The file `fleet` is empty beside a key that has never had a replica, and names the fleet once the
database is safely on disk. So a lost database is never taken for a first start. It is absent beside
a key that was copied in, or that 0.1.0 made: such a key may join a fleet, and may not found one.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from crdt_memory._errors import Invalid, NotFound, StorageError, Timeout
from crdt_memory_integrity.keys import KEY_BYTES, SigningKey

from .connection import REPAIR_HINT

KEY_FILE = "key.pem"
NEXT_KEY_FILE = "next-key.pem"
DATABASE_FILE = "replica.db"
FLEET_FILE = "fleet"


def holds_replica(directory: Path) -> bool:
    """Whether it has one, or seems to have lost one."""
    return has_database(directory) or (
        os.path.isfile(directory / KEY_FILE) and recorded_fleet(directory) != b""
    )


def has_database(directory: Path) -> bool:
    path = directory / DATABASE_FILE
    return os.path.isfile(path) and os.path.getsize(path) > 0


def recorded_fleet(directory: Path) -> bytes | None:
    """Empty if the key has never had a replica, and None if nothing says."""
    try:
        fleet = bytes.fromhex((directory / FLEET_FILE).read_text())
    except (OSError, ValueError):
        return None
    return fleet if len(fleet) in (0, KEY_BYTES) else None


def record_fleet(directory: Path, fleet: bytes) -> None:
    if recorded_fleet(directory) == fleet:
        return
    try:
        handle, draft = tempfile.mkstemp(dir=directory, prefix=".fleet-")
        with os.fdopen(handle, "w") as file:
            file.write(fleet.hex())
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, directory / FLEET_FILE)
        sync_directory(directory)
    except OSError as error:
        raise unusable(directory, error) from None


def refusal_to_create(directory: Path, *, joining: bool) -> StorageError | None:
    """What to raise if the database turns out to be empty. Ask before it is opened."""
    stored = os.path.exists(directory / DATABASE_FILE)  # First: it is made after the record.
    recorded = recorded_fleet(directory)
    if recorded == b"" or (recorded is None and joining and not stored):
        return None
    hint = REPAIR_HINT
    if recorded is None:
        hint += " If the key has never had a replica, `join` with it, or use a new directory."
    return StorageError(
        f"The replica in {directory} has lost its store: {DATABASE_FILE} is "
        f"{'empty' if stored else 'missing'}.\n{hint}"
    )


def no_replica(directory: Path) -> NotFound:
    return NotFound(
        f"There is no replica in {directory}.\n"
        "hint: check the path, or make one with `crdt-memory init` or `crdt-memory join`."
    )


@contextmanager
def locked(directory: Path, *, exclusive: bool) -> Iterator[None]:
    """Those who open a replica share this lock. A repair, which swaps its files, has it alone."""
    if sys.platform == "win32":  # It cannot lock a directory, and refuses to swap a file in use.
        yield
        return
    import fcntl

    try:
        handle = os.open(directory, os.O_RDONLY)
    except OSError as error:
        raise unusable(directory, error) from None
    try:
        try:
            fcntl.flock(handle, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            doing = "opened or repaired" if exclusive else "repaired"
            raise Timeout(
                f"The replica in {directory} is being {doing}.\nhint: try again once that is over."
            ) from None
        try:
            yield
        finally:
            fcntl.flock(handle, fcntl.LOCK_UN)  # A forked child would keep it.
    finally:
        os.close(handle)


def ensure_key(directory: Path) -> SigningKey:
    """Read the directory's key, first making the directory and the key if they are new.

    Processes that race to do this all end up with the same key.
    """
    path = directory / KEY_FILE
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists() and not has_database(directory):
            record_fleet(directory, b"")
            write_key(path, SigningKey(os.urandom(KEY_BYTES)))
        elif not path.exists():
            raise StorageError(
                f"The replica in {directory} has lost its key file, {KEY_FILE}.\n"
                "hint: restore it from a backup, or revoke this agent and join as a new one."
            )
        if path.stat().st_mode & 0o077:  # A copy or an archive can loosen it.
            path.chmod(0o600)
        return _parse_key(path)
    except (FileExistsError, NotADirectoryError):
        raise Invalid(f"{directory} is not a directory.\nhint: a replica is a directory.") from None
    except OSError as error:
        raise unusable(directory, error) from None


def begin_rotation(directory: Path, key: SigningKey) -> None:
    """Put a new key beside the old, before the store names it. Call it under the write lock."""
    try:
        (directory / NEXT_KEY_FILE).unlink(missing_ok=True)
        write_key(directory / NEXT_KEY_FILE, key)
        sync_directory(directory)
    except OSError as error:
        raise unusable(directory, error) from None


def finish_rotation(directory: Path, agent: bytes) -> SigningKey | None:
    """Make the key that the store names the directory's own, if it is here."""
    waiting, own = directory / NEXT_KEY_FILE, directory / KEY_FILE
    try:
        with suppress(FileNotFoundError):  # Another process may be finishing it too.
            if _parse_key(waiting).public == agent:
                waiting.replace(own)
                sync_directory(directory)
        key = _parse_key(own)
    except OSError as error:
        raise unusable(directory, error) from None
    return key if key.public == agent else None


def database_path(directory: Path) -> str:
    """The database's file, made for its owner alone. SQLite gives its other files the same mode."""
    path = directory / DATABASE_FILE
    try:
        # Only a new file is opened: closing any handle on a live one would drop SQLite's locks.
        os.mknod(path, 0o600)
    except FileExistsError:
        pass
    except (AttributeError, OSError):  # Not every system lets a user call mknod.
        if not path.exists():
            path.touch(0o600)
    return str(path)


def unusable(directory: Path, error: OSError) -> StorageError:
    return StorageError(
        f"Cannot use {directory}: {error.strerror}.\nhint: check its permissions and the disk."
    )


def sync_directory(directory: Path) -> None:
    if sys.platform == "win32":  # It cannot open one.
        return
    handle = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def write_key(path: Path, key: SigningKey) -> None:
    if path.exists():
        return
    pem = key.private.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".key-")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(pem)
            file.flush()
            os.fsync(file.fileno())
        os.link(draft, path)  # Unlike a rename, this never replaces a key that won the race.
    except FileExistsError:
        pass
    finally:
        os.unlink(draft)


def _parse_key(path: Path) -> SigningKey:
    try:
        private = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        private = None
    if not isinstance(private, Ed25519PrivateKey):
        raise StorageError(f"{path} is not an Ed25519 key.\nhint: restore it from a backup.")
    return SigningKey(private.private_bytes_raw())
