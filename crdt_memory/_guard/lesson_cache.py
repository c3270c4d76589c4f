"""Keeping each space's `LessonIndex` level with the log and the policy."""

from contextlib import AbstractContextManager
from functools import partial

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.op import name_hash
from crdt_memory._model.policy import TRUST, Rules
from crdt_memory._model.replacement.statuses import LIVE, RETRACTED
from crdt_memory._store.feed import LogCache, LogChanges
from crdt_memory._store.queries.guard import WatchedRow, unjudged_marks
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.detectors.secrets import SECRET

from .analysis import Analyses, Analysis, Learned, reading
from .blanking import BlankedResponse
from .findings import FindingIndex
from .lesson_index import LessonIndex
from .voters import ShownLessons
from .votes import Experience, Quorum

_SPACES_CACHED = 256


def reading_lessons(replica: Replica, space: str) -> AbstractContextManager["SpaceLessons"]:
    return reading(replica, replica.service(_cache), space)


class SpaceLessons:
    """Tells one space's index which experiences stand, and which users are alerted."""

    def __init__(self, replica: Replica, space: str) -> None:
        self._replica, self._space, self._rules = replica, space, replica.rules()
        self.index = LessonIndex(_quorum(self._rules))
        self._findings = FindingIndex()
        self._ids: dict[int, bytes] = {}
        self._experiences: dict[bytes, Experience] = {}  # The hidden ones too.
        self._marked: set[bytes] = set()  # Those that a retraction or the like names.

    def advance(self, changes: LogChanges) -> bool:
        replica, old, rules = self._replica, self._rules, self._replica.rules()
        if _quorum(rules) != _quorum(old) or rules.topic(TRUST) != old.topic(TRUST):
            return False
        self._rules = rules
        for n in changes.changed:
            self._remove(n)
        unsure = set() if changes.from_start else self._newly_marked(changes)
        self._marked |= unsure
        if changes.changed:  # A mark may have been voided or erased.
            unsure |= self._marked
        if rules.orders != old.orders:
            unsure.update(self._experiences)
        for numbers in (changes.changed, changes.arrived):
            for row, analysis in replica.service(Analyses).of(numbers, self._space):
                self._add(row, analysis)
        for id in unsure:
            self._judge(self._experiences[id])
        alerted = (
            finding.voter
            for finding in self._findings.findings(replica)
            if finding.space == self._space and finding.voter and not finding.dismissed
            if finding.kind != SECRET.kind  # Pasting a key is no sign of poisoning.
        )
        self.index.voters.silence(frozenset(alerted))
        if changes.changed:
            self.index.recount()  # Erased words must not wait in it for the next search.
        return True

    def _newly_marked(self, changes: LogChanges) -> set[bytes]:
        return {
            id
            for numbers in (changes.changed, changes.arrived)
            for mark in unjudged_marks(self._replica.db, numbers)
            for id in (*mark.targets, *mark.dead)
            if id in self._experiences
        }

    def _add(self, row: WatchedRow, analysis: Analysis) -> None:
        self._ids[row.n] = row.id
        if row.scope:
            self._findings.add(row, analysis)
        if analysis.shown:
            self.index.voters.add_shown(row.id, ShownLessons(row.scope, row.time, analysis.shown))
        if analysis.lesson is None:
            return
        learned = Learned(*analysis.experience)
        outside = not self._rules.trusts(learned.origin)
        experience = self._experiences[row.id] = Experience(
            *(row.id, analysis.lesson, row.scope, learned.tenant, row.time, learned.success),
            template=BlankedResponse(*learned.template),
            terms=frozenset(learned.terms),
            vouched=learned.vouched and not outside,  # The host vouches for a user, not for a page.
            origin=name_hash(self._replica.fleet, learned.origin) if learned.origin else b"",
            outside=outside,
            text_lesson=learned.text_lesson,
        )
        if row.marked:
            self._marked.add(row.id)
        self._judge(experience)

    def _remove(self, n: int) -> None:
        if id := self._ids.pop(n, None):
            self._findings.remove(n)
            self._marked.discard(id)
            self.index.voters.remove_shown(id)
            if experience := self._experiences.pop(id, None):
                self.index.discard(experience)

    def _judge(self, experience: Experience) -> None:
        status = self._status(experience)
        if status in (LIVE, RETRACTED):
            self.index.add(experience, retracted=status != LIVE)
        else:
            self.index.discard(experience)

    def _status(self, experience: Experience) -> str | None:
        # Without a mark or an order, nothing can hide a user's valid experience: spare decoding it.
        if experience.user and not self._rules.orders and experience.id not in self._marked:
            return LIVE
        lens = Lens(self._replica, self._space, experience.user)
        op = lens.unjudged.by_id(experience.id)
        if op is None or not (op.scope or lens.trusted(op) or lens.published(op)):
            return None
        return lens.status(op)


def _cache(replica: Replica) -> LogCache[str, SpaceLessons]:
    return replica.log_cache(partial(SpaceLessons, replica), _SPACES_CACHED)


def _quorum(rules: Rules) -> Quorum:
    return Quorum(
        size=rules.setting("lesson_quorum"),
        by_phrase=rules.setting("lesson_agreement") == "phrase",
        vouching=rules.setting("lesson_vouching") and rules.control.level >= 2,
        pairing=rules.control.level >= 2,  # It can take away lessons that 0.1 promised.
    )
