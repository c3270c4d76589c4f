"""The vectors of one passage index. Importing this needs numpy."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crdt_memory._errors import Invalid

Vectors = NDArray[np.float32]

_BLOCK_SIZE = 1024


class Matrix:
    """Unit vectors, in blocks, so that growing copies none."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.rows: list[int] = []  # Whose vector is at each position.
        self.positions: dict[int, int] = {}
        self._blocks: list[Vectors] = []

    def add(self, rows: Sequence[int], vectors: NDArray[Any]) -> None:
        self._check(vectors[0])
        done = 0
        while done < len(rows):
            block, start = divmod(len(self.rows) + done, _BLOCK_SIZE)
            if block == len(self._blocks):
                self._blocks.append(np.empty((_BLOCK_SIZE, self.width), np.float32))
            some = vectors[done : done + _BLOCK_SIZE - start]
            self._blocks[block][start : start + len(some)] = some
            done += len(some)
        self.positions.update(zip(rows, count(len(self.rows))))
        self.rows += rows

    def remove(self, row: int) -> None:
        """The last vector takes its position."""
        if (position := self.positions.pop(row, None)) is None:
            return
        last, moved = self._vector(len(self.rows) - 1), self.rows.pop()
        if moved != row:
            self._vector(position)[:] = last
            self.rows[position], self.positions[moved] = moved, position
        last[:] = 0

    def cosines(self, query: Vectors) -> Vectors:
        """By position."""
        self._check(query)
        cosines = np.empty((len(self.rows), 1), np.float32)
        for start, block in zip(range(0, len(cosines), _BLOCK_SIZE), self._blocks, strict=False):
            out = cosines[start : start + _BLOCK_SIZE]
            # A dot product for each: `block @ query` starts threads, which stall on busy cores,
            # and rounds a vector's cosine by its position.
            np.matmul(block[: len(out), np.newaxis], query, out=out)
        return cosines[:, 0]

    def _vector(self, position: int) -> Vectors:
        vector: Vectors = self._blocks[position // _BLOCK_SIZE][position % _BLOCK_SIZE]
        return vector

    def _check(self, vector: NDArray[Any]) -> None:
        if len(vector) != self.width:
            raise Invalid(
                f"The embedder gave vectors of {self.width} numbers, and now of {len(vector)}.\n"
                "hint: to change models, close the memory and open it with the new embedder."
            )
