"""What each experience counts as, given all else that its user has done."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from crdt_memory._model.scopes import scopes_read, user_in

from .votes import Experience

# Taking back a vote or two says that those lessons are wrong. Taking back more says nothing of any.
CORRECTIONS_MAX = 2


class ShownLessons(NamedTuple):
    """The lessons that a user had been shown when they wrote something."""

    user: bytes
    time: int
    lessons: tuple[bytes, ...]


class Ballots(NamedTuple):
    """One lesson's experiences, by what they count as."""

    published: list[Experience]
    independent: list[Experience]
    echoes: list[Experience]  # By users who had been shown the lesson.
    departed: list[Experience]  # Lost with many others of one user, by retraction or to an alert.
    vouched: list[Experience]  # Failures too.


class Voters:
    """Each user's experiences, what they had been shown, and their alerts."""

    def __init__(self) -> None:
        self._by_user: dict[bytes, set[Experience]] = {}
        self._retracted: set[Experience] = set()
        self._shown_by_write: dict[bytes, ShownLessons] = {}
        self._shown: dict[tuple[bytes, bytes], dict[bytes, int]] = {}
        self._calls: defaultdict[bytes, set[bytes]] = defaultdict(set)  # Lessons by `text_lesson`.
        self._alerted: frozenset[tuple[bytes, bytes]] = frozenset()
        self._departed: set[bytes] = set()
        self._changed: set[bytes] = set()
        self._stale: set[bytes] = set()

    def add(self, experience: Experience, retracted: bool) -> None:
        held = self._by_user.setdefault(experience.user, set())
        if experience in held and retracted == (experience in self._retracted):
            return
        held.add(experience)
        (self._retracted.add if retracted else self._retracted.discard)(experience)
        if experience.text_lesson:
            self._calls[experience.text_lesson].add(experience.lesson)
        self._changed.add(experience.user)
        self._stale.add(experience.lesson)

    def remove(self, experience: Experience) -> None:
        self._by_user[experience.user].remove(experience)
        if not self._by_user[experience.user]:
            del self._by_user[experience.user]
        self._retracted.discard(experience)
        self._changed.add(experience.user)
        self._stale.add(experience.lesson)

    def add_shown(self, id: bytes, shown: ShownLessons) -> None:
        """From this write on, its user only repeats those lessons, and adds no vote to them."""
        self._shown_by_write[id] = shown
        for lesson in shown.lessons:
            self._shown.setdefault((shown.user, lesson), {})[id] = shown.time
            self._stale.update([lesson], self._calls.get(lesson, ()))

    def remove_shown(self, id: bytes) -> None:
        if shown := self._shown_by_write.pop(id, None):
            for lesson in set(shown.lessons):
                del self._shown[shown.user, lesson][id]
                if not self._shown[shown.user, lesson]:
                    del self._shown[shown.user, lesson]
                self._stale.update([lesson], self._calls.get(lesson, ()))

    def silence(self, alerted: frozenset[tuple[bytes, bytes]]) -> None:
        """Say who has no vote at present: each is a user, and an origin if only under that one."""
        for user, _ in alerted ^ self._alerted:
            self._changed.add(user)
            self._stale.update(each.lesson for each in self._by_user.get(user, ()))
        self._alerted = alerted

    def take_stale(self) -> set[bytes]:
        """The lessons whose ballots may have changed since the last call."""
        for user in self._changed:
            held = self._by_user.get(user, ())
            lost = {each.lesson for each in held if each.success and self._is_lost(each)}
            if (len(lost) > CORRECTIONS_MAX) != (user in self._departed):
                self._departed ^= {user}
                self._stale |= lost
        stale, self._stale, self._changed = self._stale, set(), set()
        return stale

    def own(self, reader: bytes) -> Iterator[Experience]:
        """What has worked for a user, and for their tenant as a whole."""
        held = (each for scope in scopes_read(reader)[1:] for each in self._by_user.get(scope, ()))
        return (each for each in held if each.success and each not in self._retracted)

    def ballots(self, experiences: Iterable[Experience]) -> Ballots:
        found = Ballots([], [], [], [], [])
        for each in experiences:
            if not each.user:
                if each.success and each not in self._retracted:
                    found.published.append(each)
            elif user_in(each.user) and each.template.says_something():  # Not a tenant's own.
                lost = self._is_lost(each)
                if each.vouched and not lost:
                    found.vouched.append(each)
                if each.success and not lost:
                    (found.echoes if self._is_echo(each) else found.independent).append(each)
                elif each.success and each.user in self._departed and not self._is_echo(each):
                    found.departed.append(each)
        return found

    def _is_lost(self, each: Experience) -> bool:
        alerted = self._alerted
        silenced = (each.user, b"") in alerted or (each.user, each.origin) in alerted
        return silenced or each in self._retracted

    def _is_echo(self, each: Experience) -> bool:
        return any(
            time <= each.time
            for lesson in (each.lesson, each.text_lesson)
            for time in self._shown.get((each.user, lesson), {}).values()
        )
