"""Giving each insert a Yjs client id.

Among inserts at one place, Yjs puts the lowest client id first, and we want the deepest first, then
the lowest op id. Cutting an op id down to fit would let a writer grind two that collide. Client ids
never leave the process, though, so each replica just assigns distinct ones in the right order.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

EDITS_MAX = 2**20 - 1
"""On one board. With the labels, their depths fit in the 53 bits of a client id."""

# Odd, because Yrs uses a client id as its own hash. With 2**32, all ids would share their low bits,
# and merging would take quadratic time.
_LABELS = 2_654_435_761


class NoFreeClientId(Exception):
    """No client id is free between an insert's neighbours. Assign them all again."""


class ClientIds:
    def __init__(self) -> None:
        self._labels: defaultdict[int, list[tuple[bytes, int]]] = defaultdict(list)  # By depth.

    def assign(self, inserts: Iterable[tuple[int, bytes]]) -> dict[bytes, int]:
        """Client ids for new (depth, op id) pairs. The first call never raises `NoFreeClientId`."""
        gaps: defaultdict[tuple[int, int], list[bytes]] = defaultdict(list)
        for depth, op_id in sorted(inserts):
            gaps[depth, bisect_left(self._labels[depth], (op_id, 0))].append(op_id)
        assigned = {}
        for (depth, at), op_ids in reversed(gaps.items()):  # Backwards, so each `at` stays true.
            labels = self._labels[depth]
            low = labels[at - 1][1] if at else 0
            high = labels[at][1] if at < len(labels) else _LABELS
            step = (high - low) // (len(op_ids) + 1)
            if not step:
                raise NoFreeClientId
            new = [(op_id, low + step * rank) for rank, op_id in enumerate(op_ids, 1)]
            labels[at:at] = new
            assigned.update({op: (EDITS_MAX + 1 - depth) * _LABELS + label for op, label in new})
        return assigned
