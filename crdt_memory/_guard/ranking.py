"""The best lessons for a query, without scoring every one that shares a word with it.

This is MaxScore over lists in impact order. A request's score is the weight that it shares with
the query, over its own length. Each term's lessons are listed shortest request first, so the head
of a list bounds the score of all behind it. A heap holds the heads, by that bound, beside the
lessons already met. Those wait under a closer bound, and are scored if that reaches the top. A
scored lesson that reaches the top can be beaten by none, so the order is that of scoring them all.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from heapq import heappop, heappush
from typing import NamedTuple

from .matching import Weights, telling
from .votes import Experience

_SCORED, _BOUNDED = -2, -1


class LessonPostings(NamedTuple):
    """The lessons that one term leads to."""

    by_length: list[tuple[float, list[bytes]]]  # Shortest first, each with its lessons in order.
    vocabulary: frozenset[str]  # Every term of their requests.

    @classmethod
    def of(
        cls, requests: Collection[tuple[bytes, frozenset[str]]], weights: Weights
    ) -> "LessonPostings":
        """Each request is a lesson's id, and terms."""
        lessons: defaultdict[float, set[bytes]] = defaultdict(set)
        shortest: dict[bytes, float] = {}
        for lesson, terms in requests:
            shortest[lesson] = min(weights.length(terms), shortest.get(lesson, math.inf))
        for lesson, length in shortest.items():
            lessons[length].add(lesson)
        return cls(
            [(length, sorted(lessons[length])) for length in sorted(lessons)],
            frozenset().union(*(terms for _, terms in requests)),
        )


class Query:
    """A request's terms, weighted."""

    def __init__(self, terms: frozenset[str], weights: Weights) -> None:
        self.terms, self.needed = terms, telling(terms)
        self._weights = {term: weights.of(term) for term in terms}
        self._norm = math.sqrt(math.fsum(self._weights.values()))
        self._length = weights.length

    def matching(self, terms: frozenset[str]) -> "Query":
        """The same request, of whose terms only these can match."""
        narrowed = copy.copy(self)
        narrowed.terms, narrowed.needed = terms, telling(terms)
        return narrowed

    def ranked(
        self, requests: Mapping[frozenset[str], list[Experience]]
    ) -> list[tuple[float, list[Experience]]]:
        """The votes for each of these requests that matches, best first, with its score."""
        needed = self.needed
        rows = [(self.score_of(t), its) for t, its in requests.items() if not needed.isdisjoint(t)]
        return sorted(rows, key=lambda row: (-row[0], row[1][0].id))

    def score_of(self, request: frozenset[str]) -> float:
        return self.score(self.shared(request), self._length(request))

    def shared(self, terms: frozenset[str]) -> float:
        return math.fsum(map(self._weights.__getitem__, self.terms & terms))

    def score(self, shared: float, length: float) -> float:
        """The cosine."""
        return round(shared / (self._norm * length), 6)

    def bound(self, shared: float, length: float) -> float:
        """The most that a request can score, if it shares no more and is no shorter."""
        # A request holds all that it shares, so it is at least as long as that.
        return self.score(shared, max(length, math.sqrt(shared)))


def best_first(
    query: Query,
    postings: dict[str, LessonPostings],
    others: Iterable[bytes],
    bound_of: Callable[[bytes], float],
    score_of: Callable[[bytes], float | None],
) -> Iterator[bytes]:
    """The lessons in `postings` and `others` that have a score, by that and then by id.

    A lesson that is not among `others` must score no more than its best request in `postings`.
    A score may fall after each lesson that is given.
    """
    # Entries are (-score, lesson, list, length's place, lesson's place).
    heap: list[tuple[float, bytes, int, int, int]] = []
    lists: list[tuple[float, list[tuple[float, list[bytes]]]]] = []
    seen = set(others)

    def score(lesson: bytes) -> None:
        if (found := score_of(lesson)) is not None:
            heappush(heap, (-found, lesson, _SCORED, 0, 0))

    def push_head(which: int, place: int, at: int) -> None:
        shared, by_length = lists[which]
        if place < len(by_length) and at < len(by_length[place][1]):
            length, lessons = by_length[place]
            # A length's first also stands for the longer, which may round to the same score.
            lesson = lessons[at] if at else b""
            heappush(heap, (-query.bound(shared, length), lesson, which, place, at))

    # A request counts in the list of its rarest term, so later lists' bounds leave that term out.
    left = query.terms
    for term in sorted(postings, key=lambda term: -query.shared(frozenset([term]))):
        lists.append((query.shared(left & postings[term].vocabulary), postings[term].by_length))
        push_head(len(lists) - 1, 0, 0)
        left -= {term}
    for lesson in seen:
        score(lesson)
    while heap:
        cost, lesson, which, place, at = heappop(heap)
        if which == _SCORED and score_of(lesson) == -cost:
            yield lesson
        elif which in (_SCORED, _BOUNDED):
            score(lesson)
        else:
            if (lesson := lists[which][1][place][1][at]) not in seen:
                seen.add(lesson)
                heappush(heap, (-bound_of(lesson), lesson, _BOUNDED, 0, 0))
            push_head(which, place, at + 1)
            if not at:
                push_head(which, place + 1, 0)
