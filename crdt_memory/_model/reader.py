"""Visibility, replacement and weighing, joined: all that one reader can ask of the model."""

from .definitions import UNDEFINED
from .op import STATEMENT_KINDS, Op, Status, is_update
from .policy import Rules
from .replacement.slots import Slot, SlotName, Slots
from .replacement.statuses import ENDED, HIDDEN, LIVE, REPLACED, RETRACTED, ClaimStatuses, When
from .source import OpSource
from .visibility import Memo, Viewer
from .walk import bottom_up
from .weighing import Tally


class Reader(Viewer):
    """One reader of one space at one moment."""

    def __init__(
        self, source: OpSource, rules: Rules, space: str, scope: bytes, when: When, memo: Memo
    ) -> None:
        super().__init__(source, rules, space, scope, memo)
        self.slots = Slots(self, when)
        self._slots: dict[tuple[SlotName, bool], Slot] = {}
        self._tallies: dict[SlotName, Tally] = {}
        self._statuses: dict[bytes, str] = {}
        self._stale: dict[bytes, bool] = {}

    @property
    def when(self) -> When:
        return self.slots.when

    def clear_caches(self) -> None:
        super().clear_caches()
        self._slots.clear()
        self._tallies.clear()
        self._statuses.clear()
        self._stale.clear()

    # One op

    def shows(self, op: Op) -> bool:
        """Whether this reader may see a statement. Others get an experience only as a lesson."""
        if op.kind == "experience" and op.scope != self.scope:
            return False
        return op.kind in STATEMENT_KINDS and self.status(op) not in HIDDEN

    def status(self, op: Op) -> str:
        """One of those in `replacement.statuses`. Anything but LIVE is left out of answers."""
        if op.id not in self._statuses:
            self._statuses[op.id] = self._status(op)
        return self._statuses[op.id]

    def live(self, op: Op) -> bool:
        return self.status(op) == LIVE

    def archives(self, op: Op) -> list[Op]:
        """The ops that keep this one archived. A restore names both the claim and the archive."""
        marks = self.marks(op, "archive", "restore")
        restores = [mark for mark in marks if mark.kind == "restore"]
        return [
            mark
            for mark in marks
            if mark.kind == "archive"
            and not any(
                mark.id in undo.targets and self.may_override(undo, mark) for undo in restores
            )
        ]

    def stale(self, op: Op) -> bool:
        """Whether a premise, at any remove, was revised, retracted or hidden."""

        def undecided(op: Op) -> list[Op]:
            premises = self.premises(op)
            return [] if any(map(self.withdrawn, premises)) else premises

        def judge(op: Op) -> bool:
            premises = self.premises(op)
            fallen = any(map(self.withdrawn, premises)) or self._restates_lost(op)
            return fallen or any(self._stale[p.id] for p in premises)

        return bool(op.because) and bottom_up(op, undecided, judge, self._stale)

    def withdrawn(self, said: Op) -> bool:
        """Whether it was retracted or hidden, or gave way to something that differs."""
        status = self.status(said)
        if status == RETRACTED and self._was_only_updated(said):
            status = REPLACED
        if status not in (REPLACED, ENDED):
            return status == RETRACTED or status in HIDDEN
        name = self.slots.name_of(said)
        if name is None:
            return True
        # Saying the same again replaces a claim, but changes nothing that rested on it.
        slot = self.slot(name)
        content = slot.definition.content
        return not any(
            content(op) == content(said) and self.trusted(op) >= self.trusted(said)
            for op in slot.current()
        )

    def markers(self, op: Op) -> tuple[str, ...]:
        """One op's own markers, stated and derived. Disputes belong to its belief."""
        if not op.markers and not op.because:
            return () if self.rules.trusts(op.origin) else ("unverified",)
        markers = set(op.markers)
        if not self.trusted(op):
            markers.add("unverified")
        if self.stale(op):
            markers.add("stale")
        return tuple(sorted(markers))

    # One slot

    def slot(self, name: SlotName, *, history: bool = False) -> Slot:
        key = (name, history or self.slots.needs_history(name))
        if key not in self._slots:
            self._slots[key] = self.slots.read(name, history=history)
        return self._slots[key]

    def tally(self, name: SlotName) -> Tally:
        """The slot, weighed."""
        if name not in self._tallies:
            self._tallies[name] = Tally(self, self.slot(name), self.when.moment).weigh()
        return self._tallies[name]

    def open_questions(self, name: SlotName) -> list[Op]:
        return [asked for asked in self.slot(name).questions if not self._answered(name, asked)]

    def _status(self, op: Op) -> str:
        name = self.slots.name_of(op) if op.kind != "open" and self.counts(op) else None
        if name is not None:
            # Changes act on each other, so their slot is read once for them all.
            if op.action and (status := self.slot(name).status.get(op.id)):
                return status
            if not self.slots.needs_history(name):
                read = self._slots.get((name, False))
                if read and read.status.get(op.id) == LIVE:
                    return LIVE
                return self.slots.status(name, op)
            if status := self.slot(name).status.get(op.id):
                return status
        return ClaimStatuses(self, [op], UNDEFINED, self.when, tips=False).status[op.id]

    def _answered(self, name: SlotName, question: Op) -> bool:
        """By a claim that its asker had not seen, and that is trusted as much as the question."""
        tally = self.tally(name)
        if tally.trusted and not self.trusted(question) and not question.scope:
            return True  # Or a web page could unsettle any belief, for everybody.
        return self.status(question) != LIVE or any(
            op.id not in question.seen
            and not op.denial
            and self.slot(name).status[op.id] == LIVE
            and self.trusted(op) >= self.trusted(question)
            for op in tally.current
        )

    def _was_only_updated(self, old: Op) -> bool:
        newer = self.source.replacers_of(old)
        return all(
            any(is_update(new, mark) for new in newer) for mark in self.marks(old, "retract")
        )

    def _restates_lost(self, op: Op) -> bool:
        """A summary, which is an inferred note, may still repeat a void or erased premise."""
        if op.kind != "note" or "inferred" not in op.markers:
            return False
        lost = (Status.VOID, Status.ERASED)
        return any(p and p.status in lost for p in map(self.source.by_id, op.because))
