"""Choosing the best of many scored rows, while reading few of their passages."""

import heapq
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Set
from itertools import islice
from typing import NamedTuple

from .passage_index import PassageIndex
from .request import Allowed


class Sieve(NamedTuple):
    """What a passage must pass. Only `test` needs it to be read from the store."""

    test: Allowed | None = None
    when: Callable[[float], bool] | None = None
    rows: Set[int] | None = None
    chars: Callable[[int], bool] | None = None


def leaders(index: PassageIndex, scores: Mapping[int, float], size: int, sieve: Sieve) -> list[int]:
    """The `size` rows that score highest and pass, in no order. Of equals, the newest."""
    among = scores.keys() if sieve.rows is None else scores.keys() & sieve.rows
    rows = sorted(among, key=scores.__getitem__, reverse=True)
    found: list[int] = []
    start, step = 0, size
    while start < len(rows) and len(found) < size:
        least = scores[rows[min(start + step, len(rows)) - 1]]
        end = bisect_right(rows, -least, start, key=lambda row: -scores[row])
        block = _sifted(index, rows[start:end], sieve)
        if sieve.test and len(block) > 2 * step:  # A long tie, of which the newest may be enough.
            ages = index.table.ages(block)
            block.sort(key=lambda row: (scores[row], ages[row]), reverse=True)
            found += islice(_tested(index, block, sieve.test, step), size)
        else:
            found += _tested(index, block, sieve.test, len(block) + 1) if sieve.test else block
        start, step = end, 2 * step
    if len(found) <= size:
        return found
    cut = scores[found[size - 1]]
    above = [row for row in found if scores[row] > cut]
    level = index.table.ages([row for row in found if scores[row] == cut])
    return above + [row for *_, row in heapq.nlargest(size - len(above), level.values())]


def _sifted(index: PassageIndex, rows: list[int], sieve: Sieve) -> list[int]:
    if sieve.when:
        times = index.table.times(rows)
        rows = [row for row in rows if sieve.when(times[row])]
    if sieve.chars:
        lengths = index.table.lengths(rows)
        rows = [row for row in rows if sieve.chars(lengths[row])]
    return rows


def _tested(index: PassageIndex, rows: list[int], test: Allowed, step: int) -> Iterator[int]:
    for start in range(0, len(rows), step):
        yield from (p.row for p in filter(test, index.passages(rows[start : start + step])))
