"""From a space's ops to those that a checkpoint drops."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from crdt_memory._model.definitions import UNDEFINED
from crdt_memory._model.op import STATEMENT_KINDS, Op, Status
from crdt_memory._model.policy import Rules
from crdt_memory._model.replacement.slots import SlotName, Slots, is_plain
from crdt_memory._model.replacement.statuses import When
from crdt_memory._model.replacement.tombstones import is_extracted
from crdt_memory._model.source import OpSource
from crdt_memory._model.visibility import Viewer
from crdt_memory._model.walk import walk_ops

from .slots import Readers, SlotHistory, Times

_JUDGED_KINDS = (*STATEMENT_KINDS, "open")
_MARK_KINDS = ("retract", "archive", "restore", "erase")
_BOARD_KINDS = ("edit", "text")


@dataclass(frozen=True, slots=True, kw_only=True)
class History:
    """One space, as the replica that compacts it holds it."""

    space: str
    source: OpSource
    rules: Rules
    times: Times
    is_long_void: Callable[[Op], bool]  # Since the cutoff, and no entry on its way can undo that.
    was_dropped: Callable[[bytes], bool]  # False for an id that may be yet to arrive.


class Selection(NamedTuple):
    ops: set[bytes]
    tombstones: dict[bytes, str]  # The status, `replaced` or `ended`, that each op is to keep.


def select(history: History, ops: Iterable[Op]) -> Selection:
    """`ops` are all those of the space."""
    return _Selector(history, ops).run()


class _ViewerAtCutoff(Viewer):
    is_old: Callable[[Op], bool]

    def marks(self, op: Op, *kinds: str) -> list[Op]:
        return list(filter(self.is_old, super().marks(op, *kinds)))


class _Selector:
    def __init__(self, history: History, ops: Iterable[Op]) -> None:
        self._history, self._source, self._times = history, history.source, history.times
        self._ops = {op.id: op for op in ops if not _is_inert(op)}
        for old in {old for op in self._ops.values() for old in op.replaced} - self._ops.keys():
            if found := self._held(old):
                self._ops[old] = found
        self._readers = cache(self._readers_of)
        self._viewer = self._readers(b"")[0].now
        self._slots = Slots(self._viewer, When(history.times.now))
        self._votes: set[bytes] = set()
        self._kept_with: defaultdict[bytes, list[bytes]] = defaultdict(list)
        for op in list(self._ops.values()):
            for anchor in self._anchors(op) if op.status == Status.VALID else ():
                self._ops.setdefault(anchor.id, anchor)
                self._kept_with[anchor.id].append(op.id)

    def run(self) -> Selection:
        slots = list(self._slot_histories())
        going = {op_id for slot in slots for op_id in slot.dead()}
        going.update(self._void(), self._erased(), self._closed_leases())
        going.difference_update(op.id for op in self._naming_the_unknown())
        while True:
            self._keep_needed(going)
            tombstones: dict[bytes, str] = {}
            count = len(going)
            for slot in slots:
                if going.isdisjoint(op.id for op in slot.ops):
                    continue
                if (found := slot.tombstones(going)) is None:
                    going.difference_update(op.id for op in slot.ops)
                tombstones |= found or {}
            if len(going) == count:
                break
        for kind in _MARK_KINDS:  # A restore names an archive, and an erasure may name either.
            going.update(self._spent_marks(kind, going))
        return Selection(going, tombstones)

    def _slot_histories(self) -> Iterator[SlotHistory]:
        groups: defaultdict[SlotName | bytes, list[Op]] = defaultdict(list)
        for op in self._of_kind(*_JUDGED_KINDS):
            groups[(op.kind != "open" and self._slots.name_of(op)) or op.id].append(op)
        for name, ops in groups.items():
            definition = UNDEFINED if isinstance(name, bytes) else self._slots.definition(name)
            if definition.quorum > 1:
                self._votes.update(op.id for op in ops)
            elif any(map(self._times.is_old, ops)):
                marks = (mark for op in ops if op.marked for mark in self._source.marks_on(op))
                scopes = {self._viewer.visibility(op).scope for op in (*ops, *marks)}
                readers = [each for scope in sorted(scopes) for each in self._readers(scope)]
                yield SlotHistory(ops, definition, readers, self._times)

    def _readers_of(self, scope: bytes) -> list[Readers]:
        """An order can be released, so an op must be dead without it too."""
        rules, space, found = self._history.rules, self._history.space, []
        for each in (rules, rules.without_orders) if rules.orders else (rules,):
            then = _ViewerAtCutoff(self._source, each, space, scope)
            then.is_old = self._times.is_old
            found.append(Readers(Viewer(self._source, each, space, scope), then))
        return found

    def _void(self) -> Iterator[bytes]:
        void = (op for op in self._ops.values() if op.status == Status.VOID)
        return (op.id for op in void if self._times.is_old(op) and self._history.is_long_void(op))

    def _erased(self) -> set[bytes]:
        erasures = [op for op in self._of_kind("erase") if op.status == Status.VALID]
        recent = {i for op in erasures if not self._times.is_old(op) for i in op.targets}
        return {op.id for op in self._ops.values() if op.status == Status.ERASED} - recent

    def _closed_leases(self) -> Iterator[bytes]:
        old = [op for op in self._of_kind("lease") if self._times.is_old(op)]
        valid = [op for op in old if op.status == Status.VALID]
        replaced = {earlier for op in valid for earlier in op.replaces}
        return (op.id for op in valid if not self._is_open(op) or (op.cover and op.id in replaced))

    def _is_open(self, lease: Op) -> bool:
        return lease.expires is not None and lease.expires > self._times.cutoff

    def _naming_the_unknown(self) -> Iterator[Op]:
        """And the ops that replace it too, through one that is hidden or less trusted."""

        def is_unknown(op_id: bytes) -> bool:
            held = self._ops.get(op_id)
            return held.status == Status.GAP if held else not self._history.was_dropped(op_id)

        def through(op: Op) -> list[Op]:
            viewer = self._readers(self._viewer.visibility(op).scope)[0].now
            is_firm = viewer.counts(op) and viewer.trusted(op) == viewer.rules.trusts(op.origin)
            return [] if is_firm else self._source.replacers_of(op)

        naming = [op for op in self._ops.values() if any(map(is_unknown, op.replaced))]
        return walk_ops(naming, through)

    def _anchors(self, op: Op) -> Iterator[Op]:
        """The note that it was extracted from, or the retracted record that it updates."""
        if op.because and (note := self._held(op.because[0])) and is_extracted(op, note):
            yield note
        for old in filter(None, map(self._held, op.supersedes)):
            if old.marked and any(mark.kind == "retract" for mark in self._source.marks_on(old)):
                yield old

    def _keep_needed(self, going: set[bytes]) -> None:
        def needs(op: Op) -> Iterator[Op]:
            ids = [*op.because, *(op.replaced if op.id in self._votes else ())]
            ids += self._kept_with.get(op.id, ())
            if op.kind == "lease" and op.cover and self._is_open(op):
                ids += [new.id for new in self._source.replacers_of(op)]
            return (self._ops[op_id] for op_id in ids if op_id in going)

        staying = [op for op in self._ops.values() if op.id not in going]
        going.difference_update([op.id for op in walk_ops(staying, needs)])

    def _spent_marks(self, kind: str, going: set[bytes]) -> list[bytes]:
        def is_gone(op_id: bytes) -> bool:
            held = self._held(op_id)
            if held is None:
                return self._history.was_dropped(op_id)
            return op_id in going or held.status == Status.DROPPED

        return [
            op.id
            for op in self._of_kind(kind)
            if op.status == Status.VALID and self._times.is_old(op)
            if all(map(is_gone, (*op.targets, *op.dead)))
        ]

    def _of_kind(self, *kinds: str) -> Iterator[Op]:
        return (op for op in self._ops.values() if op.kind in kinds)

    def _held(self, op_id: bytes) -> Op | None:
        op = self._ops.get(op_id) or self._source.by_id(op_id)
        return op if op and op.space == self._history.space else None


def _is_inert(op: Op) -> bool:
    """Whether it stays, and bears on no other op. Most live ops need not be kept in memory."""
    if op.kind in _BOARD_KINDS:
        return True
    bears_on_others = op.because or op.replaced or op.valid_from is not None
    is_statement = op.status == Status.VALID and op.kind in STATEMENT_KINDS
    return is_statement and is_plain(op) and not bears_on_others
