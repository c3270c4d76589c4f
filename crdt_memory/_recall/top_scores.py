"""The best BM25 scores in one index, found without scoring every passage that holds a term.

Terms are read rarest first. Whatever has not been seen scores at most the sum of what is left at
the head of each list, and the search ends when that cannot pass the leaders (MaxScore). A long list
that is needed a second time is sorted, and from then on is read best first, a little at a time (the
threshold algorithm). So a word that 20,000 passages share costs little more than a rare one.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from itertools import compress, repeat
from operator import add, mul

from .passage_index import PassageIndex, Postings
from .postings import ranked
from .sieve import Sieve, leaders

LONG_LIST = 1000
_GROWTH = 3


class _List:
    """One term's postings, and how far they have been read."""

    def __init__(self, rarity: float, postings: Postings) -> None:
        self.rarity, self.postings = rarity, postings
        self.left = len(postings.impacts)
        self.head: int | None = None  # The best row that is left, if the list is read in order.

    @property
    def bound(self) -> float:
        impacts, most = self.postings.impacts, self.postings.most
        return self.rarity * (most if self.head is None else impacts[self.head])

    def read(self, index: PassageIndex, count: int | None) -> Collection[int]:
        """At least `count` more rows. With None, which it must then always be, all of them."""
        postings = self.postings
        if count is None or len(postings.impacts) < LONG_LIST or not postings.was_read:
            self.left, postings.was_read = 0, True
            return postings.impacts
        rows, end = ranked(index, postings), self.left
        self.left = max(end - count, 0)
        self.head = rows[self.left - 1]
        return rows[self.left : end]


def top_scores(
    index: PassageIndex, terms: Sequence[tuple[float, Postings]], size: int, sieve: Sieve
) -> dict[int, float]:
    """The rows of `leaders`, with their scores. `terms` are rarities and postings, rarest first."""
    lists = [_List(rarity, postings) for rarity, postings in terms if postings.impacts]
    if sieve.rows is not None and len(sieve.rows) < sum(each.left for each in lists):
        rows = list(sieve.rows)
        scores = sum_of([(each.rarity, each.postings.impacts) for each in lists], rows)
        holders = dict(compress(zip(rows, scores, strict=True), scores))
        return {row: holders[row] for row in leaders(index, holders, size, sieve)}
    best: dict[int, float] = {}
    seen: set[int] = set()
    cut, at, count = 0.0, 0, size
    in_order = not (sieve.when or sieve.chars)  # Or few would pass, and most be read anyway.
    while lists and not (cut and _settled(index, lists, best, cut)):
        if at and _bound(lists[at:]) <= cut:  # Round again, for more of the lists before these.
            at, count = 0, count * _GROWTH
        new = [row for row in lists[at].read(index, count if in_order else None) if row not in seen]
        seen.update(new)
        scores = sum_of([(each.rarity, each.postings.impacts) for each in lists], new)
        best.update(compress(zip(new, scores, strict=True), map(cut.__le__, scores)))
        best = {row: best[row] for row in leaders(index, best, size, sieve)}
        cut = min(best.values()) if len(best) == size else 0.0
        if lists[at].left:
            at += 1
        else:
            del lists[at]
    return best


def sum_of(terms: Iterable[tuple[float, Mapping[int, float]]], rows: list[int]) -> list[float]:
    """Each row's score, from each term's rarity and impacts."""
    # Chained `map`s keep the loop over rows in C.
    scores: Iterable[float] = repeat(0.0, len(rows))
    for rarity, impacts in terms:
        scores = map(add, scores, map(mul, map(impacts.get, rows, repeat(0.0)), repeat(rarity)))
    return list(scores)


def _bound(lists: list[_List]) -> float:
    return reduce(add, [each.bound for each in lists], 0.0)  # Rounded just as a score is.


def _settled(index: PassageIndex, lists: list[_List], best: dict[int, float], cut: float) -> bool:
    """Whether no unseen row can take a leader's place."""
    if (bound := _bound(lists)) != cut:
        return bound < cut
    # One that ties has the impact of the head of every list, and so is no newer than any head.
    heads = index.table.ages([each.head for each in lists if each.head is not None])
    last = index.table.ages([row for row, score in best.items() if score == cut])
    return bool(heads) and min(heads.values()) <= min(last.values())
