"""BM25, with every statistic taken from the reader's own shelves."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import apsw

from crdt_memory._store import text_index

from .query import keywords
from .request import Allowed
from .shelf import Passage, Shelf

K1 = 1.2
B = 0.75
TERMS_MAX = 64
POSTINGS_CACHED_MAX = 500_000
_COMMON_POSTINGS = 500


class KeywordMatch:
    """One query's terms, looked up."""

    def __init__(self, db: apsw.Connection, shelves: Sequence[Shelf], query: str) -> None:
        total = sum(len(shelf.by_row) for shelf in shelves)
        self._per_char = K1 * B * total / max(sum(shelf.chars for shelf in shelves), 1)
        postings = (_postings(db, shelves, term) for term in _terms(db, query))
        self._terms = [
            ((K1 + 1) * math.log(1 + (total - len(counts) + 0.5) / (len(counts) + 0.5)), counts)
            for counts in sorted(filter(None, postings), key=len)
        ]

    def best(self, size: int, allowed: Allowed | None) -> list[Passage]:
        """The `size` best of the allowed passages."""
        scores: dict[Passage, float] = {}
        for weight, counts in self._terms:  # The rarest first.
            # A word this common cannot lift a passage over those that hold the rarer ones, so it
            # only needs adding to them. That keeps a search's cost near its rare words' counts.
            found: Iterable[Passage]
            if len(scores) >= size and len(counts) > _COMMON_POSTINGS + 4 * len(scores):
                found = counts.keys() & scores.keys()
            else:
                found = filter(allowed, counts)
            self._add(scores, weight, counts, found)
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        if len(ranked) <= size:
            return ranked
        # Among equals at the cut, take the newest: the order of storing differs between replicas.
        cut = scores[ranked[size - 1]]
        above = [passage for passage in ranked[:size] if scores[passage] > cut]
        level = [passage for passage in ranked[len(above) :] if scores[passage] == cut]
        level.sort(key=lambda passage: (passage.when, passage.id), reverse=True)
        return above + level[: size - len(above)]

    def scores(self, pool: Iterable[Passage]) -> dict[Passage, float]:
        """The score of each of these passages that holds any term."""
        members = set(pool)
        scores: dict[Passage, float] = {}
        for weight, counts in self._terms:
            self._add(scores, weight, counts, filter(counts.__contains__, members))
        return scores

    def _add(
        self,
        scores: dict[Passage, float],
        weight: float,
        counts: Mapping[Passage, int],
        found: Iterable[Passage],
    ) -> None:
        base, per_char, so_far = K1 * (1 - B), self._per_char, scores.get
        for passage in found:
            count = counts[passage]
            gain = weight * count / (count + base + per_char * passage.chars)
            scores[passage] = so_far(passage, 0.0) + gain


def _terms(db: apsw.Connection, query: str) -> list[str]:
    """Stems, then phrases, which are told apart by a leading space."""
    wanted = keywords(query)
    stems = list(dict.fromkeys(text_index.stems(db, wanted.words)))
    if len(stems) > TERMS_MAX:  # A pasted page: its longer words tend to be the telling ones.
        stems = sorted(stems, key=len, reverse=True)[:TERMS_MAX]
    return stems + [f" {phrase}" for phrase in wanted.phrases[:TERMS_MAX]]


def _postings(db: apsw.Connection, shelves: Sequence[Shelf], term: str) -> dict[Passage, int]:
    if unread := [shelf for shelf in shelves if term not in shelf.postings]:
        look_up = text_index.phrase_counts if term[0] == " " else text_index.word_counts
        counts = look_up(db, term)
        for shelf in unread:
            cached = shelf.postings
            if len(cached) >= 1000 or sum(map(len, cached.values())) > POSTINGS_CACHED_MAX:
                cached.clear()
            by_row = shelf.by_row
            cached[term] = {by_row[row]: counts[row] for row in counts.keys() & by_row.keys()}
    found = [counts for shelf in shelves if (counts := shelf.postings[term])]
    if len(found) == 1:
        return found[0]
    return {passage: count for counts in found for passage, count in counts.items()}
