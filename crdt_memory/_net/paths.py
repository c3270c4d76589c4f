"""Which entries lie between what a peer has and what it asks for."""

from collections.abc import Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from crdt_memory._lru import Lru
from crdt_memory._store.database import Database
from crdt_memory._store.queries import replication
from crdt_memory._store.queries.replication import StoredEntry
from crdt_memory_integrity.entry import decode_header
from crdt_memory_integrity.refusal import Refused

_REMEMBERED_MAX = 4


class _Path(NamedTuple):
    start: int  # The position of the first entry.
    numbers: list[int]


class Paths:
    """Call inside a transaction. The cost is that of the difference, however long the chain."""

    def __init__(self, db: Database) -> None:
        self._db = db
        # The way along a forked chain is found by walking, so it is kept for the next page.
        self._remembered: Lru[bytes, _Path] = Lru(_REMEMBERED_MAX)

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
        path = self._remembered.get(target)
        skip = _reached(path, theirs) if path and path.numbers[-1] == entry.number else 0
        if path is None or not skip:
            path = self._walk(target, entry.position, theirs)
            if len(path.numbers) > 1:
                self._remembered.put(target, path)
        return path.numbers[skip : skip + count]

    def _walk(self, target: bytes, position: int, theirs: list[StoredEntry]) -> _Path:
        """Step back from the target and from their entries alike, until the two meet."""
        frontier = sorted((-one.position, one.hash) for one in theirs)
        shared = {entry_hash for _, entry_hash in frontier}
        numbers: list[int] = []
        here: bytes | None = target
        while here is not None:
            while frontier and -frontier[0][0] > position:
                above, entry_hash = heappop(frontier)
                parent = self._step(entry_hash)[1]
                if parent is not None and parent not in shared:
                    shared.add(parent)
                    heappush(frontier, (above + 1, parent))
            if here in shared:
                break
            n, here = self._step(here)
            if n is None:
                break
            numbers.append(n)
            position -= 1
        return _Path(position + 1, numbers[::-1])

    def _step(self, entry_hash: bytes) -> tuple[int | None, bytes | None]:
        """An entry's number and its parent, or neither if it is damaged."""
        row = replication.number_and_header(self._db, entry_hash)
        if row is None:
            return None, None
        try:
            return row[0], decode_header(row[1]).parent
        except (Refused, TypeError):
            return None, None


def _reached(path: _Path, theirs: list[StoredEntry]) -> int:
    """How many entries at the start of the path the peer has."""
    places = [(one.position - path.start, one.number) for one in theirs]
    on_path = [at for at, n in places if 0 <= at < len(path.numbers) and path.numbers[at] == n]
    return max(on_path, default=-1) + 1
