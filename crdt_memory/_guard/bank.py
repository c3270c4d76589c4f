"""The lessons of one space: who agrees on what, and what a given reader may be told.

The bank does no I/O. Its answers depend on the set of experiences that it holds, the policy and
the alerted users, never on the order in which it was told of them.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from crdt_memory._guard.blanking import Template
from crdt_memory._guard.matching import Weights, telling, terms

K = TypeVar("K")
V = TypeVar("V", bound=Sized)


@dataclass(frozen=True, slots=True, eq=False)
class Experience:
    """What the bank keeps of one `learn`."""

    id: bytes
    lesson: bytes  # The id of the lesson that it would support.
    user: bytes  # Empty if it is everybody's: an agent's own, or published.
    tenant: bytes
    time: int
    success: bool
    template: Template
    terms: frozenset[str]


class Showing(NamedTuple):
    """The lessons that a user had been shown when they wrote something."""

    user: bytes
    time: int
    lessons: tuple[bytes, ...]


@dataclass(frozen=True, slots=True)
class Match:
    """One answer to a query."""

    id: bytes  # The lesson's, or the experience's if it is only the reader's own.
    text: str
    score: float
    basis: str  # own, published, quorum or phrases


class _Tally:
    """Counts voices: a user is one in however many tenants, and so is a tenant of many users."""

    __slots__ = ("_tenants", "_users")

    def __init__(self, votes: Iterable[Experience] = ()) -> None:
        self._users: dict[bytes, int] = {}
        self._tenants: dict[bytes, int] = {}
        for vote in votes:
            self.count(vote, 1)

    def count(self, vote: Experience, step: int) -> None:
        for seen, name in ((self._users, vote.user), (self._tenants, vote.tenant or vote.user)):
            seen[name] = seen.get(name, 0) + step
            if not seen[name]:
                del seen[name]

    def is_new(self, vote: Experience) -> bool:
        return vote.user not in self._users or (vote.tenant or vote.user) not in self._tenants

    def __len__(self) -> int:
        return min(len(self._users), len(self._tenants))


@dataclass(slots=True)
class _Lesson:
    experiences: set[Experience] = field(default_factory=set)
    votes: set[Experience] = field(default_factory=set)
    agreed: bool = False
    counted: tuple[set[str], set[str]] | None = None  # Its terms, as the weights hold them.


class Bank:
    """An index of experiences, kept current one change at a time."""

    def __init__(self, *, quorum: int, by_phrase: bool) -> None:
        self.quorum, self.by_phrase = quorum, by_phrase
        self._held: dict[bytes, Experience] = {}
        self._lessons: defaultdict[bytes, _Lesson] = defaultdict(_Lesson)
        self._by_user: defaultdict[bytes, set[Experience]] = defaultdict(set)
        self._showings: dict[bytes, Showing] = {}
        self._shown: defaultdict[tuple[bytes, bytes], dict[bytes, int]] = defaultdict(dict)
        self._offered: defaultdict[str, set[Experience]] = defaultdict(set)
        self._phrases: defaultdict[str, _Tally] = defaultdict(_Tally)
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

    def add_showing(self, id: bytes, showing: Showing) -> None:
        """From this write on, its user only repeats those lessons, and adds no vote to them."""
        self._showings[id] = showing
        self._stale.update(showing.lessons)
        for lesson in showing.lessons:
            self._shown[showing.user, lesson][id] = showing.time

    def remove(self, id: bytes) -> None:
        """Count a write as never made."""
        if experience := self._held.pop(id, None):
            self._lessons[experience.lesson].experiences.remove(experience)
            self._by_user[experience.user].remove(experience)
            _drop_if_empty(self._by_user, experience.user)
            self._weights.forget(experience.terms)
            self._stale.add(experience.lesson)
        if showing := self._showings.pop(id, None):
            self._stale.update(showing.lessons)
            for lesson in showing.lessons:
                self._shown[showing.user, lesson].pop(id, None)
                _drop_if_empty(self._shown, (showing.user, lesson))

    def silence(self, alerted: frozenset[bytes]) -> None:
        """Say which users have no vote at present."""
        for user in alerted ^ self._alerted:
            self._stale.update(each.lesson for each in self._by_user.get(user, ()))
        self._alerted = alerted

    def search(self, request: str, reader: bytes, k: int) -> list[Match]:
        """The k best lessons for a user, or for an agent if `reader` is empty."""
        self._settle()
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
        self._settle()
        fallen = set()
        for id in {self._held[id].lesson for id in ids if id in self._held}:
            rest = [vote for vote in self._lessons[id].votes if vote.id not in ids]
            if all(vote.user for vote in rest) and len(_Tally(rest)) < self.quorum:
                fallen.add(id)
        return fallen

    def _settle(self) -> None:
        while self._stale:
            self._recount(self._stale.pop())

    def _may_vote(self, experience: Experience) -> bool:
        if not experience.success or not experience.user:
            return experience.success
        if experience.user in self._alerted or not experience.template.says_something():
            return False
        told = self._shown.get((experience.user, experience.lesson), {})
        return all(experience.time < time for time in told.values())

    def _recount(self, id: bytes) -> None:
        lesson = self._lessons.get(id)
        if lesson is None:
            return
        votes = set(filter(self._may_vote, lesson.experiences))
        if votes != lesson.votes:
            self._index(lesson.votes - votes, -1)
            self._index(votes - lesson.votes, 1)
            lesson.votes = votes
            lesson.agreed = len(_Tally(vote for vote in votes if vote.user)) >= self.quorum
            self._weigh(lesson)
        if not lesson.experiences:
            del self._lessons[id]

    def _index(self, votes: set[Experience], step: int) -> None:
        for vote in votes:
            for term in telling(vote.terms):
                (self._offered[term].add if step > 0 else self._offered[term].discard)(vote)
                _drop_if_empty(self._offered, term)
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

    def _ranked(
        self, asked: frozenset[str], reader: bytes
    ) -> list[tuple[float, str, list[Experience]]]:
        """Each lesson's strongest ground for being shown, best first."""
        needed = telling(asked)
        found: set[Experience] = set().union(*(self._offered.get(term, ()) for term in needed))
        own = self._by_user.get(reader, ()) if reader else ()
        found.update(each for each in own if each.success and not needed.isdisjoint(each.terms))
        weights = {term: self._weights.of(term) for term in asked}
        norm = math.sqrt(math.fsum(weights.values()))
        scored: defaultdict[bytes, list[tuple[float, bytes, Experience]]] = defaultdict(list)
        for each in found:
            if self.by_phrase or each.user in (reader, b"") or self._lessons[each.lesson].agreed:
                shared = math.fsum(map(weights.__getitem__, asked & each.terms))
                score = shared / (norm * self._weights.length(each.terms))
                scored[each.lesson].append((-round(score, 6), each.id, each))
        grounds = []
        for id, rows in scored.items():
            rows.sort()
            if ground := self._ground(self._lessons[id], rows, reader):
                grounds.append(ground)
        return sorted(grounds, key=lambda ground: (-ground[0], ground[2][0].lesson))

    def _ground(
        self, lesson: _Lesson, rows: Sequence[tuple[float, bytes, Experience]], reader: bytes
    ) -> tuple[float, str, list[Experience]] | None:
        """Go down one lesson's requests, best first, until there is a reason to show it."""
        voices, support = _Tally(), []
        for cost, _, each in rows:
            if not each.user:
                return -cost, "published", [each]
            if each.user == reader:
                return -cost, "own", [each]
            if lesson.agreed and voices.is_new(each):
                voices.count(each, 1)
                support.append(each)
                if len(voices) >= self.quorum:
                    return -cost, "quorum", support
        if self.by_phrase and not lesson.agreed:
            return -rows[0][0], "phrases", [rows[0][2]]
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
            first.id if basis == "own" else first.lesson, template.text(is_agreed), score, basis
        )


def _drop_if_empty(index: dict[K, V], key: K) -> None:
    """A key may be a word of something that was erased."""
    if not index[key]:
        del index[key]
