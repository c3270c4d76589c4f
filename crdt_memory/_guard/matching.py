"""How well a stored request matches a query.

Words are weighted by statistics of the agreed lessons alone, in which each lesson counts once. An
experience that is below the quorum moves no score, and repeating one that is above it adds nothing.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable

from crdt_memory_integrity.detectors.text import STOP_WORDS, stem, words

# Bounds what one request can cost every later read.
TERMS_MAX = 256
_TERM_CHARACTERS = 6


def _term(word: str) -> str:
    return stem(word)[:_TERM_CHARACTERS]


_WEAK = frozenset(_term(word) for word in STOP_WORDS)


def terms(text: str, *, without: Collection[str] = ()) -> frozenset[str]:
    """What a request asks, apart from its values. Small words stay: "when" is not "how many"."""
    said = [word for word in words(text) if word.isalpha() or not any(map(str.isdigit, word))]
    kept = [_term(word) for word in said if word not in without]
    if _WEAK.issuperset(kept):
        kept = [_term(word) for word in said]
    return frozenset(list(dict.fromkeys(kept))[:TERMS_MAX])


def telling(asked: frozenset[str]) -> frozenset[str]:
    """The terms that can make a match on their own; the rest only add to one."""
    return asked - _WEAK


class Weights:
    """Each term's weight: high if few lessons use it, and if their users use it alike."""

    def __init__(self) -> None:
        self._lessons = 0
        self._used: Counter[str] = Counter()
        self._agreed: Counter[str] = Counter()
        self._weights: dict[str, float] = {}
        self._lengths: dict[frozenset[str], float] = {}

    def count(self, used: Iterable[str], agreed: Iterable[str], step: int) -> None:
        """Add a lesson (`step` 1), or take one away (-1), by the terms of its requests."""
        self._lessons += step
        for counter, counted in ((self._used, used), (self._agreed, agreed)):
            for term in counted:
                counter[term] += step
                if not counter[term]:
                    del counter[term]
        self._weights.clear()
        self._lengths.clear()

    def forget(self, request: frozenset[str]) -> None:
        """Keep nothing of a request that is no longer stored."""
        self._lengths.pop(request, None)

    def of(self, term: str) -> float:
        """One term's weight, squared as a cosine needs it."""
        weight = self._weights.get(term)
        if weight is None:
            rarity = math.log(1 + (self._lessons + 1) / (self._used[term] + 1))
            weight = rarity**2 * (self._agreed[term] + 0.5) / (self._used[term] + 2)
            if term in self._used:
                self._weights[term] = weight
        return weight

    def length(self, request: frozenset[str]) -> float:
        """A stored request's norm, remembered until the weights change."""
        length = self._lengths.get(request)
        if length is None:
            length = self._lengths[request] = math.sqrt(self.total(request))
        return length

    def total(self, found: Iterable[str]) -> float:
        """An exact sum, so that the order of a set cannot change a score."""
        return math.fsum(map(self.of, found))
