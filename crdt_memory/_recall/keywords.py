"""BM25, with every statistic taken from the reader's own indexes."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import compress, repeat
from operator import add, attrgetter, mul
from typing import NamedTuple

import apsw

from crdt_memory._store import text_index

from .passage import Passage
from .passage_index import PassageIndex, Postings, Terms
from .request import Allowed
from .terms import QueryTerm, Role, terms_of

K1 = 0.9
B = 0.75
COMMON = 0.2  # The weight of a stop word that was not dropped.
OTHER_FORM = 0.9
TERMS_LOOKED_UP_MAX = 64
TERMS_SCORED_MAX = 24  # The rarest.
POSTINGS_CACHED_MAX = 1_000_000  # About 70 MB.
# SQLite answers for every user and all history at once, so a small index reads its own passages.
SCANNED_MAX = 2000
_POSTINGS_PER_TERM = 10  # What a term costs in memory by itself.
_PASSAGES_ASSUMED = 50
_WHOLE_QUERY_WORTH = 3.0
_CHANCE_FROM_CHARS = 300
_CHANCE_POWER = 0.15
_DATE_ALONE = 0.4  # "What is the weather today?" is not answered by all of today's notes.

NEWEST = attrgetter("when", "id", "part")
"""Breaks ties alike on every replica, which the order of storing would not."""


class _Term(NamedTuple):
    text: str
    rarity: float
    impacts: dict[Passage, float]
    most: float  # The most that it adds to any passage.
    worth: float  # Towards covering the query: 1 for a name or the rarest word.


class KeywordMatch:
    """One query's terms, looked up."""

    def __init__(
        self,
        db: apsw.Connection,
        indexes: Sequence[PassageIndex],
        query: str,
        *,
        also: str = "",
        names: str = "",
        terms_max: int = TERMS_LOOKED_UP_MAX,
    ) -> None:
        """`also` has words that count where they match, and are not missed where they do not.
        `names` has those that are names, however they are typed."""
        total = sum(len(index) for index in indexes)
        for index in indexes:
            _freshen(db, index)
        terms = []
        self._asked = 0.0
        for wanted in terms_of(db, query, also, names, terms_max):
            impacts, most = _any_form(db, indexes, wanted)
            rarity = math.log(1 + (total - len(impacts) + 0.5) / (len(impacts) + 0.5))
            rarity *= COMMON if wanted.role is Role.COMMON else 1.0
            worth = _worth(wanted.role, len(impacts), total)
            if wanted.role in (Role.NAME, Role.WORD) or (impacts and wanted.role is not Role.EXTRA):
                self._asked += worth
            if impacts:
                terms.append(_Term(wanted.text, rarity, impacts, rarity * most, worth))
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

    def holders(self, most: int) -> set[Passage]:
        """The passages that have a term which at most so many have."""
        return set().union(*(term.impacts for term in self._terms if len(term.impacts) <= most))

    def scores(self, pool: Iterable[Passage]) -> dict[Passage, float]:
        """The score of each of these passages that holds any term."""
        members = list(pool)
        scores = _sum_of(self._terms, members)
        return dict(compress(zip(members, scores, strict=True), scores))

    def held(self, passage: Passage) -> dict[str, float]:
        """The terms that a passage holds, each with its share of what the query asks."""
        asked = max(self._asked, sum(term.worth for term in self._terms)) or 1.0
        return {term.text: term.worth / asked for term in self._terms if passage in term.impacts}

    def coverage(
        self, pool: Iterable[Passage], dated: Allowed | None = None
    ) -> dict[Passage, float]:
        """How much of the query each passage holds, up to 1. A date counts as one rare word."""
        asked = self._asked + (dated is not None) or 1.0
        # No passage has every word of a long query, and a long passage has some by chance.
        enough = min(asked, math.sqrt(asked * _WHOLE_QUERY_WORTH))
        covered = {}
        for passage in pool:
            held = sum(term.worth for term in self._terms if passage in term.impacts)
            if passage.chars > _CHANCE_FROM_CHARS:
                held *= (_CHANCE_FROM_CHARS / passage.chars) ** _CHANCE_POWER
            if dated and dated(passage):
                held += 1.0 if held or not self._asked else _DATE_ALONE
            covered[passage] = min(held / enough, 1.0)
        return covered


def _worth(role: Role, holders: int, total: int) -> float:
    """A rarity from 0 to 1, steadied so that it means the same in a store of three notes."""
    if role is Role.NAME:
        return 1.0
    size = total + _PASSAGES_ASSUMED
    rarity = math.log(size / max(holders, 0.5)) / math.log(size / 0.5)
    return rarity / 2 if role is Role.COMMON else rarity


def _sum_of(terms: Sequence[_Term], passages: list[Passage]) -> list[float]:
    # Chained `map`s keep the loop over passages in C.
    scores: Iterable[float] = repeat(0.0, len(passages))
    for term in terms:
        impacts = map(term.impacts.get, passages, repeat(0.0))
        scores = map(add, scores, map(mul, impacts, repeat(term.rarity)))
    return list(scores)


def _any_form(db: apsw.Connection, indexes: Sequence[PassageIndex], term: QueryTerm) -> Postings:
    """The passages that hold a term or, for a little less, another form of it."""
    own = _postings(db, indexes, term.text)
    others = [found for form in term.forms if (found := _postings(db, indexes, form)).impacts]
    if not others:
        return own
    impacts = dict(own.impacts)
    for other in others:
        for passage, impact in other.impacts.items():
            impacts[passage] = max(impacts.get(passage, 0.0), OTHER_FORM * impact)
    return Postings(impacts, max(own.most, *(other.most for other in others)))


def _postings(db: apsw.Connection, indexes: Sequence[PassageIndex], term: str) -> Postings:
    for index in indexes:
        if term not in index.terms.postings:
            _post(index.terms, term, _counts(db, index, term))
    found = [index.terms.postings[term] for index in indexes]
    found = [postings for postings in found if postings.impacts] or found[:1]
    return reduce(lambda a, b: Postings(a.impacts | b.impacts, max(a.most, b.most)), found)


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
