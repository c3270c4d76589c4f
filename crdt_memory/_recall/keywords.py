"""BM25, with every statistic taken from the reader's own shelves."""

import heapq
import math
from collections.abc import Iterable, Sequence
from itertools import compress, repeat
from operator import add, attrgetter, mul
from typing import NamedTuple

import apsw

from crdt_memory._store import text_index

from .query import keywords
from .request import Allowed
from .shelf import Passage, Postings, Shelf, Terms

K1 = 1.2
B = 0.75
TERMS_LOOKED_UP_MAX = 64
TERMS_SCORED_MAX = 24  # The rarest.
POSTINGS_CACHED_MAX = 1_000_000  # About 70 MB.
_FRESHEN_MAX = 100
_POSTINGS_PER_TERM = 10  # What a term costs in memory by itself.

NEWEST = attrgetter("when", "id", "part")
"""Breaks ties alike on every replica, which the order of storing would not."""


class _Term(NamedTuple):
    rarity: float
    impacts: dict[Passage, float]
    most: float  # The most that it adds to any passage.


class KeywordMatch:
    """One query's terms, looked up."""

    def __init__(self, db: apsw.Connection, shelves: Sequence[Shelf], query: str) -> None:
        total = sum(len(shelf.by_row) for shelf in shelves)
        for shelf in shelves:
            _freshen(db, shelf)
        terms = []
        for term in _terms(db, query):
            impacts, most = _postings(db, shelves, term)
            if impacts:
                rarity = math.log(1 + (total - len(impacts) + 0.5) / (len(impacts) + 0.5))
                terms.append(_Term(rarity, impacts, rarity * most))
        self._terms = sorted(terms, key=lambda term: -term.rarity)[:TERMS_SCORED_MAX]

    def best(self, size: int, allowed: Allowed | None) -> list[Passage]:
        """The `size` best of the allowed passages.

        Terms are taken rarest first, until the rest together could not lift a passage past the
        leaders (MaxScore). So the long lists of common words are seldom read.
        """
        leaders: dict[Passage, float] = {}
        seen: set[Passage] = set()
        cut = 0.0
        for index, term in enumerate(self._terms):
            rest = self._terms[index:]
            if sum(later.most for later in rest) < cut:
                break
            new = list(filter(allowed, term.impacts.keys() - seen if seen else term.impacts))
            seen.update(term.impacts)
            scores = _sum_of(rest, new)
            if len(leaders) + len(new) >= size:
                cut = sorted([*leaders.values(), *scores])[-size]
            leaders = {passage: score for passage, score in leaders.items() if score >= cut}
            leaders.update(compress(zip(new, scores, strict=True), map(cut.__le__, scores)))
        above = [passage for passage, score in leaders.items() if score > cut]
        level = leaders.keys() - above
        return above + heapq.nlargest(size - len(above), level, key=NEWEST)

    def scores(self, pool: Iterable[Passage]) -> dict[Passage, float]:
        """The score of each of these passages that holds any term."""
        members = list(pool)
        scores = _sum_of(self._terms, members)
        return dict(compress(zip(members, scores, strict=True), scores))


def _sum_of(terms: Sequence[_Term], passages: list[Passage]) -> list[float]:
    # Chained `map`s keep the loop over passages in C.
    scores: Iterable[float] = repeat(0.0, len(passages))
    for term in terms:
        impacts = map(term.impacts.get, passages, repeat(0.0))
        scores = map(add, scores, map(mul, impacts, repeat(term.rarity)))
    return list(scores)


def _terms(db: apsw.Connection, query: str) -> list[str]:
    """Stems, then phrases, which are told apart by a leading space."""
    wanted = keywords(query)
    stems = list(dict.fromkeys(text_index.stems(db, wanted.words)))
    stems.sort(key=len, reverse=True)  # In a pasted page, longer words tend to be the telling ones.
    phrases = [f" {phrase}" for phrase in wanted.phrases]
    return stems[:TERMS_LOOKED_UP_MAX] + phrases[:TERMS_LOOKED_UP_MAX]


def _postings(db: apsw.Connection, shelves: Sequence[Shelf], term: str) -> Postings:
    if unread := [shelf for shelf in shelves if term not in shelf.terms.postings]:
        look_up = text_index.phrase_counts if term[0] == " " else text_index.word_counts
        counts = look_up(db, term)
        for shelf in unread:
            held = zip(map(shelf.by_row.get, counts), counts.values(), strict=True)
            _post(shelf.terms, term, held)
    found = [shelf.terms.postings[term] for shelf in shelves]
    found = [postings for postings in found if postings.impacts] or found[:1]
    if len(found) == 1:
        return found[0]
    return Postings(found[0].impacts | found[1].impacts, max(found[0].most, found[1].most))


def _freshen(db: apsw.Connection, shelf: Shelf) -> None:
    """Add the last few writes to the cached terms, or else start the cache again."""
    terms, arrived = shelf.terms, len(shelf.arrivals)
    # The mean length moves in steps, so that one more note does not change every impact.
    mean_chars = 1.1 ** round(math.log(max(shelf.chars, 1) / max(len(shelf.by_row), 1), 1.1))
    stale = terms.mean_chars != mean_chars or arrived - terms.arrivals > _FRESHEN_MAX
    if stale or terms.size > POSTINGS_CACHED_MAX:
        shelf.terms = Terms(mean_chars, arrived)
        return
    for passage in filter(None, shelf.arrivals[terms.arrivals :]):
        for stem, count in text_index.stem_counts(db, passage.row).items():
            if stem in terms.postings:
                _post(terms, stem, [(passage, count)])
    if terms.arrivals != arrived:
        terms.postings = {term: held for term, held in terms.postings.items() if term[0] != " "}
        terms.arrivals = arrived


def _post(terms: Terms, term: str, counts: Iterable[tuple[Passage | None, int]]) -> None:
    base, per_char = K1 * (1 - B), K1 * B / terms.mean_chars
    impacts = {
        passage: count / (count + base + per_char * passage.chars)
        for passage, count in counts
        if passage is not None
    }
    terms.size += len(impacts) + _POSTINGS_PER_TERM
    most = max(impacts.values(), default=0.0)
    if earlier := terms.postings.get(term):
        earlier.impacts.update(impacts)
        impacts, most = earlier.impacts, max(most, earlier.most)
    terms.postings[term] = Postings(impacts, most)
