"""The lessons of one space, and what a given reader may be told.

`voters` says what each experience counts as, `pairs` which accounts are one voice, and `tally` what
that makes of one lesson. The index joins them, and does no I/O. Its answers depend on the set of
experiences that it holds, the policy and the alerted users, never on the order in which it was told
of them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sized
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from .calls import ARGUMENT
from .matching import Weights, telling, terms
from .pairs import Pairs
from .ranking import LessonPostings, Query, best_first
from .tally import LessonTally, Requests, count, seconders
from .voters import Ballots, Voters
from .votes import Experience, Quorum, Voices

K = TypeVar("K")
V = TypeVar("V", bound=Sized)

_UNCOUNTED = LessonTally()
# An account that is behind this many of a query's hits halves the score of any more that need it.
# Or one account could fill the top with near misses, by seconding honest responses to other things.
_HITS_AN_ACCOUNT = 2


@dataclass(frozen=True, slots=True)
class Match:
    """One answer to a query."""

    id: bytes  # The lesson's, or the experience's if it is only the reader's own.
    text: str
    score: float
    basis: str  # own, tenant, published, quorum or phrases
    unverified: bool


class _Support(NamedTuple):
    """Why a lesson may be shown, and the experiences that say so."""

    score: float
    basis: str
    experiences: list[Experience]


class LessonIndex:
    """An index of experiences, kept current one change at a time."""

    def __init__(self, quorum: Quorum) -> None:
        self.quorum = quorum
        self.voters = Voters()
        self._pairs = Pairs()
        self._held: dict[bytes, Experience] = {}
        self._lessons: defaultdict[bytes, set[Experience]] = defaultdict(set)
        self._tallies: dict[bytes, LessonTally] = {}
        self._offered: defaultdict[str, set[tuple[bytes, frozenset[str]]]] = defaultdict(set)
        self._postings: dict[str, LessonPostings] = {}  # Made from `_offered` when asked for.
        self._outlines: dict[bytes, tuple[frozenset[str], float]] = {}
        self._phrases: defaultdict[str, Voices] = defaultdict(Voices)
        self._weights = Weights()

    def add(self, experience: Experience, *, retracted: bool = False) -> None:
        """Hold an experience that is valid and not hidden."""
        self._held[experience.id] = experience
        self._lessons[experience.lesson].add(experience)
        self.voters.add(experience, retracted)

    def discard(self, experience: Experience) -> None:
        """Count an experience as never had."""
        if self._held.pop(experience.id, None):
            self._lessons[experience.lesson].remove(experience)
            _drop_if_empty(self._lessons, experience.lesson)
            self.voters.remove(experience)
            self._weights.forget(experience.terms)

    def search(self, request: str, reader: bytes, k: int) -> list[Match]:
        """The k best lessons for a user, or for an agent if `reader` is empty."""
        self.recount()
        sure: list[Match] = []
        spliced: list[Match] = []
        for score, basis, support in self._ranked(terms(request), reader):
            if basis != "phrases":
                sure.append(self._match(score, basis, support))
            elif len(spliced) < k and all(map(self._is_common, support[0].template.phrases())):
                spliced.append(self._match(score, basis, support))
            if len(sure) == k:
                break
        room = max(k // 3, k - len(sure))  # Unverified hits never crowd out the others.
        return sorted(sure + spliced[:room], key=lambda match: (-match.score, match.id))[:k]

    def fall_without(self, ids: set[bytes]) -> set[bytes]:
        """Those of these experiences' lessons that the other experiences do not uphold."""
        self.recount()
        fallen = set()
        for id in {self._held[id].lesson for id in ids if id in self._held}:
            rest = self.voters.ballots(each for each in self._lessons[id] if each.id not in ids)
            tally = count(rest, self._pairs.within(id), self.quorum)
            if not tally.agreed and not tally.published:
                fallen.add(id)
        return fallen

    def recount(self) -> None:
        """Count the votes of each lesson that has changed."""
        ballots = {id: self._ballots(id) for id in self.voters.take_stale()}
        for id, its in ballots.items():
            self._pairs.set_votes(id, seconders(its, self.quorum))
        for id in ballots.keys() | self._pairs.settle():
            its = ballots.get(id) or self._ballots(id)
            self._replace(id, count(its, self._pairs.within(id), self.quorum))

    def _ballots(self, id: bytes) -> Ballots:
        return self.voters.ballots(self._lessons.get(id, ()))

    def _replace(self, id: bytes, new: LessonTally) -> None:
        old = self._tallies.pop(id, _UNCOUNTED)
        if id in self._lessons:
            self._tallies[id] = new
        self._outlines.pop(id, None)
        before, after = ({*each.published, *each.requests} for each in (old, new))
        for said in before ^ after:
            for term in telling(said):
                self._offered[term] ^= {(id, said)}
                _drop_if_empty(self._offered, term)
                self._postings.pop(term, None)
        for vote in old.votes ^ new.votes if self.quorum.by_phrase else ():
            slots = map(vote.template.slot_phrase, range(len(vote.template.slots)))
            for phrase in {*vote.template.phrases(), *slots}:
                self._phrases[phrase].count(vote, 1 if vote in new.votes else -1)
                _drop_if_empty(self._phrases, phrase)
        if old.usage != new.usage:
            self._weights.replace(old.usage, new.usage)
            self._postings.clear()
            self._outlines.clear()

    def _ranked(self, asked: frozenset[str], reader: bytes) -> Iterator[_Support]:
        """Each lesson's strongest reason for being shown, best first."""
        query = Query(asked, self._weights)
        # A score would tell the reader that one user's request had held any other word.
        common = query.matching(frozenset(filter(self._weights.is_shared, asked)))
        own: defaultdict[bytes, Requests] = defaultdict(dict)
        near = (each for each in self.voters.own(reader) if not query.needed.isdisjoint(each.terms))
        for each in sorted(near, key=lambda each: each.id):
            own[each.lesson].setdefault(each.terms, []).append(each)
        supports: dict[bytes, _Support] = {}
        hits: Counter[bytes] = Counter()

        def reasons(id: bytes) -> Iterator[_Support]:
            tally = self._tallies[id]
            for score, votes in query.ranked(own.get(id, {}))[:1]:
                yield _Support(score, "own" if votes[0].user == reader else "tenant", votes[:1])
            for score, votes in query.ranked(tally.published)[:1]:
                yield _Support(score, "published", votes[:1])
            if tally.agreed:
                yield from self._quorums(tally, common, hits)
            else:
                for score, votes in query.ranked(tally.requests)[:1]:
                    yield _Support(score, "phrases", votes[:1])

        def bound_of(id: bytes) -> float:
            vocabulary, length = self._outline_of(id)
            return query.bound(query.shared(vocabulary), length)

        def score_of(id: bytes) -> float | None:
            best = max(reasons(id), key=lambda support: support.score, default=None)
            if best:
                supports[id] = best
            return best.score if best else None

        postings = {term: self._postings_of(term) for term in query.needed if term in self._offered}
        for id in best_first(query, postings, own, bound_of, score_of):
            if supports[id].basis == "quorum":
                hits.update({vote.account for vote in supports[id].experiences})
            yield supports[id]

    def _quorums(
        self, tally: LessonTally, query: Query, hits: Counter[bytes]
    ) -> Iterator[_Support]:
        """A lesson matches as well as the last request that its quorum needs."""
        rows = query.ranked(tally.requests)
        support = self.quorum.among((vote for _, its in rows for vote in its), tally.paired)
        if any(hits[vote.account] >= _HITS_AN_ACCOUNT for vote in support):
            yield _Support(query.score_of(support[-1].terms) / 2, "quorum", support)
            others = (v for _, its in rows for v in its if hits[v.account] < _HITS_AN_ACCOUNT)
            support = self.quorum.among(others, tally.paired)
        if support:
            yield _Support(query.score_of(support[-1].terms), "quorum", support)

    def _postings_of(self, term: str) -> LessonPostings:
        if term not in self._postings:
            self._postings[term] = LessonPostings.of(self._offered[term], self._weights)
        return self._postings[term]

    def _outline_of(self, id: bytes) -> tuple[frozenset[str], float]:
        """All the terms of a lesson's requests, and the length of the shortest."""
        if id not in self._outlines:
            said = [*self._tallies[id].published, *self._tallies[id].requests]
            self._outlines[id] = frozenset().union(*said), min(map(self._weights.length, said))
        return self._outlines[id]

    def _is_common(self, phrase: str) -> bool:
        return len(self._phrases.get(phrase, ())) >= self.quorum.size

    def _match(self, score: float, basis: str, support: list[Experience]) -> Match:
        first = support[0]
        template = first.template

        def is_agreed(at: int) -> bool:
            slot = template.slots[at]
            if basis == "phrases":
                return self._is_common(template.slot_phrase(at))
            # An argument can hold anything, and does not have to agree for its vote to count.
            is_argument = basis == "quorum" and template.blanks[at] == ARGUMENT
            if is_argument and (at, slot) not in self._tallies[first.lesson].constants:
                return False
            return all(each.template.slots[at] == slot for each in support)

        return Match(
            first.id if basis in ("own", "tenant") else first.lesson,
            template.text(is_agreed),
            score,
            basis,
            unverified=basis == "phrases" or (basis in ("own", "tenant") and first.outside),
        )


def _drop_if_empty(index: dict[K, V], key: K) -> None:
    """A key may be a word of something that was erased."""
    if not index[key]:
        del index[key]
