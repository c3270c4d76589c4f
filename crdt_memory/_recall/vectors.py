"""Search by meaning: exact cosines over a shelf's matrix. Importing this needs numpy."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from crdt_memory._errors import Invalid

from .shelf import Passage, Shelf

Vectors = NDArray[np.float32]

_BLOCK_ROWS = 1024
_FLOOR_FROM = 20


class Matrix:
    """The unit vectors of a shelf's first `size` arrivals, in blocks, so growing copies none."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.size = 0
        self._blocks: list[Vectors] = []

    def extend(self, vectors: Vectors) -> None:
        while len(vectors):
            block, row = divmod(self.size, _BLOCK_ROWS)
            if block == len(self._blocks):
                self._blocks.append(np.empty((_BLOCK_ROWS, self.width), np.float32))
            some, vectors = vectors[: _BLOCK_ROWS - row], vectors[_BLOCK_ROWS - row :]
            self._blocks[block][row : row + len(some)] = some
            self.size += len(some)

    def blank(self, slot: int) -> None:
        if slot < self.size:
            self._blocks[slot // _BLOCK_ROWS][slot % _BLOCK_ROWS] = np.nan

    def cosines(self, query: Vectors) -> Vectors:
        self.check(query)
        cosines = np.empty(self.size, np.float32)
        for start, block in zip(range(0, self.size, _BLOCK_ROWS), self._blocks, strict=False):
            out = cosines[start : start + _BLOCK_ROWS]
            # Not `@`: its threads gain nothing on one vector, and stall when the cores are busy.
            np.einsum("ij,j->i", block[: len(out)], query, out=out)
        return cosines

    def check(self, vector: Vectors) -> None:
        if len(vector) != self.width:
            raise Invalid(
                f"The embedder gave vectors of {self.width} numbers, and now of {len(vector)}.\n"
                "hint: to change models, close the memory and open it with the new embedder."
            )


class VectorMatch:
    """One query's similarity to every passage, on the reader's shelves."""

    def __init__(self, shelves: Sequence[Shelf], query: Vectors) -> None:
        self._parts = [(shelf, shelf.matrix.cosines(query)) for shelf in shelves if shelf.matrix]
        cosines = np.concatenate(
            [cosines for _, cosines in self._parts] or [np.zeros(1, np.float32)]
        )
        # Models differ in what "unrelated" scores, so the farthest passage sets the zero, unless
        # there are too few passages for that to mean anything.
        held = np.count_nonzero(~np.isnan(cosines))  # An erased passage's row is NaN.
        floor = float(np.fmin.reduce(cosines)) if held >= _FLOOR_FROM else 0.0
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
            values = cosines[[passage.slot for passage in own]].tolist()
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
