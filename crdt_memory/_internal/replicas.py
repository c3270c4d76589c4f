"""A replica's directory, health and size."""

from collections.abc import Callable

from crdt_memory._memory import Memory
from crdt_memory._store.arguments import space_name
from crdt_memory._store.connection import SQLITE_REMEDY, sqlite_fault
from crdt_memory._store.directory import DATABASE_FILE, KEY_FILE, holds_replica
from crdt_memory._store.queries.spaces import entry_count
from crdt_memory._store.verbs import digests
from crdt_memory_integrity.names import SHARED

__all__ = [
    "DATABASE_FILE",
    "KEY_FILE",
    "SQLITE_REMEDY",
    "check_member",
    "check_readable",
    "digests_of",
    "embedder_of",
    "entries_held",
    "holds_replica",
    "sqlite_fault",
]


def check_readable(memory: Memory) -> None:
    """Raise whatever a read would, at the cost of one small query."""
    with memory._replica.db.read():
        memory._replica.log.cursor()


def check_member(memory: Memory) -> None:
    """Raise `Denied` if the agent has left or expired, or an admin says that it is revoked."""
    from crdt_memory._net.rejections import require_member

    require_member(memory._replica)


def entries_held(memory: Memory, space: str) -> int:
    with memory._replica.db.read():
        return entry_count(memory._replica.db, space)


def digests_of(memory: Memory, space: str = SHARED) -> tuple[str, str]:
    """`digest()` and `digest(policy=True)`, at the cost of one."""
    return digests(memory._replica, space_name(space))


def embedder_of(memory: Memory) -> Callable[[list[str]], object] | None:
    embedder = memory._replica.embedder
    return embedder if callable(embedder) else None
