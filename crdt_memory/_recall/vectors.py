"""Search by meaning: exact cosines over a shelf's matrix. Importing this needs numpy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crdt_memory._errors import Invalid

from .shelf import Passage, Shelf

Vectors = NDArray[np.float32]


class Matrix:
    """The unit vectors of a shelf's first `size` arrivals."""

    def __init__(self, width: int, capacity: int) -> None:
        self._rows: Vectors = np.zeros((capacity, width), np.float32)
        self.size = 0

    @property
    def rows(self) -> Vectors:
        return self._rows[: self.size]

    def extend(self, vectors: Vectors) -> None:
        end = self.size + len(vectors)
        if end > len(self._rows):
            self._rows.resize((end + end // 8, self._rows.shape[1]), refcheck=False)
        self._rows[self.size : end] = vectors
        self.size = end

    def blank(self, slot: int) -> None:
        if slot < self.size:
            self._rows[slot] = np.nan


class VectorMatch:
    """One query's similarity to every passage, on the reader's shelves."""

    def __init__(self, shelves: Sequence[Shelf], query: Vectors) -> None:
        self._parts: list[tuple[Shelf, Vectors]] = []
        for shelf in shelves:
            if shelf.matrix is not None:
                check_width(shelf.matrix.rows, query)
                self._parts.append((shelf, shelf.matrix.rows @ query))
        cosines = np.concatenate([cosines for _, cosines in self._parts] or [np.zeros(1)])
        # Models differ in what "unrelated" scores, so the farthest passage sets the zero, unless
        # there are too few passages for that to mean anything.
        floor = float(np.fmin.reduce(cosines)) if len(cosines) >= 20 else 0.0
        self._floor = floor if floor < np.fmax.reduce(cosines) else 0.0

    def best(self, size: int, allowed: Callable[[Passage], bool] | None) -> list[Passage]:
        """The `size` nearest of the allowed passages, on each shelf."""
        nearest = (_nearest(shelf, cosines, size) for shelf, cosines in self._parts)
        return [passage for found in nearest for passage in islice(filter(allowed, found), size)]

    def scores(self, pool: Sequence[Passage]) -> dict[Passage, float]:
        """How far above the floor each of these is, for those that point the query's way."""
        scores = {}
        for shelf, cosines in self._parts:
            size, arrivals = len(cosines), shelf.arrivals
            own = [p for p in pool if p.slot < size and arrivals[p.slot] is p]
            # Rounded, as the last digits depend on where in the matrix a row happens to be.
            values = cosines[[passage.slot for passage in own]].round(5).tolist()
            for passage, cosine in zip(own, values, strict=True):
                if cosine > 0:
                    scores[passage] = max(cosine - self._floor, 1e-6)
        return scores


def _nearest(shelf: Shelf, cosines: Vectors, size: int) -> Iterator[Passage]:
    """Passages by falling similarity, sorting no more of them than are taken."""
    distances, ceiling = -cosines, -np.inf
    while ceiling < 0:
        cut = np.partition(distances, size)[size] if size < len(distances) else 0.0
        cut = cut if cut < 0 else 0.0  # Also where it is NaN: an erased row.
        block = np.flatnonzero((distances > ceiling) & (distances <= cut) & (distances < 0))
        for slot in block[np.argsort(distances[block], kind="stable")].tolist():
            if passage := shelf.arrivals[slot]:
                yield passage
        ceiling, size = cut, size * 8 + 8


def check_width(rows: NDArray[Any], vector: Vectors) -> None:
    if rows.shape[1] != len(vector):
        raise Invalid(
            f"The embedder gave vectors of {rows.shape[1]} numbers, and now of {len(vector)}.\n"
            "hint: to change models, close the memory and open it with the new embedder."
        )
