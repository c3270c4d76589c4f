"""Replicas held in memory, and what a failing disk can do to them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Concatenate, ParamSpec, TypeVar

from crdt_memory._memory import Memory
from crdt_memory._net.log import ReplicaLog
from crdt_memory._store import audit, text_index
from crdt_memory._store.database import Database
from crdt_memory._store.queries import inspection
from crdt_memory._store.replica import Replica, World
from crdt_memory._store.schema import create_tables
from crdt_memory_integrity.entry import Entry, decode_entry
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_sync.log import Changes

P = ParamSpec("P")
T = TypeVar("T")

decode_once = lru_cache(maxsize=4096)(decode_entry)
"""Simulated agents share one process, so one check of a signature serves them all."""


class SimulatedLog(ReplicaLog):
    """The protocol polls at every event. Here one connection makes, and counts, all changes."""

    _polled_at = -1

    def poll(self) -> Changes | None:
        if self._polled_at == (changes := self._db.sql.total_changes()):
            return None
        found, self._polled_at = super().poll(), changes
        return found


def blank(key: SigningKey, fleet: bytes, world: World) -> Replica:
    """A replica that holds nothing yet."""
    db = _load(_empty_image())
    inspection.set_identity(db, fleet, key.public)
    return Replica(db, key, world=world)


def image_of(replica: Replica) -> bytes:
    """The bytes that a copy of its file would have."""
    with replica.db.lock:
        return replica.db.sql.serialize("main")


def reopen(image: bytes, keys: Mapping[bytes, SigningKey], world: World) -> Replica:
    """With the key that the agent had then, which a copy of its directory would hold."""
    db = _load(image)
    with db.read():
        key = keys[inspection.agent_key(db)]
    return Replica(db, key, world=world)


def drop_tail(replica: Replica, entries: int, flushed: int) -> None:
    """Forget the entries that arrived last, as a power cut can without `durable=True`."""
    with replica.db.write():
        inspection.drop_last_entries(replica.db, entries, flushed)
    audit.rebuild(replica)


def entries_of(agent: Memory) -> list[Entry]:
    """All that it holds, in order of arrival."""
    replica = agent._replica
    with replica.db.read():
        return [replica.log.entry(n) for n in inspection.entry_numbers(replica.db)]


def copy_entries(source: Memory, targets: Sequence[Memory]) -> None:
    """Give each target the entries that it lacks, of the spaces that it may read."""
    origin, control = source._replica, source._replica.control()
    for target in targets:
        held, replica = query(target, inspection.entry_hashes), target._replica
        with origin.db.read():
            listed = inspection.entries_after(origin.db, 0)
            entries = [origin.log.entry(n) for n, entry, _ in listed if entry not in held]
        readable = (e for e in entries if control.reads(replica.key.public, e.header.space))
        replica.ingest([entry.encode() for entry in readable])


def exchange(founder: Memory, agent: Memory) -> None:
    """Sync two agents by hand, with whatever the second writes on hearing the first."""
    if agent is not founder:
        copy_entries(founder, [agent])
        copy_entries(agent, [founder])


def query(
    agent: Memory, named: Callable[Concatenate[Database, P], T], *args: P.args, **kwargs: P.kwargs
) -> T:
    """Run one of the store's named queries on an agent's replica."""
    with agent._replica.db.read():
        return named(agent._replica.db, *args, **kwargs)


def _load(image: bytes) -> Database:
    db = Database(":memory:")
    db.sql.deserialize("main", image)
    return db


@cache
def _empty_image() -> bytes:
    db = Database(":memory:")
    with db.write():
        create_tables(db, b"", b"")
        text_index.create(db.sql)
    return db.sql.serialize("main")
