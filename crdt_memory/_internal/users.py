"""What a replica holds of a user, in every space. Show it only to an operator."""

from crdt_memory._files import personal
from crdt_memory._memory import Memory


def records_held(memory: Memory, user: str) -> int:
    return len(personal.ops_of(memory._replica, user))


def unknown_user(memory: Memory, user: str) -> str:
    """Words for a name that matched nothing. They may name another user."""
    return personal.unknown_user(memory._replica, user)
