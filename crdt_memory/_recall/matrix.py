"""The vectors of one passage index. Importing this needs numpy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crdt_memory._errors import Invalid

Vectors = NDArray[np.float32]

_BLOCK_ROWS = 1024


class Matrix:
    """Unit vectors by position, in blocks, so growing copies none. A row with none is NaN."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.size = 0
        self._blocks: list[Vectors] = []

    def put(self, position: int, vector: NDArray[Any]) -> None:
        self.check(vector)
        block, row = divmod(position, _BLOCK_ROWS)
        while block >= len(self._blocks):
            self._blocks.append(np.empty((_BLOCK_ROWS, self.width), np.float32))
        skipped, self.size = range(self.size, position), max(self.size, position + 1)
        for each in skipped:
            self.blank(each)
        self._blocks[block][row] = vector

    def blank(self, position: int) -> None:
        if position < self.size:
            self._blocks[position // _BLOCK_ROWS][position % _BLOCK_ROWS] = np.nan

    def cosines(self, query: Vectors) -> Vectors:
        self.check(query)
        cosines = np.empty(self.size, np.float32)
        for start, block in zip(range(0, self.size, _BLOCK_ROWS), self._blocks, strict=False):
            out = cosines[start : start + _BLOCK_ROWS]
            # Not `@`: its threads gain nothing on one vector, and stall when the cores are busy.
            np.einsum("ij,j->i", block[: len(out)], query, out=out)
        return cosines

    def check(self, vector: NDArray[Any]) -> None:
        if len(vector) != self.width:
            raise Invalid(
                f"The embedder gave vectors of {self.width} numbers, and now of {len(vector)}.\n"
                "hint: to change models, close the memory and open it with the new embedder."
            )
