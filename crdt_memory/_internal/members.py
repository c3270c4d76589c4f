"""What a replica knows of members beyond their grants. Show it only to an operator."""

from datetime import datetime

from crdt_memory._memory import Memory
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.queries import members


def last_writes(memory: Memory) -> dict[str, datetime]:
    """By member's key."""
    with memory._replica.db.read():
        times = members.last_writes(memory._replica.db)
    return {key.hex(): to_datetime(time) for key, time in times.items()}
