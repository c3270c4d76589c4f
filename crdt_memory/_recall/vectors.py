"""Search by meaning: exact cosines over an index's matrix. Importing this needs numpy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from .matrix import Vectors
from .passage import Passage
from .passage_index import PassageIndex

_FLOOR_FROM = 20
MEANING_MIN = 0.2  # Below this, two texts are on different subjects.


class VectorMatch:
    """One query's similarity to every passage, on the reader's indexes."""

    def __init__(self, indexes: Sequence[PassageIndex], query: Vectors) -> None:
        self._parts = [(index, index.matrix.cosines(query)) for index in indexes if index.matrix]
        cosines = np.concatenate(
            [cosines for _, cosines in self._parts] or [np.zeros(1, np.float32)]
        )
        # Models differ in what "unrelated" scores, so the farthest passage sets the zero, unless
        # there are too few passages for that to mean anything.
        held = np.count_nonzero(~np.isnan(cosines))  # A removed passage's row is NaN.
        floor = float(np.fmin.reduce(cosines)) if held >= _FLOOR_FROM else 0.0
        self._floor = floor if floor < np.fmax.reduce(cosines) else 0.0
        self._zero = max(self._floor, 0.0)

    def best(self, size: int, allowed: Callable[[Passage], bool] | None) -> list[Passage]:
        """The `size` nearest of the allowed passages that are alike in meaning, on each index."""
        least = self._zero + MEANING_MIN * (1 - self._zero)
        nearest = (_nearest(index, cosines, size, least) for index, cosines in self._parts)
        return [passage for found in nearest for passage in islice(filter(allowed, found), size)]

    def scores(self, pool: Sequence[Passage]) -> dict[Passage, float]:
        """How far above the floor each of these is, for those that point the query's way."""
        scores = {}
        for index, cosines in self._parts:
            size, positions = len(cosines), index.positions
            own = [p for p in pool if p.position < size and positions[p.position] is p]
            values = cosines[[passage.position for passage in own]].tolist()
            for passage, cosine in zip(own, values, strict=True):
                if cosine > 0:
                    scores[passage] = max(cosine - self._floor, 1e-6)
        return scores

    def meanings(self, scores: Mapping[Passage, float]) -> dict[Passage, float]:
        """Those `scores` that show a like meaning, on a scale from unrelated, 0, to the same, 1."""
        shift, span = self._floor - self._zero, max(1 - self._zero, 1e-6)
        scaled = {passage: (score + shift) / span for passage, score in scores.items()}
        return {passage: value for passage, value in scaled.items() if value >= MEANING_MIN}


def _nearest(index: PassageIndex, cosines: Vectors, size: int, least: float) -> Iterator[Passage]:
    """Passages by falling similarity, down to `least`, sorting no more of them than are taken."""
    distances, ceiling = least - cosines, -np.inf
    while ceiling < 0:
        cut = np.partition(distances, size)[size] if size < len(distances) else 0.0
        cut = cut if cut < 0 else 0.0  # Also where it is NaN: a blank row.
        block = np.flatnonzero((distances > ceiling) & (distances <= cut) & (distances < 0))
        for position in block[np.argsort(distances[block], kind="stable")].tolist():
            if passage := index.positions[position]:
                yield passage
        ceiling, size = cut, size * 8 + 8
