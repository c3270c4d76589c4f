"""What a replica holds of a user or a tenant, in every space. Show it only to an operator."""

from typing import Any

from crdt_memory._files import personal
from crdt_memory._memory import Memory


def records_held(memory: Memory, user: str | None, tenant: str | None) -> int:
    replica = memory._replica
    return len(personal.ops_of(replica, personal.party_named(replica, user, tenant)))


def records_of(memory: Memory, user: str | None, tenant: str | None) -> list[dict[str, Any]]:
    """What `export_user` would write as JSON."""
    from crdt_memory._files import exporting

    replica = memory._replica
    return exporting.records_of(replica, personal.party_named(replica, user, tenant))


def unknown_user(memory: Memory, user: str | None, tenant: str | None) -> str:
    """Words for a name that matched nothing. They may name another user."""
    return personal.unknown_user(memory._replica, user, tenant)
