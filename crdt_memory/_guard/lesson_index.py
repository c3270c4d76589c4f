"""The lessons of one space: who agrees on what, and what a given reader may be told.

The index does no I/O. Its answers depend on the set of experiences that it holds, the policy and
the alerted users, never on the order in which it was told of them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from crdt_memory._model.scopes import scopes_read, user_in

from .matching import Weights, telling, terms
from .ranking import Postings, Query, best_first
from .votes import Experience, ShownLessons, Voices

K = TypeVar("K")
V = TypeVar("V", bound=Sized)


@dataclass(frozen=True, slots=True)
class Match:
    """One answer to a query."""

    id: bytes  # The lesson's, or the experience's if it is only the reader's own.
    text: str
    score: float
    basis: str  # own, tenant, published, quorum or phrases


class _Support(NamedTuple):
    """Why a lesson may be shown, and the experiences that say so."""

    score: float
    basis: str
    experiences: list[Experience]


@dataclass(slots=True)
class _Lesson:
    experiences: set[Experience] = field(default_factory=set)
    votes: set[Experience] = field(default_factory=set)
    agreed: bool = False
    counted: tuple[set[str], set[str]] | None = None  # Its terms, as the weights hold them.


class LessonIndex:
    """An index of experiences, kept current one change at a time."""

    def __init__(self, *, quorum: int, by_phrase: bool) -> None:
        self.quorum, self.by_phrase = quorum, by_phrase
        self._held: dict[bytes, Experience] = {}
        self._lessons: defaultdict[bytes, _Lesson] = defaultdict(_Lesson)
        self._by_user: defaultdict[bytes, set[Experience]] = defaultdict(set)
        self._shown_by_write: dict[bytes, ShownLessons] = {}
        self._shown: defaultdict[tuple[bytes, bytes], dict[bytes, int]] = defaultdict(dict)
        self._offered: defaultdict[str, set[Experience]] = defaultdict(set)
        self._postings: dict[str, Postings] = {}  # Made from `_offered` when asked for.
        self._phrases: defaultdict[str, Voices] = defaultdict(Voices)
        self._alerted: frozenset[bytes] = frozenset()
        self._weights = Weights()
        self._stale: set[bytes] = set()

    def add(self, experience: Experience) -> None:
        """Hold an experience that is valid and not hidden."""
        if experience.id not in self._held:
            self._held[experience.id] = experience
            self._lessons[experience.lesson].experiences.add(experience)
            self._by_user[experience.user].add(experience)
            self._stale.add(experience.lesson)

    def add_shown(self, id: bytes, shown: ShownLessons) -> None:
        """From this write on, its user only repeats those lessons, and adds no vote to them."""
        self._shown_by_write[id] = shown
        self._stale.update(shown.lessons)
        for lesson in shown.lessons:
            self._shown[shown.user, lesson][id] = shown.time

    def discard(self, experience: Experience) -> None:
        """Count an experience as never had."""
        if self._held.pop(experience.id, None):
            self._lessons[experience.lesson].experiences.remove(experience)
            self._by_user[experience.user].remove(experience)
            _drop_if_empty(self._by_user, experience.user)
            self._weights.forget(experience.terms)
            self._stale.add(experience.lesson)

    def remove_shown(self, id: bytes) -> None:
        if shown := self._shown_by_write.pop(id, None):
            self._stale.update(shown.lessons)
            for lesson in shown.lessons:
                self._shown[shown.user, lesson].pop(id, None)
                _drop_if_empty(self._shown, (shown.user, lesson))

    def silence(self, alerted: frozenset[bytes]) -> None:
        """Say which users have no vote at present."""
        for user in alerted ^ self._alerted:
            self._stale.update(each.lesson for each in self._by_user.get(user, ()))
        self._alerted = alerted

    def search(self, request: str, reader: bytes, k: int) -> list[Match]:
        """The k best lessons for a user, or for an agent if `reader` is empty."""
        self.recount()
        sure: list[Match] = []
        spliced: list[Match] = []
        for score, basis, support in self._ranked(terms(request), reader):
            if len(sure) == k:
                break
            if basis != "phrases":
                sure.append(self._match(score, basis, support))
            elif len(spliced) < k and all(map(self._is_common, support[0].template.phrases())):
                spliced.append(self._match(score, basis, support))
        room = max(k // 3, k - len(sure))  # Unverified hits never crowd out the others.
        return sorted(sure + spliced[:room], key=lambda match: (-match.score, match.id))[:k]

    def fall_without(self, ids: set[bytes]) -> set[bytes]:
        """Those of these experiences' lessons that the other experiences do not uphold."""
        self.recount()
        fallen = set()
        for id in {self._held[id].lesson for id in ids if id in self._held}:
            rest = [vote for vote in self._lessons[id].votes if vote.id not in ids]
            if all(vote.user for vote in rest) and len(Voices(rest)) < self.quorum:
                fallen.add(id)
        return fallen

    def recount(self) -> None:
        """Count the votes of each lesson that has changed."""
        for id in self._stale:
            self._recount_one(id)
        self._stale.clear()

    def _may_vote(self, experience: Experience) -> bool:
        if not experience.success or not experience.user:
            return experience.success
        if not user_in(experience.user):  # A tenant's own, which teaches only that tenant.
            return False
        if experience.user in self._alerted or not experience.template.says_something():
            return False
        told = self._shown.get((experience.user, experience.lesson), {})
        return all(experience.time < time for time in told.values())

    def _recount_one(self, id: bytes) -> None:
        lesson = self._lessons.get(id)
        if lesson is None:
            return
        votes = set(filter(self._may_vote, lesson.experiences))
        if votes != lesson.votes:
            self._index(lesson.votes - votes, -1)
            self._index(votes - lesson.votes, 1)
            before, lesson.votes = lesson.votes, votes
            was_agreed = lesson.agreed
            lesson.agreed = len(Voices(vote for vote in votes if vote.user)) >= self.quorum
            for vote in before ^ votes if lesson.agreed == was_agreed else before | votes:
                if self._postings and (was_agreed or self._is_public(vote)):
                    for term in vote.terms:
                        self._postings.pop(term, None)
            self._weigh(lesson)
        if not lesson.experiences:
            del self._lessons[id]

    def _index(self, votes: set[Experience], step: int) -> None:
        for vote in votes:
            for term in telling(vote.terms):
                if step > 0:
                    self._offered[term].add(vote)
                else:
                    self._offered[term].discard(vote)
                    _drop_if_empty(self._offered, term)
                    self._postings.pop(term, None)
            if self.by_phrase and vote.user:
                slots = map(vote.template.slot_phrase, range(len(vote.template.slots)))
                for phrase in {*vote.template.phrases(), *slots}:
                    self._phrases[phrase].count(vote, step)
                    _drop_if_empty(self._phrases, phrase)

    def _weigh(self, lesson: _Lesson) -> None:
        public = [vote for vote in lesson.votes if lesson.agreed or not vote.user]
        voices: defaultdict[bytes, set[str]] = defaultdict(set)
        for vote in public:
            voices[vote.tenant or vote.user or vote.id].update(vote.terms)
        used = Counter(term for said in voices.values() for term in said)
        counted = (set(used), {term for term in used if used[term] > 1}) if public else None
        if counted != lesson.counted:
            for change, step in ((lesson.counted, -1), (counted, 1)):
                if change is not None:
                    self._weights.count(*change, step)
            lesson.counted = counted
            self._postings.clear()

    def _is_public(self, vote: Experience) -> bool:
        return self.by_phrase or not vote.user or self._lessons[vote.lesson].agreed

    def _ranked(self, asked: frozenset[str], reader: bytes) -> Iterator[_Support]:
        """Each lesson's strongest reason for being shown, best first."""
        needed, weights = telling(asked), self._weights
        query = Query(asked, weights)
        own: defaultdict[bytes, set[Experience]] = defaultdict(set)
        for each in (e for scope in scopes_read(reader)[1:] for e in self._by_user.get(scope, ())):
            if each.success and not needed.isdisjoint(each.terms):
                own[each.lesson].add(each)
        supports: dict[bytes, _Support] = {}

        def score_of(id: bytes) -> float | None:
            lesson = self._lessons[id]
            found = {
                v for v in lesson.votes if not needed.isdisjoint(v.terms) and self._is_public(v)
            }
            found.update(own.get(id, ()))
            scores = {
                said: query.score(query.shared(said), weights.length(said))
                for said in {each.terms for each in found}
            }
            rows = sorted((-scores[each.terms], each.id, each) for each in found)
            if support := self._support(lesson, rows, reader):
                supports[id] = support
            return support.score if support else None

        postings = {term: self._postings_of(term) for term in needed if term in self._offered}
        return map(supports.__getitem__, best_first(query, postings, own, score_of))

    def _postings_of(self, term: str) -> Postings:
        if term not in self._postings:
            votes = filter(self._is_public, self._offered[term])
            self._postings[term] = Postings.of(votes, self._weights)
        return self._postings[term]

    def _support(
        self, lesson: _Lesson, rows: Sequence[tuple[float, bytes, Experience]], reader: bytes
    ) -> _Support | None:
        """Go down one lesson's requests, best first, until there is a reason to show it."""
        voices, support = Voices(), []
        for cost, _, each in rows:
            if not each.user:
                return _Support(-cost, "published", [each])
            if each.user in scopes_read(reader):
                return _Support(-cost, "own" if each.user == reader else "tenant", [each])
            if lesson.agreed and voices.is_new(each):
                voices.count(each, 1)
                support.append(each)
                if len(voices) >= self.quorum:
                    return _Support(-cost, "quorum", support)
        if self.by_phrase and rows and not lesson.agreed:
            return _Support(-rows[0][0], "phrases", [rows[0][2]])
        return None

    def _is_common(self, phrase: str) -> bool:
        return len(self._phrases.get(phrase, ())) >= self.quorum

    def _match(self, score: float, basis: str, support: list[Experience]) -> Match:
        first = support[0]
        template = first.template

        def is_agreed(at: int) -> bool:
            if basis == "phrases":
                return self._is_common(template.slot_phrase(at))
            return all(each.template.slots[at] == template.slots[at] for each in support)

        return Match(
            first.id if basis in ("own", "tenant") else first.lesson,
            template.text(is_agreed),
            score,
            basis,
        )


def _drop_if_empty(index: dict[K, V], key: K) -> None:
    """A key may be a word of something that was erased."""
    if not index[key]:
        del index[key]
