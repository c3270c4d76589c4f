"""A replica's directory: its key file and its database."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from crdt_memory._errors import Invalid, StorageError
from crdt_memory_integrity.keys import KEY_BYTES, SigningKey

KEY_FILE = "key.pem"
NEXT_KEY_FILE = "next-key.pem"
DATABASE_FILE = "replica.db"


def holds_replica(directory: Path) -> bool:
    return os.path.isfile(directory / DATABASE_FILE)


def ensure_key(directory: Path) -> SigningKey:
    """Read the directory's key, first making the directory and the key if they are new.

    Processes that race to do this all end up with the same key.
    """
    path = directory / KEY_FILE
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not holds_replica(directory):
            _write_key(path, SigningKey(os.urandom(KEY_BYTES)))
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
        raise _unusable(directory, error) from None


def begin_rotation(directory: Path, key: SigningKey) -> None:
    """Put a new key beside the old, before the store names it. Call it under the write lock."""
    try:
        (directory / NEXT_KEY_FILE).unlink(missing_ok=True)
        _write_key(directory / NEXT_KEY_FILE, key)
        sync_directory(directory)
    except OSError as error:
        raise _unusable(directory, error) from None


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
        raise _unusable(directory, error) from None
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


def _unusable(directory: Path, error: OSError) -> StorageError:
    return StorageError(
        f"Cannot use {directory}: {error.strerror}.\nhint: check its permissions and the disk."
    )


def sync_directory(directory: Path) -> None:
    handle = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def _write_key(path: Path, key: SigningKey) -> None:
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
