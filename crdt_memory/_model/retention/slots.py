"""Which ops of one slot are dead, and whether the rest read the same without them.

It restates no rule of replacement: it asks `ClaimStatuses`, as each reader would.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from crdt_memory._model.definitions import Definition
from crdt_memory._model.op import Op, Status, voice_of
from crdt_memory._model.replacement.changes import REPLACE
from crdt_memory._model.replacement.links import TOMBSTONE_MARKS
from crdt_memory._model.replacement.statuses import (
    ENDED,
    EXPIRED,
    REPLACED,
    RETRACTED,
    ClaimStatuses,
    When,
    start_of,
)
from crdt_memory._model.visibility import Viewer

_DEAD = (REPLACED, ENDED, RETRACTED, EXPIRED)


class Readers(NamedTuple):
    """One scope's reader under one set of orders: as it reads now, and as it did at the cutoff."""

    now: Viewer
    then: Viewer


class Times(NamedTuple):
    now: int
    cutoff: int
    is_old: Callable[[Op], bool]  # Written, and held here, by the cutoff.


class _Reading(NamedTuple):
    viewer: Viewer
    when: When
    ops: list[Op]
    statuses: ClaimStatuses


class SlotHistory:
    """One slot's ops in every scope, or one op that is in no slot."""

    def __init__(
        self, ops: Sequence[Op], definition: Definition, readers: Sequence[Readers], times: Times
    ) -> None:
        self.ops = ops
        self._definition = definition
        self._times = times
        by_scope = defaultdict(list)
        for op in ops:
            by_scope[op.scope].append(op)
        self._readings: list[tuple[_Reading, _Reading]] = []
        for now, then in readers:
            seen = [op for scope in now.scopes for op in by_scope.get(scope, ())]
            old = list(filter(times.is_old, seen))
            pair = self._read(now, When(times.now), seen), self._read(then, When(times.cutoff), old)
            self._readings.append(pair)

    def dead(self) -> set[bytes]:
        """The valid ops that no reader has had a use for since the cutoff."""
        cutoff = self._times.cutoff
        found = {op.id for op in self.ops if op.status == Status.VALID and start_of(op) <= cutoff}
        for now, then in self._readings:
            found.difference_update(self._last_dated(now, then))
            for op in now.ops:
                statuses = now.statuses.status[op.id], then.statuses.status.get(op.id)
                is_read = now.viewer.visibility(op).scope in now.viewer.scopes
                if is_read and not all(status in _DEAD for status in statuses):
                    found.discard(op.id)
        return found

    def tombstones(self, going: Container[bytes]) -> dict[bytes, str] | None:
        """What keeps the rest as it is without these. None if tombstones cannot."""
        # One is given even where another op would do, since a rival checkpoint may drop that one.
        named = {old for op in self.ops if op.id in going for old in op.replaced}
        found: dict[bytes, str] = {}
        for _, then in self._readings:
            before, after = then.statuses, self._without(then, going, {})
            for op_id in filter(before.named.__contains__, after.status):
                was_corrected = before.is_corrected(op_id)
                changed = op_id not in after.named or was_corrected != after.is_corrected(op_id)
                if changed or op_id in named:
                    found[op_id] = REPLACED if was_corrected else ENDED
        readings = (reading for pair in self._readings for reading in pair)
        return found if all(self._is_same(each, going, found) for each in readings) else None

    def _last_dated(self, now: _Reading, then: _Reading) -> Iterator[bytes]:
        """Those whose dates can end a claim that comes late, and for which no later one would."""
        viewer, fleet = now.viewer, now.viewer.rules.fleet
        by_reach = defaultdict(list)
        for op in then.ops:
            if start_of(op, self._times.cutoff + 1) <= self._times.cutoff and all(
                each.statuses.can_succeed(op) for each in (now, then)
            ):
                value = self._definition.key(op.value) if op.action not in ("", REPLACE) else None
                kind = op.action, op.revision, op.denial, op.relation, value
                reach = op.scope, viewer.visibility(op)[:2], voice_of(fleet, op), kind
                by_reach[reach].append(op)
        for ops in by_reach.values():
            yield max(ops, key=lambda op: (start_of(op), op.id)).id

    def _is_same(
        self, reading: _Reading, going: Container[bytes], tombstones: Mapping[bytes, str]
    ) -> bool:
        def verdict(statuses: ClaimStatuses, op: Op) -> object:
            ends_others = op.valid_from is not None and statuses.can_succeed(op)
            return statuses.status[op.id], op.id in statuses.named, ends_others

        after, kept = self._without(reading, going, tombstones), _kept(reading.ops, going, {})
        return all(verdict(reading.statuses, op) == verdict(after, op) for op in kept)

    def _without(
        self, reading: _Reading, going: Container[bytes], tombstones: Mapping[bytes, str]
    ) -> ClaimStatuses:
        ops = _kept(reading.ops, going, tombstones)
        return self._read(reading.viewer, reading.when, ops).statuses

    def _read(self, viewer: Viewer, when: When, ops: list[Op]) -> _Reading:
        statuses = ClaimStatuses(viewer, ops, self._definition, when, tips=False)
        return _Reading(viewer, when, ops, statuses)


def _kept(
    ops: Collection[Op], going: Container[bytes], tombstones: Mapping[bytes, str]
) -> list[Op]:
    def marked(op: Op) -> Op:
        mark = op.marked | TOMBSTONE_MARKS[tombstones[op.id]]
        fields = op.n, op.id, op.space, op.author, op.time, op.status, op.by_admin, op.scope
        return Op(*fields, op.cover, mark, op.body)

    return [marked(op) if op.id in tombstones else op for op in ops if op.id not in going]
