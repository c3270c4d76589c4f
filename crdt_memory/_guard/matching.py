"""How well a stored request matches a query.

Words are weighted by statistics of the agreed lessons alone. A word counts once for each lesson in
which two voices give it. Where a voice gives it alone, it counts once for that voice, in however
many lessons. So an experience below the quorum moves no score, and padding requests moves little.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple, TypeVar

from crdt_memory_integrity.detectors.text import STOP_WORDS, stem, words

K = TypeVar("K")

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


class RequestTerms(NamedTuple):
    """The terms of one lesson's requests."""

    seconded: frozenset[str]  # By two voices or more.
    lone: frozenset[tuple[str, bytes]]  # The others, each with its voice.


class Weights:
    """Each term's weight: high if few lessons use it, and if their users use it alike."""

    def __init__(self) -> None:
        self._lessons = 0
        self._seconded: Counter[str] = Counter()
        self._lone: dict[str, Counter[bytes]] = {}
        self._weights: dict[str, float] = {}
        self._lengths: dict[frozenset[str], float] = {}

    def replace(self, old: RequestTerms | None, new: RequestTerms | None) -> None:
        """Count one lesson anew. None is a lesson that is not shown."""
        for usage, step in ((old, -1), (new, 1)):
            if usage is not None:
                self._lessons += step
                for term in usage.seconded:
                    _count(self._seconded, term, step)
                for term, voice in usage.lone:
                    _count(self._lone.setdefault(term, Counter()), voice, step)
                    if not self._lone[term]:
                        del self._lone[term]
        self._weights.clear()
        self._lengths.clear()

    def is_shared(self, term: str) -> bool:
        """Whether two voices have given it. Any other weighs the same, given or not."""
        return term in self._seconded or len(self._lone.get(term, ())) > 1

    def forget(self, request: frozenset[str]) -> None:
        """Keep nothing of a request that is no longer stored."""
        self._lengths.pop(request, None)

    def of(self, term: str) -> float:
        """One term's weight, squared as a cosine needs it."""
        weight = self._weights.get(term)
        if weight is None:
            seconded, shared = self._seconded[term], self.is_shared(term)
            used = seconded + len(self._lone.get(term, ())) if shared else 1
            rarity = math.log(1 + (self._lessons + 1) / (used + 1))
            weight = rarity**2 * (seconded + 0.5) / (used + 2)
            if shared:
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


def _count(counter: Counter[K], key: K, step: int) -> None:
    counter[key] += step
    if not counter[key]:
        del counter[key]
