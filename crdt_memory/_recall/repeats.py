"""Keeping near-duplicates from crowding out the rest. They are ranked lower, and never merged."""

from collections.abc import Callable

import apsw

from crdt_memory._store import text_index

from .passage import Passage

REPEAT = 0.8  # What is left of a score, for each better hit that says nearly the same.
REPEAT_MIN = 0.4
_ALIKE_FROM = 0.7  # The share of their words that two notes have in common, numbers aside.
_SHARED_MIN = 3  # In "room 12", the number is the point.
_COMPARED_MAX = 32
_CROWD_FROM = 3
_LENGTH_SPREAD = 0.15


class Repeats:
    """The notes that one ranking has taken so far."""

    def __init__(self, db: apsw.Connection) -> None:
        self._db = db
        self._taken: list[Passage] = []
        self._words: dict[Passage, frozenset[str]] = {}

    def clear(self) -> None:
        self._taken.clear()

    def take(self, passage: Passage) -> None:
        if passage.predicate is None and len(self._taken) < _COMPARED_MAX:
            self._taken.append(passage)

    def factor(self, passage: Passage, least: float, k: int) -> float:
        """What to scale a score by. Another passage of the same note counts as a repeat.

        Up to half of `k` notes are too few to crowd the rest out, and keep the factor `least`.
        """
        if passage.predicate is not None:
            return 1.0
        parts = sum(other.n == passage.n for other in self._taken)
        alike = sum(other.n != passage.n and self._alike(other, passage) for other in self._taken)
        factor = max(REPEAT ** (parts + alike), REPEAT_MIN)
        return max(factor, min(least, 1.0)) if not parts and alike < k // 2 else factor

    def outside_crowd(self) -> Callable[[int], bool] | None:
        """If many of those taken are alike, a test of length that their other copies fail."""
        for passage in self._taken[:_CROWD_FROM]:
            if sum(self._alike(passage, other) for other in self._taken) > _CROWD_FROM:
                chars = passage.chars
                return lambda other: abs(other - chars) > _LENGTH_SPREAD * chars
        return None

    def _alike(self, one: Passage, other: Passage) -> bool:
        if not 0.5 * one.chars <= other.chars <= 2 * one.chars or one.subjects != other.subjects:
            return False
        ours, theirs = self._words_of(one), self._words_of(other)
        shared = len(ours & theirs)
        return shared >= max(_SHARED_MIN, _ALIKE_FROM * (len(ours) + len(theirs) - shared))

    def _words_of(self, passage: Passage) -> frozenset[str]:
        if passage not in self._words:
            held = passage.stems
            stems = held.split() if held else text_index.stems_of_row(self._db, passage.row)
            self._words[passage] = frozenset(stem for stem in stems if not stem.isdigit())
        return self._words[passage]
