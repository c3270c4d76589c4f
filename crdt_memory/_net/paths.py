"""Which entries lie between what a peer has and what it asks for."""

from collections.abc import Sequence
from heapq import heapify, heappop, heappush
from itertools import islice

from crdt_memory._store.bridged import BridgedChain, bridged
from crdt_memory._store.queries import replication
from crdt_memory._store.queries.replication import StoredEntry
from crdt_memory._store.replica import Replica
from crdt_memory_sync.lru import Lru

_REMEMBERED_MAX = 4

_Path = dict[int, int]
"""By each entry's number, parents first: how many lie before it."""


class Paths:
    """Call inside a transaction. The cost is that of the difference, however long the chain."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._db = replica.db
        # The way along a forked chain is found by walking, so it is kept for the next page.
        self._remembered: Lru[tuple[int, bytes], _Path] = Lru(_REMEMBERED_MAX)

    def toward(self, target: bytes, have: Sequence[bytes], count: int) -> list[int]:
        """Numbers of the first `count` entries, parents first."""
        db = self._db
        entry = replication.entry(db, target)
        if entry is None:
            return []
        chain = entry.space, entry.author
        theirs = [one for one in replication.entries(db, have) if (one.space, one.author) == chain]
        if not replication.is_forked(db, chain):
            reached = max((one.position for one in theirs), default=-1)
            return replication.numbers_between(db, chain, reached, entry.position, count)
        key = replication.log_end(db).generation, target
        path = self._remembered.get(key) or {}
        skip = max((path.get(one.number, -1) for one in theirs), default=-1) + 1
        if not skip:
            path = self._walk(entry, theirs)
            if len(path) > 1:
                self._remembered.put(key, path)
        return list(islice(path, skip, skip + count))

    def _walk(self, target: StoredEntry, theirs: list[StoredEntry]) -> _Path:
        """Step back from the target and from their entries alike, until they meet."""
        checkpoints = self._replica.authority().checkpoints()
        chain = bridged(self._db, checkpoints, target.space, target.author)
        is_shared = {target: False, **dict.fromkeys(theirs, True)}
        frontier = [(-one.position, one) for one in is_shared]
        heapify(frontier)
        unshared, numbers = int(not is_shared[target]), []
        while unshared:
            here = heappop(frontier)[1]
            if not (shared := is_shared[here]):
                numbers.append(here.number)
                unshared -= 1
            for parent in self._parents(here, chain):
                if parent not in is_shared:
                    is_shared[parent] = shared
                    unshared += not shared
                    heappush(frontier, (-parent.position, parent))
                elif shared and not is_shared[parent]:
                    is_shared[parent] = True
                    unshared -= 1
        return {number: before for before, number in enumerate(reversed(numbers))}

    def _parents(self, entry: StoredEntry, chain: BridgedChain | None) -> list[StoredEntry]:
        """None if it is damaged. Several only across false bridges."""
        parent = replication.parent_of(self._db, entry.number)
        if type(parent) is not bytes:
            return []
        found = replication.entries(self._db, [parent])
        if chain and not found:
            found = replication.entries(self._db, chain.below(entry.position, parent).held)
        return [one for one in found if one.position < entry.position]
