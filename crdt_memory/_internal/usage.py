"""What fills a replica: the bytes of its ops' bodies, by space and by author, and the dead ones."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from crdt_memory._memory import Memory
from crdt_memory._retention.dead_share import SAMPLE_OPS, dead_share
from crdt_memory._store.feed import LogCache, LogChanges
from crdt_memory._store.queries.volume import by_author
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.names import CONTROL


@dataclass(frozen=True, slots=True, kw_only=True)
class AuthorUsage:
    name: str
    key: str
    ops: int
    bytes: int


@dataclass(frozen=True, slots=True, kw_only=True)
class SpaceUsage:
    space: str
    ops: int
    bytes: int
    dead_bytes: int
    estimated: bool  # Whether `dead_bytes` is from a sample.
    authors: list[AuthorUsage]  # The largest first.


class _Totals:
    """By space and author. A server is asked every few seconds, so it counts only what is new."""

    def __init__(self) -> None:
        self.ops: defaultdict[str, Counter[bytes]] = defaultdict(Counter)
        self.bytes: defaultdict[str, Counter[bytes]] = defaultdict(Counter)

    def advance(self, changes: LogChanges) -> bool:
        if changes.changed:
            return False
        for space, author, ops, size in by_author(changes.db, changes.arrived):
            self.ops[space][author] += ops
            self.bytes[space][author] += size
        return True


def _cache(replica: Replica) -> LogCache[None, _Totals]:
    return replica.log_cache(lambda _: _Totals(), 1)


def usage(memory: Memory, space: str | None = None) -> list[SpaceUsage]:
    """Of one space or of each, the largest first. One with no ops is left out."""
    replica = memory._replica
    cache = replica.service(_cache)
    with cache.lock, replica.db.read(), cache.current(None) as totals:
        found = [_usage(replica, totals, each) for each in totals.ops if space in (None, each)]
    return sorted(found, key=lambda each: (-each.bytes, each.space))


def _usage(replica: Replica, totals: _Totals, space: str) -> SpaceUsage:
    rules, ops, sizes = replica.rules(), totals.ops[space], totals.bytes[space]
    authors = [
        AuthorUsage(name=rules.name(key), key=key.hex(), ops=ops[key], bytes=size)
        for key, size in sizes.most_common()
    ]
    return SpaceUsage(
        space=space,
        ops=ops.total(),
        bytes=sizes.total(),
        dead_bytes=0 if space == CONTROL else round(dead_share(replica, space) * sizes.total()),
        estimated=space != CONTROL and ops.total() > SAMPLE_OPS,
        authors=authors,
    )
