"""Which entries lie between what a peer has and what it asks for."""

from collections.abc import Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from crdt_memory._store.database import Database
from crdt_memory._store.log import among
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
        self._remembered: dict[bytes, _Path] = {}

    def toward(self, target: bytes, have: Sequence[bytes], count: int) -> list[int]:
        """Numbers of the first `count` entries, parents first."""
        db = self._db
        row = db.row("SELECT space, author, position, n FROM entries WHERE hash = ?", target)
        if row is None:
            return []
        space, author, position, n = row
        theirs = db.rows(
            "SELECT position, hash, n FROM entries"
            " WHERE hash IN carray(?) AND +space = ? AND +author = ?",
            *(among(have or [b"-"]), space, author),
        )
        heads = "SELECT count(*) FROM (SELECT 1 FROM heads WHERE space = ? AND author = ? LIMIT 2)"
        if db.row(heads, space, author)[0] == 1:
            rows = db.rows(
                "SELECT n FROM entries WHERE space = ? AND author = ?"
                " AND position > ? AND position <= ? ORDER BY position LIMIT ?",
                *(space, author, max(theirs)[0] if theirs else -1, position, count),
            )
            return [number for (number,) in rows]
        path = self._remembered.get(target)
        skip = _reached(path, theirs) if path and path.numbers[-1] == n else 0
        if path is None or not skip:
            path = self._walk(target, position, theirs)
            if len(path.numbers) > 1:
                self._remembered[target] = path
                if len(self._remembered) > _REMEMBERED_MAX:
                    del self._remembered[next(iter(self._remembered))]
        return path.numbers[skip : skip + count]

    def _walk(self, target: bytes, position: int, theirs: list[tuple[int, bytes, int]]) -> _Path:
        """Step back from the target and from their entries alike, until the two meet."""
        frontier = sorted((-at, entry_hash) for at, entry_hash, _ in theirs)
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
        row = self._db.row("SELECT n, header FROM entries WHERE hash = ?", entry_hash)
        try:
            return row[0], decode_header(row[1]).parent
        except (Refused, TypeError):
            return None, None


def _reached(path: _Path, theirs: list[tuple[int, bytes, int]]) -> int:
    """How many entries at the start of the path the peer has."""
    places = [(position - path.start, n) for position, _, n in theirs]
    on_path = [at for at, n in places if 0 <= at < len(path.numbers) and path.numbers[at] == n]
    return max(on_path, default=-1) + 1
