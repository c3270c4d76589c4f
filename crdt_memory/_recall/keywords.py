"""BM25, with every statistic taken from the reader's own indexes."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import compress
from operator import or_
from typing import NamedTuple

import apsw

from .passage import Passage, age_of
from .passage_index import PassageIndex, Postings
from .postings import freshen, postings_of
from .request import Allowed
from .sieve import Sieve
from .terms import QueryTerm, Role, terms_of
from .top_scores import sum_of, top_scores

COMMON = 0.2  # The weight of a stop word that was not dropped.
OTHER_FORM = 0.9
TERMS_LOOKED_UP_MAX = 64
TERMS_SCORED_MAX = 24  # The rarest.
_PASSAGES_ASSUMED = 50
_WHOLE_QUERY_WORTH = 3.0
_CHANCE_FROM_CHARS = 300
_CHANCE_POWER = 0.15
_DATE_ALONE = 0.4  # "What is the weather today?" is not answered by all of today's notes.


class _Term(NamedTuple):
    text: str
    rarity: float
    postings: list[Postings]  # By index.
    impacts: dict[int, float]  # By row, of all of those.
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
            freshen(db, index)
        self._indexes, terms = indexes, []
        self._asked = 0.0
        for wanted in terms_of(db, query, also, names, terms_max):
            postings = [_any_form(db, index, wanted) for index in indexes]
            impacts = reduce(or_, [each.impacts for each in postings if each.impacts] or [{}])
            rarity = math.log(1 + (total - len(impacts) + 0.5) / (len(impacts) + 0.5))
            rarity *= COMMON if wanted.role is Role.COMMON else 1.0
            worth = _worth(wanted.role, len(impacts), total)
            if wanted.role in (Role.NAME, Role.WORD) or (impacts and wanted.role is not Role.EXTRA):
                self._asked += worth
            if impacts:
                terms.append(_Term(wanted.text, rarity, postings, impacts, worth))
        self._terms = sorted(terms, key=lambda term: -term.rarity)[:TERMS_SCORED_MAX]

    def best(self, size: int, sieve: Sieve) -> list[Passage]:
        """The `size` best of the passages that pass, the best first. Of equals, the newest."""
        found: dict[Passage, float] = {}
        for at, index in enumerate(self._indexes):
            terms = [(term.rarity, term.postings[at]) for term in self._terms]
            scores = top_scores(index, terms, size, sieve)
            found.update(zip(index.passages(scores), scores.values(), strict=True))
        return sorted(found, key=lambda p: (found[p], age_of(p)), reverse=True)[:size]

    def holders(self, most: int) -> set[int]:
        """The rows that have a term which at most so many have."""
        return set().union(*(term.impacts for term in self._terms if len(term.impacts) <= most))

    def scores_of_rows(self, rows: Iterable[int]) -> dict[int, float]:
        """The score of each of these that holds any term."""
        members = list(rows)
        scores = sum_of([(term.rarity, term.impacts) for term in self._terms], members)
        return dict(compress(zip(members, scores, strict=True), scores))

    def scores(self, pool: Iterable[Passage]) -> dict[Passage, float]:
        by_row = {passage.row: passage for passage in pool}
        return {by_row[row]: score for row, score in self.scores_of_rows(by_row).items()}

    def held(self, passage: Passage) -> dict[str, float]:
        """The terms that a passage holds, each with its share of what the query asks."""
        asked = max(self._asked, sum(term.worth for term in self._terms)) or 1.0
        return {t.text: t.worth / asked for t in self._terms if passage.row in t.impacts}

    def coverage(
        self, pool: Iterable[Passage], dated: Allowed | None = None
    ) -> dict[Passage, float]:
        """How much of the query each passage holds, up to 1. A date counts as one rare word."""
        asked = self._asked + (dated is not None) or 1.0
        # No passage has every word of a long query, and a long passage has some by chance.
        enough = min(asked, math.sqrt(asked * _WHOLE_QUERY_WORTH))
        covered = {}
        for passage in pool:
            held = sum([term.worth for term in self._terms if passage.row in term.impacts])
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


def _any_form(db: apsw.Connection, index: PassageIndex, term: QueryTerm) -> Postings:
    """The rows that hold a term or, for a little less, another form of it."""
    own = postings_of(db, index, term.text)
    others = [found for form in term.forms if (found := postings_of(db, index, form)).impacts]
    if not others:
        return own
    impacts = dict(own.impacts)
    for other in others:
        for row, impact in other.impacts.items():
            impacts[row] = max(impacts.get(row, 0.0), OTHER_FORM * impact)
    return Postings(impacts, max(impacts.values()))
