"""What a fleet from 0.1 reads otherwise on 0.2. It names users, so show it only to an operator."""

from crdt_memory._fleet import upgrade, upgrade_changes
from crdt_memory._fleet.upgrade_changes import ChangedBelief
from crdt_memory._memory import Memory
from crdt_memory._store.queries import levels

__all__ = ["ChangedBelief", "changed_beliefs", "check_ready", "raise_level", "split_users"]


def changed_beliefs(memory: Memory) -> list[ChangedBelief]:
    return upgrade_changes.changed_beliefs(memory._replica)


def check_ready(memory: Memory, force: bool) -> list[str]:
    return upgrade.check_ready(memory._replica, force)


def raise_level(memory: Memory, force: bool) -> list[str]:
    """`fleet.upgrade`, for a caller that shows `changed_beliefs` itself."""
    return upgrade.raise_level(memory._replica, force)


def split_users(memory: Memory) -> list[str]:
    """The users with records both in a tenant and in none, some of them from level 1."""
    with memory._replica.db.read():
        return levels.split_users(memory._replica.db)
