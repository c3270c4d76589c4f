"""Making a new store, and the checks that an existing one must pass to be opened."""

from pathlib import Path

from crdt_memory._errors import Invalid, StorageError
from crdt_memory_integrity.keys import SigningKey

from . import directory
from .connection import REPAIR_HINT
from .database import Database
from .schema import APPLICATION_ID, STORE_FORMAT


def is_empty(db: Database) -> bool:
    with db.read():
        return not db.tables("")


def check_format(db: Database) -> int:
    """The store's format, if this release can read it. Call it inside a transaction."""
    (application,), (version,) = db.rows("PRAGMA application_id; PRAGMA user_version")
    if application != APPLICATION_ID or not db.has_table("state"):
        raise StorageError(f"{db.location} is not a crdt-memory store.\n{REPAIR_HINT}")
    refuse_newer(db.location, version)
    return int(version)


def refuse_newer(location: str, version: int) -> None:
    if version > STORE_FORMAT:
        raise StorageError(
            f"{location} has format {version}, and this version of crdt-memory reads "
            f"format {STORE_FORMAT}. It was left untouched.\nhint: upgrade crdt-memory."
        )


def read_state(db: Database) -> tuple[bytes, bytes, bool]:
    """The store's fleet, its agent, and whether its write-ahead log may hold erased bytes."""
    match db.row("SELECT fleet, agent, scrub FROM state"):
        case (bytes(fleet), bytes(agent), int(scrub)):
            return fleet, agent, bool(scrub)
    raise StorageError(f"The store {db.location} is damaged: it names no agent.\n{REPAIR_HINT}")


def key_of(agent: bytes, key: SigningKey, path: Path | None) -> SigningKey:
    """The key that a store names: the directory's own, or that of a rotation cut short."""
    if agent != key.public and path is not None:
        key = directory.finish_rotation(path, agent) or key
    if agent != key.public:
        raise StorageError(
            f"The key in {path} is not the one that this replica was made with.\n"
            f"hint: restore its own {directory.KEY_FILE}. If this is its own, the store is "
            "damaged: run `crdt-memory repair`."
        )
    return key


def check_fleet(held: bytes, wanted: bytes | None, path: Path | None) -> None:
    if wanted is not None and wanted != held:
        raise Invalid(
            f"{path} already holds a replica of another fleet.\nhint: use a new directory."
        )
