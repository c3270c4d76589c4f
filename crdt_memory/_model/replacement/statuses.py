"""Which of the ops of one slot are live, and what became of the rest.

Only ids and stated dates decide. An author's clock is read for `at` and `known_at` alone.
`ClaimStatuses` works in four passes, each of which only adds to the last:

1. Marks: a retraction withdraws its target, and a tombstone keeps its target dead.
2. Links: each op that counts corrects or ends what it names.
3. Dates: a later `valid_from` ends an earlier one, and a change acts on earlier changes.
4. Each op takes the first status that fits: hidden, retracted, replaced, ended, expired, proposed,
   future, and otherwise live.

The hard case is an op that loses its trust after it was written, as when its premise is erased. It
can then no longer replace a trusted op, which comes back. But if a trusted op has since replaced it
in turn, nothing comes back, since that later writer had already moved on::

    a <- b?             live: a and b       b is unverified, by its premise
    a <- b? <- c        live: c
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from crdt_memory._model.definitions import Definition
from crdt_memory._model.op import Op, Status, voice_of
from crdt_memory._model.source import succeeds_others
from crdt_memory._model.visibility import RANKS, Viewer
from crdt_memory._model.walk import walk_ops

from .changes import DENY, outdated
from .links import TOMBSTONE_MARKS, covers, may_replace, replaces_other_origins
from .quorum import Rounds

LIVE, PROPOSED, FUTURE = "live", "proposed", "future"
REPLACED, ENDED, RETRACTED, EXPIRED = "replaced", "ended", "retracted", "expired"
VOID, QUARANTINED, REJECTED = "void", "quarantined", "rejected"
HIDDEN = (VOID, QUARANTINED, REJECTED)


class When(NamedTuple):
    """The moment a read is about."""

    now: int
    at: int | None = None
    known_at: int | None = None

    @property
    def moment(self) -> int:
        return next(time for time in (self.at, self.known_at, self.now) if time is not None)

    @property
    def present(self) -> bool:
        return self.at is None and self.known_at is None


def conforms(viewer: Viewer, definition: Definition, op: Op) -> bool:
    """Whether the op counts, and its predicate's definition allows it."""
    return (
        viewer.counts(op)
        and definition.owned_by(viewer.rules.fleet, op)
        and (op.kind != "claim" or definition.fits(op.value))
    )


def start_of(op: Op, otherwise: float = -inf) -> float:
    return otherwise if op.valid_from is None else op.valid_from


class ClaimStatuses:
    """The status of each op given.

    With `tips`, buried ops were not loaded, and the store's `cover` stands in for their links.
    """

    def __init__(
        self, viewer: Viewer, ops: Sequence[Op], definition: Definition, when: When, *, tips: bool
    ) -> None:
        self._viewer = viewer
        self._definition = definition
        self._when = when
        self._ops = {op.id: op for op in ops}
        self._counted = {op.id: op for op in ops if conforms(viewer, definition, op)}
        quorate = definition.quorum > 1
        self._rounds = Rounds(viewer, self._ops, self._counted, definition) if quorate else None
        self._retracted: dict[bytes, int] = {}
        self._corrected = {op.id for op in ops if tips and op.cover}
        self._corrections: defaultdict[bytes, list[Op]] = defaultdict(list)
        self._starts: dict[bytes, float] = {}
        self._ends: dict[bytes, float] = {}

        self._read_marks()
        self._follow_links()
        self.named = self._corrected | {i for i, end in self._ends.items() if end <= when.moment}
        """The ids that another op has replaced by name, as opposed to succeeded by date."""
        self._apply_changes()
        if when.at is not None:
            self._inherit_starts()
        if not definition.many:
            self._succeed()
        self.status = {op.id: self._status(op) for op in ops}

    def can_succeed(self, op: Op) -> bool:
        """Whether its date ends earlier ones. It still does once it has itself ended."""
        withdrawn = op.id in self._corrected or op.id in self._retracted
        accepted = self._definition.quorum == 1 or self._accepted_round(op)
        return op.id in self._counted and not withdrawn and accepted

    def is_corrected(self, op_id: bytes) -> bool:
        """Whether it was never true, as opposed to ended."""
        return op_id in self._corrected

    def end_of(self, op: Op) -> float:
        """When it ends, by its own date or another op's."""
        return min(self._ends.get(op.id, inf), inf if op.valid_to is None else op.valid_to)

    def _read_marks(self) -> None:
        viewer, definition = self._viewer, self._definition
        known_at = inf if self._when.known_at is None else self._when.known_at
        for op in self._ops.values():
            if op.marked & TOMBSTONE_MARKS[REPLACED]:
                self._corrected.add(op.id)
            if op.marked & TOMBSTONE_MARKS[ENDED]:
                self._ends[op.id] = -inf
        for op in self._counted.values():
            for mark in viewer.marks(op, "retract", "erase"):
                owner = definition.owned_by(viewer.rules.fleet, mark)
                if mark.kind == "erase":
                    if mark.by_admin or (owner and definition.quorum == 1):
                        self._corrected.add(op.id)
                elif owner and mark.time <= known_at and not self._accepted_round(op):
                    self._retracted[op.id] = min(mark.time, self._retracted.get(op.id, mark.time))

    def _follow_links(self) -> None:
        for op in self._counted.values():
            if op.revision:
                self._starts[op.id] = op.time
            if not (op.replaces or op.supersedes) or self._inert(op):
                continue
            reached = list(walk_ops(self._targets(op), self._through_hidden))
            for target in reached:
                # A round includes the votes that supersede a part of it. And a model must not
                # reach a source through a round, or through an op that is hidden.
                if target is not op and self._viewer.may_override(op, target):
                    self._replace(op, target)
            if self._rounds is None and self._viewer.trusted(op):
                for via, target in self._behind_unverified(reached):
                    if self._viewer.may_override(op, target):
                        self._replace(via if covers(op) else op, target)

    def _inert(self, op: Op) -> bool:
        """A proposal, or a dated claim taken back before its date, replaces nothing."""
        if self._definition.quorum > 1 and not self._accepted_round(op):
            return True
        return self._retracted.get(op.id, inf) < start_of(op)

    def _through_hidden(self, op: Op) -> Iterator[Op]:
        if op.id not in self._counted:
            yield from self._targets(op)

    def _behind_unverified(self, reached: list[Op]) -> Iterator[tuple[Op, Op]]:
        """The links, behind the unverified ops among these, that no longer hold by themselves."""
        trusted, done = self._viewer.trusted, {op.id for op in reached}

        def covered(via: Op) -> list[Op]:
            return list(self._replaced_by(via)) if covers(via) else []

        def weak(via: Op) -> list[Op]:
            olds = (old for old in covered(via) if old.id not in done)
            return [old for old in olds if not (trusted(old) and old.id in self._counted)]

        for via in walk_ops([op for op in reached if not trusted(op)], weak):
            for old in covered(via):
                if trusted(old) or via.id not in self._counted:
                    yield via, old

    def _replaced_by(self, op: Op) -> Iterator[Op]:
        held = filter(None, map(self._ops.get, op.replaces))
        return (old for old in held if may_replace(op, old))

    def _targets(self, op: Op) -> Iterator[Op]:
        viewer, fleet = self._viewer, self._viewer.rules.fleet
        for old in (*self._replaced_by(op), *filter(None, map(self._ops.get, op.supersedes))):
            if old.scope != op.scope or not viewer.may_override(op, old):
                continue
            if self._rounds:
                yield from self._rounds.whole(old)
            elif replaces_other_origins(op) or voice_of(fleet, op) == voice_of(fleet, old):
                yield old

    def _replace(self, op: Op, target: Op) -> None:
        if op.action == DENY or (not op.revision and op.valid_from == target.valid_from):
            self._corrected.add(target.id)
            self._corrections[target.id].append(op)
            return
        if op.valid_from is None:
            self._starts[op.id] = op.time
        # An undated change holds at once, even where the reader's clock is behind its author's.
        start = start_of(op, -inf if self._when.at is None else op.time)
        self._ends[target.id] = min(start, self._ends.get(target.id, inf))

    def _apply_changes(self) -> None:
        changes = [op for op in self._counted.values() if op.action]
        if not changes:
            return
        # Denials come first: a change that never held ends nothing by its date.
        found = list(outdated(self._viewer, self._definition, changes, self.can_succeed))
        if denied := {op.id for op, action, _ in found if action == DENY} - self._corrected:
            self._corrected |= denied
            found = list(outdated(self._viewer, self._definition, changes, self.can_succeed))
        for op, _, date in found:
            self._ends[op.id] = min(date, self._ends.get(op.id, inf))

    def _inherit_starts(self) -> None:
        """A correction holds from when the claim it corrects did."""
        inherited: dict[bytes, float] = {}

        def corrections(op: Op) -> list[Op]:
            return [new for new in self._corrections.get(op.id, ()) if new.id not in inherited]

        for first, start in sorted(self._starts.items(), key=lambda item: -item[1]):
            if first not in inherited:
                for op in walk_ops([self._ops[first]], corrections):
                    inherited[op.id] = start
        self._starts = inherited

    def _succeed(self) -> None:
        """A later start date ends an earlier one that it may override."""

        def single(op: Op) -> bool:
            return not op.denial and (self._definition.many is False or not op.relation)

        dated = [
            op
            for op in self._counted.values()
            if op.valid_from is not None and (op.action or single(op))
        ]
        successors = [op for op in dated if single(op) and succeeds_others(op)]
        successors, viewer = list(filter(self.can_succeed, successors)), self._viewer
        for rank in RANKS if dated else ():
            starts = sorted(start_of(op) for op in successors if viewer.authority(op) >= rank)
            for op in dated:
                later = bisect_right(starts, start_of(op))
                if later < len(starts) and viewer.protection(op) == rank:
                    self._ends[op.id] = min(starts[later], self._ends.get(op.id, inf))

    def _accepted_round(self, op: Op) -> bool:
        return self._rounds is not None and self._rounds.accepted(op)

    def _status(self, op: Op) -> str:
        moment = self._when.moment
        if op.id not in self._counted:
            if op.status != Status.VALID:
                return VOID
            return QUARANTINED if self._viewer.visibility(op).quarantined else REJECTED
        if op.id in self._retracted:
            return RETRACTED
        if op.id in self._corrected:
            return REPLACED
        if moment >= self.end_of(op):
            return ENDED
        if op.expires is not None and moment >= op.expires:
            return EXPIRED
        if self._definition.quorum > 1 and not op.denial and not self._accepted_round(op):
            return PROPOSED if self.named.isdisjoint(op.supersedes) else REPLACED
        implied = -inf if self._when.at is None else self._starts.get(op.id, -inf)
        return FUTURE if moment < start_of(op, implied) else LIVE
