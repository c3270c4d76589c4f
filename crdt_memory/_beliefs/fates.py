"""Which of the claims on one subject and predicate are live, and what became of the rest.

Only ids and explicit dates decide. An author's clock is read for `at` and `known_at` alone.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from crdt_memory._store.op import Op, covers, voice_of
from crdt_memory._store.schema import Status
from crdt_memory_integrity.ops import may_cover, sweeps

from .access import Access
from .rounds import Rounds
from .rules import Definition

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


def conforms(access: Access, definition: Definition, op: Op) -> bool:
    """Whether the op counts, and its predicate's definition allows it."""
    return (
        access.counts(op)
        and definition.owned_by(access.rules.fleet, op)
        and ("value" not in op.body or definition.fits(op.body["value"]))
    )


class Fates:
    """The status of each op given.

    With `tips`, buried ops were not loaded, and the fold's `cover` stands in for their links.
    """

    def __init__(
        self, access: Access, ops: Sequence[Op], definition: Definition, when: When, *, tips: bool
    ) -> None:
        self._access = access
        self._definition = definition
        self._when = when
        self._ops = {op.id: op for op in ops}
        self._counted = {op.id: op for op in ops if conforms(access, definition, op)}
        quorate = definition.quorum > 1
        self._rounds = Rounds(access, self._ops, self._counted, definition) if quorate else None
        self._retracted: dict[bytes, int] = {}
        self._corrected = {op.id for op in ops if tips and op.cover}
        self._corrections: defaultdict[bytes, list[bytes]] = defaultdict(list)
        self._starts: dict[bytes, float] = {}
        self._ends: dict[bytes, float] = {}

        self._read_marks()
        self._follow_links()
        self.displaced = self._corrected | {
            i for i, end in self._ends.items() if end <= when.moment
        }
        """The ids that another op has replaced by name, as opposed to outdated."""
        if when.at is not None:
            self._inherit_starts()
        if not definition.many:
            self._succeed()
        self.status = {op.id: self._status(op) for op in ops}

    def _read_marks(self) -> None:
        access, definition = self._access, self._definition
        known_at = inf if self._when.known_at is None else self._when.known_at
        for op in self._counted.values():
            for mark in access.marks(op, "retract", "erase"):
                owner = definition.owned_by(access.rules.fleet, mark)
                if mark.kind == "erase":
                    unguarded = owner and definition.quorum == 1
                    if unguarded or access.by_admin(mark):
                        self._corrected.add(op.id)
                elif owner and mark.time <= known_at and not self._accepted_round(op):
                    self._retracted[op.id] = min(mark.time, self._retracted.get(op.id, mark.time))

    def _follow_links(self) -> None:
        for op in self._counted.values():
            body = op.body
            if "revision" in body:
                self._starts[op.id] = op.time
            if ("replaces" not in body and "supersedes" not in body) or self._inert(op):
                continue
            reached = list(self._reach(op))
            for target in reached:
                self._displace(op, target)
            if self._rounds is None and self._access.trusted(op):
                for via, target in self._behind_doubt(reached):
                    self._displace(op if "valid_from" in body else via, target)

    def _inert(self, op: Op) -> bool:
        """A proposal, or a dated claim taken back before its date, replaces nothing."""
        if self._definition.quorum > 1 and not self._accepted_round(op):
            return True
        return bool(self._retracted.get(op.id, inf) < op.body.get("valid_from", -inf))

    def _reach(self, op: Op) -> Iterator[Op]:
        """What an op replaces, and what those of them that do not count had replaced."""
        seen, stack = {op.id}, [op]
        while stack:
            for target in self._targets(stack.pop()):
                if target.id not in seen:
                    seen.add(target.id)
                    yield target
                    if target.id not in self._counted:
                        stack.append(target)

    def _behind_doubt(self, reached: list[Op]) -> Iterator[tuple[Op, Op]]:
        """The links, behind the doubted ops among these, that no longer hold by themselves.

        An op whose premise is erased or distrusted cannot keep a trusted one replaced. Once a
        trusted op has replaced it in turn, its links hold all the same.
        """
        trusted = self._access.trusted
        seen = {op.id for op in reached}
        stack = [op for op in reached if not trusted(op)]
        while stack:
            via = stack.pop()
            for old in self._replaced_by(via) if covers(via.body) else ():
                if trusted(old) or via.id not in self._counted:
                    yield via, old
                if old.id not in seen and not (trusted(old) and old.id in self._counted):
                    seen.add(old.id)
                    stack.append(old)

    def _replaced_by(self, op: Op) -> Iterator[Op]:
        for old in filter(None, map(self._ops.get, op.body.get("replaces", ()))):
            if may_cover(op.body, op.author, old.body, old.author):
                yield old

    def _targets(self, op: Op) -> Iterator[Op]:
        access, fleet = self._access, self._access.rules.fleet
        voice = voice_of(fleet, op.author, op.body)
        superseded = filter(None, map(self._ops.get, op.body.get("supersedes", ())))
        for old in (*self._replaced_by(op), *superseded):
            if old.scope != op.scope or access.trusted(old) > access.trusted(op):
                continue
            if self._rounds:
                yield from self._rounds.whole(old)
            elif sweeps(op.body) or voice == voice_of(fleet, old.author, old.body):
                yield old

    def _displace(self, op: Op, target: Op) -> None:
        start = op.body.get("valid_from")
        if "revision" not in op.body and start == target.body.get("valid_from"):
            self._corrected.add(target.id)
            self._corrections[target.id].append(op.id)
            return
        if start is None:
            # An undated change holds at once, even where the reader's clock is behind its author's.
            self._starts[op.id] = op.time
            start = -inf if self._when.at is None else op.time
        self._ends[target.id] = min(start, self._ends.get(target.id, inf))

    def _inherit_starts(self) -> None:
        """A correction holds from when the claim it corrects did."""
        inherited: dict[bytes, float] = {}
        for first, start in sorted(self._starts.items(), key=lambda item: -item[1]):
            stack = [first]
            while stack:
                if (op_id := stack.pop()) not in inherited:
                    inherited[op_id] = start
                    stack += self._corrections.get(op_id, ())
        self._starts = inherited

    def _succeed(self) -> None:
        """A later start date ends an earlier one of equal or lower trust."""
        dated = [
            op
            for op in self._counted.values()
            if "valid_from" in op.body and "denial" not in op.body
            if self._definition.many is False or "relation" not in op.body
        ]
        successors = [op for op in dated if self._stands(op)]
        for trusted in (True, False) if dated else ():
            starts = sorted(
                op.body["valid_from"] for op in successors if self._access.trusted(op) >= trusted
            )
            for op in dated:
                later = bisect_right(starts, op.body["valid_from"])
                if self._access.trusted(op) == trusted and later < len(starts):
                    self._ends[op.id] = min(starts[later], self._ends.get(op.id, inf))

    def _stands(self, op: Op) -> bool:
        withdrawn = op.id in self._corrected or op.id in self._retracted
        return not withdrawn and (self._definition.quorum == 1 or self._accepted_round(op))

    def _accepted_round(self, op: Op) -> bool:
        return self._rounds is not None and self._rounds.accepted(op)

    def _status(self, op: Op) -> str:
        body, moment = op.body, self._when.moment
        if op.id not in self._counted:
            if op.status != Status.VALID:
                return VOID
            return QUARANTINED if self._access.standing(op).quarantined else REJECTED
        if op.id in self._retracted:
            return RETRACTED
        if op.id in self._corrected:
            return REPLACED
        if moment >= min(self._ends.get(op.id, inf), body.get("valid_to", inf)):
            return ENDED
        if moment >= body.get("expires", inf):
            return EXPIRED
        if self._definition.quorum > 1 and "denial" not in body and not self._accepted_round(op):
            outdated = not self.displaced.isdisjoint(body.get("supersedes", ()))
            return REPLACED if outdated else PROPOSED
        implied = -inf if self._when.at is None else self._starts.get(op.id, -inf)
        return FUTURE if moment < body.get("valid_from", implied) else LIVE
