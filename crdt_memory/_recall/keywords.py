"""BM25, with every statistic taken from the reader's own indexes."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress, repeat
from operator import add, attrgetter, mul
from typing import NamedTuple

import apsw

from crdt_memory._store import text_index

from .passage import Passage
from .passage_index import PassageIndex, Postings, Terms
from .query import keywords
from .request import Allowed

K1 = 1.2
B = 0.75
TERMS_LOOKED_UP_MAX = 64
TERMS_SCORED_MAX = 24  # The rarest.
POSTINGS_CACHED_MAX = 1_000_000  # About 70 MB.
# SQLite answers for every user and all history at once, so a small index reads its own passages.
SCANNED_MAX = 2000
_POSTINGS_PER_TERM = 10  # What a term costs in memory by itself.

NEWEST = attrgetter("when", "id", "part")
"""Breaks ties alike on every replica, which the order of storing would not."""


class _Term(NamedTuple):
    text: str
    rarity: float
    impacts: dict[Passage, float]
    most: float  # The most that it adds to any passage.


class KeywordMatch:
    """One query's terms, looked up."""

    def __init__(self, db: apsw.Connection, indexes: Sequence[PassageIndex], query: str) -> None:
        total = sum(len(index) for index in indexes)
        for index in indexes:
            _freshen(db, index)
        terms = []
        self._rarities = 0.0
        for term in _terms(db, query):
            impacts, most = _postings(db, indexes, term)
            rarity = math.log(1 + (total - len(impacts) + 0.5) / (len(impacts) + 0.5))
            self._rarities += rarity
            if impacts:
                terms.append(_Term(term, rarity, impacts, rarity * most))
        self._terms = sorted(terms, key=lambda term: -term.rarity)[:TERMS_SCORED_MAX]

    def best(self, size: int, allowed: Allowed | None) -> list[Passage]:
        """The `size` best of the allowed passages.

        Terms are taken rarest first, until the rest together could not lift a passage past the
        leaders (MaxScore). So the long lists of common words are seldom read.
        """
        leaders: dict[Passage, float] = {}
        seen: set[Passage] = set()
        cut = 0.0
        for at, term in enumerate(self._terms):
            rest = self._terms[at:]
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

    def held(self, passage: Passage) -> dict[str, float]:
        """The terms that a passage holds, each with its share of the query's rarity."""
        return {t.text: t.rarity / self._rarities for t in self._terms if passage in t.impacts}

    def coverage(self, pool: Iterable[Passage]) -> dict[Passage, float]:
        """The share of the query's rarity that each of these passages holds."""
        whole = self._rarities or 1.0
        return {p: sum(t.rarity for t in self._terms if p in t.impacts) / whole for p in pool}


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


def _postings(db: apsw.Connection, indexes: Sequence[PassageIndex], term: str) -> Postings:
    for index in indexes:
        if term not in index.terms.postings:
            _post(index.terms, term, _counts(db, index, term))
    found = [index.terms.postings[term] for index in indexes]
    found = [postings for postings in found if postings.impacts] or found[:1]
    if len(found) == 1:
        return found[0]
    return Postings(found[0].impacts | found[1].impacts, max(found[0].most, found[1].most))


def _counts(
    db: apsw.Connection, index: PassageIndex, term: str
) -> Iterable[tuple[Passage | None, int]]:
    """How often each passage holds a word. A phrase counts once."""
    is_phrase = term[0] == " "
    if len(index) > SCANNED_MAX:
        counts = (text_index.phrase_counts if is_phrase else text_index.word_counts)(db, term)
        return zip(map(index.by_row.get, counts), counts.values(), strict=True)
    stems = text_index.stems(db, term)[: text_index.PHRASE_WORDS_MAX] if is_phrase else [term]
    wanted, found = _spaced(stems), []
    for passage in index.by_row.values() if stems else ():
        if passage.stems is None:
            passage.stems = _spaced(text_index.stems_of_row(db, passage.row))
        if wanted in passage.stems:
            found.append((passage, 1 if is_phrase else passage.stems.count(wanted)))
    return found


def _spaced(stems: list[str]) -> str:
    """Each stem between spaces of its own, so that a substring is a run of whole stems."""
    return f" {'  '.join(stems)} "


def _freshen(db: apsw.Connection, index: PassageIndex) -> None:
    """Bring the cached terms up to date with the last few writes, or else start them again."""
    terms = index.terms
    # The mean length moves in steps, so that one more note does not change every impact.
    mean_chars = 1.1 ** round(math.log(max(index.chars, 1) / max(len(index), 1), 1.1))
    pending, terms.pending = terms.pending, []
    index.terms = Terms(mean_chars)  # Until the end, so that an interruption leaves none stale.
    if terms.mean_chars != mean_chars or terms.size > POSTINGS_CACHED_MAX:
        return
    for passage in pending:
        for stem, count in Counter(text_index.stems_of_row(db, passage.row)).items():
            if stem in terms.postings and index.has(passage):
                _post(terms, stem, [(passage, count)])
            elif stem in terms.postings:
                terms.postings[stem].impacts.pop(passage, None)
    if pending:
        terms.postings = {term: held for term, held in terms.postings.items() if term[0] != " "}
    index.terms = terms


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
