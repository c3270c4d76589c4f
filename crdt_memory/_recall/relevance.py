"""Relevance: how well a hit answers a query, from 0 to 1, on one scale for every query.

A score cannot say that, since the best match of any query is scaled to 1. Relevance starts from how
much of the query a passage covers, in words and in meaning. A passage that is ranked up by its
context, as an answer is by its question, shares in the best coverage that the query found.
"""

from collections.abc import Mapping

from .passage import Passage

THRESHOLD = 0.33
"""The documented `min_relevance`: most questions on another subject find nothing above it."""
_AS_GOOD_FROM = 0.8  # A hit with this share of the best score shares in all of that coverage.
# With vectors, words and meaning count alike, and either alone counts for a little less.
_EACH = 0.45
_ALONE = 0.12


class Relevance:
    """The relevance of each candidate of one query."""

    def __init__(
        self, words: Mapping[Passage, float], meanings: Mapping[Passage, float] | None, best: float
    ) -> None:
        """`meanings` is None without vectors. `best` is the highest score of any candidate."""
        self._words, self._meanings, self._best = words, meanings, best
        most = (max(each.values(), default=0.0) for each in (words, meanings or {}))
        self._strength = self._blend(*most)

    def of(self, passage: Passage, score: float) -> float:
        own = self._blend(self._words.get(passage, 0.0), (self._meanings or {}).get(passage, 0.0))
        share = min(score / (_AS_GOOD_FROM * self._best), 1.0) if self._best else 0.0
        return round(max(own, share * self._strength), 4)

    def _blend(self, words: float, meaning: float) -> float:
        if self._meanings is None:
            return words
        return max(_EACH * (words + meaning), words - _ALONE, meaning - _ALONE)
