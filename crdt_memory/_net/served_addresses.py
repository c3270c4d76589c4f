"""Addresses: checking those that callers give, and remembering where replicas are served."""

from crdt_memory._errors import Invalid
from crdt_memory._store.replica import Replica
from crdt_memory_sync.addresses import WILDCARDS, is_address, join_address, split_address

from . import relay_store

_SCHEMA = """
CREATE TABLE IF NOT EXISTS local_served (address TEXT PRIMARY KEY, open INTEGER);
CREATE TABLE IF NOT EXISTS local_usual_port (port INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS local_admin_addresses (address TEXT PRIMARY KEY);
"""


def host_and_port(what: str, address: object) -> tuple[str, int]:
    try:
        return split_address(address.strip() if isinstance(address, str) else "")
    except ValueError:
        raise Invalid(
            f"The {what} must be host:port, not {address!r:.80}.\n"
            'hint: write it like "10.0.0.5:7400", "agent.internal:7400" or "[::1]:7400".'
        ) from None


def callable_address(what: str, address: object) -> str:
    host, port = host_and_port(what, address)
    if port == 0 or host in WILDCARDS:
        raise Invalid(
            f"Nobody can call the {what} {address!r}.\n"
            "hint: name the machine and the port, as `serve(...).address` does."
        )
    return join_address(host, port)


def peer_address(other: object) -> str:
    """What `sync` was given, now that it is known to be neither a memory nor a path."""
    if not isinstance(other, str) or not is_address(other.strip()):
        raise Invalid(
            f"{other!r:.80} is not an address, a Memory or a Path.\n"
            'hint: write an address like "10.0.0.5:7400", and a replica\'s directory like '
            'Path("fleet/billing").'
        )
    return callable_address("peer", other)


def usual_port(replica: Replica) -> int:
    """The port on which this replica is served when none is asked for, or 0."""
    db = replica.db
    with db.read():
        row = db.has_table("local_usual_port") and db.row("SELECT port FROM local_usual_port")
    return row[0] if row else 0


def make_usual(replica: Replica, host: str, port: int) -> None:
    """Unless the usual port was taken only because this replica is already served on it."""
    db = replica.db
    with db.write():
        db.rows(_SCHEMA)
        usual = join_address(host, usual_port(replica))
        if not db.row("SELECT 1 FROM local_served WHERE open AND address = ?", usual):
            db.rows("DELETE FROM local_usual_port")
            db.rows("INSERT INTO local_usual_port VALUES (?)", port)


def began_serving(replica: Replica, address: str) -> None:
    with replica.db.write():
        replica.db.rows(_SCHEMA)
        replica.db.rows("INSERT OR REPLACE INTO local_served VALUES (?, 1)", address)
        replica.db.rows("DELETE FROM local_served WHERE rowid < last_insert_rowid() - 8")


def stopped_serving(replica: Replica, address: str, *, for_good: bool) -> None:
    """A port that the user chose will be used again. One that the system chose may not."""
    change = "DELETE FROM local_served" if for_good else "UPDATE local_served SET open = 0"
    with replica.db.write():
        replica.db.rows(change + " WHERE address = ?", address)


def is_served(replica: Replica) -> bool:
    """Whether some process began to serve it, and has not said that it stopped."""
    db = replica.db
    with db.read():
        return bool(
            db.has_table("local_served") and db.row("SELECT 1 FROM local_served WHERE open")
        )


def remember_admins(replica: Replica, addresses: list[str]) -> None:
    """Those that a joiner was given. It has met only one of them."""
    with replica.db.write():
        replica.db.rows(_SCHEMA + "DELETE FROM local_admin_addresses")
        for address in addresses:
            replica.db.rows("INSERT INTO local_admin_addresses VALUES (?)", address)


def admins(replica: Replica) -> list[str]:
    db, query = replica.db, "SELECT address FROM local_admin_addresses ORDER BY rowid"
    with db.read():
        return [at for (at,) in db.rows(query)] if db.has_table("local_admin_addresses") else []


def served_at(replica: Replica, *, required: bool = True) -> str:
    """Where some process serves this replica, or last did. Empty if a relay is the only way."""
    db, query = replica.db, "SELECT address FROM local_served ORDER BY open DESC, rowid DESC"
    with db.read():
        row = db.has_table("local_served") and db.row(query)
    if not row and (not required or relay_store.in_use(replica)):
        return ""
    if not row:
        raise Invalid(
            "The invite needs an address, and this replica is not being served.\n"
            "hint: start `serve` first, or pass the address at which it will listen."
        )
    address: str = row[0]
    return address
