"""The dates at which the clock alone may change what an index holds."""

import heapq
from array import array
from bisect import bisect_right
from collections.abc import Sequence

from .saved import Saved, compact


class DueDates:
    """Each with the number of the op that states it."""

    def __init__(self, saved: Saved) -> None:
        self.last: int = saved.get("last date", -(2**63))  # The latest that has passed.
        self._dates: Sequence[int] = saved.get("dates", ())  # Rising.
        self._ops: Sequence[int] = saved.get("dated ops", ())
        self._heap: list[tuple[int, int]] = []  # Those that are not saved.
        self._in_heap: set[tuple[int, int]] = set()

    def watch(self, date: int, n: int, now: int) -> None:
        if date <= now:
            self.last = max(self.last, date)
        elif (date, n) not in self._in_heap:
            self._in_heap.add((date, n))
            heapq.heappush(self._heap, (date, n))

    def take(self, now: int) -> list[int]:
        """The ops whose dates have come."""
        due = []
        if passed := bisect_right(self._dates, now):
            self.last, due = max(self.last, self._dates[passed - 1]), list(self._ops[:passed])
            self._dates, self._ops = self._dates[passed:], self._ops[passed:]
        while self._heap and self._heap[0][0] <= now:
            self._in_heap.remove(first := heapq.heappop(self._heap))
            self.last = max(self.last, first[0])
            due.append(first[1])
        return due

    def save(self) -> Saved:
        coming = sorted(self._in_heap.union(zip(self._dates, self._ops, strict=True)))
        self._dates = array("q", [date for date, _ in coming])
        self._ops = compact(n for _, n in coming)
        self._heap, self._in_heap = [], set()
        return {"last date": self.last, "dates": self._dates, "dated ops": self._ops}
