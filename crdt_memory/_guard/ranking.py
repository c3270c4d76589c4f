"""The best lessons for a query, without scoring every one that shares a word with it.

This is MaxScore over lists in impact order. A request's score is the weight that it shares with
the query, over its own length. Each term's lessons are listed shortest request first, so the head
of a list bounds the score of all behind it. A heap holds the heads, by that bound, beside the
lessons already scored. A scored lesson that reaches the top can be beaten by none, so the order is
exactly that of scoring them all.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from typing import NamedTuple

from .matching import Weights
from .votes import Experience


class Postings(NamedTuple):
    """The lessons that one term leads to."""

    by_length: list[tuple[float, list[bytes]]]  # Shortest first, each with its lessons in order.
    vocabulary: frozenset[str]  # Every term of their requests.

    @classmethod
    def of(cls, votes: Iterable[Experience], weights: Weights) -> "Postings":
        requests = {(vote.lesson, vote.terms) for vote in votes}
        lessons: defaultdict[float, set[bytes]] = defaultdict(set)
        for lesson, terms in requests:
            lessons[weights.length(terms)].add(lesson)
        return cls(
            [(length, sorted(lessons[length])) for length in sorted(lessons)],
            frozenset().union(*(terms for _, terms in requests)),
        )


class Query:
    """A request's terms, weighted."""

    def __init__(self, terms: frozenset[str], weights: Weights) -> None:
        self.terms = terms
        self._weights = {term: weights.of(term) for term in terms}
        self._norm = math.sqrt(math.fsum(self._weights.values()))

    def shared(self, terms: frozenset[str]) -> float:
        return math.fsum(map(self._weights.__getitem__, self.terms & terms))

    def score(self, shared: float, length: float) -> float:
        """The cosine."""
        return round(shared / (self._norm * length), 6)


def best_first(
    query: Query,
    postings: dict[str, Postings],
    others: Iterable[bytes],
    score_of: Callable[[bytes], float | None],
) -> Iterator[bytes]:
    """The lessons in `postings` and `others` that have a score, by that and then by id.

    A lesson that is not among `others` must score no more than its best request in `postings`.
    """
    # Entries are (-score, lesson, list, length's place, lesson's place). Once scored, list is -1.
    heap: list[tuple[float, bytes, int, int, int]] = []
    lists: list[tuple[float, list[tuple[float, list[bytes]]]]] = []
    seen: set[bytes] = set()

    def score(lesson: bytes) -> None:
        if lesson not in seen:
            seen.add(lesson)
            if (found := score_of(lesson)) is not None:
                heappush(heap, (-found, lesson, -1, 0, 0))

    def push_head(which: int, place: int, at: int) -> None:
        shared, by_length = lists[which]
        if place < len(by_length) and at < len(by_length[place][1]):
            length, lessons = by_length[place]
            # A length's first also stands for the longer, which may round to the same score.
            lesson = lessons[at] if at else b""
            heappush(heap, (-query.score(shared, length), lesson, which, place, at))

    # A request counts in the list of its rarest term, so later lists' bounds leave that term out.
    left = query.terms
    for term in sorted(postings, key=lambda term: -query.shared(frozenset([term]))):
        lists.append((query.shared(left & postings[term].vocabulary), postings[term].by_length))
        push_head(len(lists) - 1, 0, 0)
        left -= {term}
    for lesson in others:
        score(lesson)
    while heap:
        _, lesson, which, place, at = heappop(heap)
        if which < 0:
            yield lesson
            continue
        score(lists[which][1][place][1][at])
        push_head(which, place, at + 1)
        if not at:
            push_head(which, place + 1, 0)
