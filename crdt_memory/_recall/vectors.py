"""Search by meaning: exact cosines over an index's matrix. Importing this needs numpy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from .matrix import Matrix, Vectors
from .passage import Passage
from .passage_index import PassageIndex
from .sieve import Sieve, leaders

_FLOOR_FROM = 20
MEANING_MIN = 0.2  # Below this, two texts are on different subjects.


class VectorMatch:
    """One query's similarity to every passage, on the reader's indexes."""

    def __init__(self, indexes: Sequence[PassageIndex], query: Vectors) -> None:
        self._parts = [
            (index, matrix, matrix.cosines(query))
            for index in indexes
            if (matrix := index.matrix) and matrix.rows
        ]
        # Models differ in what "unrelated" scores, so the farthest passage sets the zero, unless
        # there are too few passages for that to mean anything.
        held = [cosines for *_, cosines in self._parts]
        floor = float(min(c.min() for c in held)) if sum(map(len, held)) >= _FLOOR_FROM else 0.0
        self._floor = floor if any(floor < cosines.max() for cosines in held) else 0.0
        self._zero = max(self._floor, 0.0)

    def best(self, size: int, sieve: Sieve) -> list[Passage]:
        """The `size` nearest of the passages that pass and are alike in meaning, on each index."""
        least = self._zero + MEANING_MIN * (1 - self._zero)
        return [
            passage
            for index, matrix, cosines in self._parts
            for passage in index.passages(_nearest(index, matrix, cosines, least, size, sieve))
        ]

    def scores(self, pool: Sequence[Passage]) -> dict[Passage, float]:
        """How far above the floor each of these is, for those that point the query's way."""
        scores = {}
        for _, matrix, cosines in self._parts:
            own = [passage for passage in pool if passage.row in matrix.positions]
            values = cosines[[matrix.positions[passage.row] for passage in own]].tolist()
            for passage, cosine in zip(own, values, strict=True):
                if cosine > 0:
                    scores[passage] = max(cosine - self._floor, 1e-6)
        return scores

    def meanings(self, scores: Mapping[Passage, float]) -> dict[Passage, float]:
        """Those `scores` that show a like meaning, on a scale from unrelated, 0, to the same, 1."""
        shift, span = self._floor - self._zero, max(1 - self._zero, 1e-6)
        scaled = {passage: (score + shift) / span for passage, score in scores.items()}
        return {passage: value for passage, value in scaled.items() if value >= MEANING_MIN}


def _nearest(
    index: PassageIndex, matrix: Matrix, cosines: Vectors, least: float, size: int, sieve: Sieve
) -> list[int]:
    """The `leaders` among the rows above `least`, looking at few more of them than are taken."""
    positions = np.flatnonzero(cosines > least)
    found: list[int] = []
    count = size
    while len(positions) and len(found) < size:
        left = cosines[positions]
        taken = left >= (np.partition(left, -count)[-count] if count < len(left) else least)
        rows = map(matrix.rows.__getitem__, positions[taken].tolist())
        scores = dict(zip(rows, left[taken].tolist(), strict=True))
        found += leaders(index, scores, size - len(found), sieve)
        positions, count = positions[~taken], count * 8
    return found
