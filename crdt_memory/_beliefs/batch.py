"""Ops that have their ids and are not stored yet. Later ones can name earlier ones."""

from bisect import bisect_right, insort
from collections import defaultdict
from typing import Any

from crdt_memory._model.op import Op
from crdt_memory._model.replacement.links import Cover, cover_when_replaced, covers
from crdt_memory._model.replacement.statuses import start_of
from crdt_memory._model.source import SlotKey, timeline_start, value_tag
from crdt_memory._store.database import Database
from crdt_memory._store.draft import Draft
from crdt_memory._store.queries.ops import UnjudgedOps

_Narrowing = tuple[SlotKey, int | None, int | None]  # With a voice's tag, and a value's.


class Batch:
    """It files its ops as the fold would, so that a long run of rewrites stays cheap."""

    def __init__(self) -> None:
        self.drafts: list[Draft] = []
        self.ops: dict[bytes, Op] = {}
        self.writer: Any = None  # Kept from one write to the next, while its snapshot lasts.
        self.closed = False
        self.covered: set[bytes] = set()  # Of drafts and of stored ops.
        self.replacers: defaultdict[bytes, list[Op]] = defaultdict(list)
        self.timelines: dict[SlotKey, dict[int, list[Op]]] = {}  # By voice, in order of date.
        self.slots: dict[SlotKey, list[tuple[Op, int]]] = {}  # The others, each with its voice.
        self._unburied: dict[_Narrowing, list[Op]] = {}  # Of the slots that have been read.
        self._indexed: dict[SlotKey, int] = {}

    def add(self, draft: Draft, op: Op, key: SlotKey | None, voice: int) -> None:
        self.drafts.append(draft)
        self.ops[op.id] = op
        if op.replaces or op.supersedes:
            self.covered.update(op.replaces if covers(op) else ())
            for old in op.replaced:
                self.replacers[old].append(op)
        if key is not None and timeline_start(op) is None:
            self.slots.setdefault(key, []).append((op, voice))
        elif key is not None:
            insort(self.timelines.setdefault(key, {}).setdefault(voice, []), op, key=start_of)

    def holds(self, key: SlotKey) -> bool:
        return key in self.slots or key in self.timelines

    def tips(self, key: SlotKey, voice: int | None, value: int | None) -> list[Op]:
        filed = self.slots.get(key)
        if not filed:
            return []
        for op, its_voice in filed[self._indexed.get(key, 0) :]:
            for each_voice in (None, its_voice):
                for each_value in (None, value_tag(op.value)):
                    self._unburied.setdefault((key, each_voice, each_value), []).append(op)
        self._indexed[key] = len(filed)
        found = self._unburied.get((key, voice, value), [])
        found[:] = self.without_buried(found)
        return found

    def without_buried(self, ops: list[Op]) -> list[Op]:
        for op in ops if self.covered else ():
            if op.id in self.covered:
                op.cover = cover_when_replaced(op)
        return [op for op in ops if op.cover < Cover.BURIED]


class BatchedOps(UnjudgedOps):
    """The stored ops, and a batch's on top."""

    def __init__(self, db: Database, batch: Batch) -> None:
        super().__init__(db)
        self._batch = batch

    def by_id(self, op_id: bytes) -> Op | None:
        return self._batch.ops.get(op_id) or super().by_id(op_id)

    def replacers_of(self, op: Op) -> list[Op]:
        return [*super().replacers_of(op), *self._batch.replacers.get(op.id, ())]

    def tips(self, key: SlotKey, voice: int | None, value: int | None) -> list[Op]:
        batch = self._batch
        dated = [ops[0] for ops in self._timelines(key, voice)]
        stored = batch.without_buried(super().tips(key, voice, value))
        return [*stored, *batch.tips(key, voice, value), *dated[:1]]

    def history(
        self, key: SlotKey, voice: int | None, value: int | None, *, timeline: bool = True
    ) -> list[Op]:
        drafts = [op for op, its in self._batch.slots.get(key, ()) if voice in (None, its)]
        for ops in self._timelines(key, voice) if timeline else ():
            drafts += ops
        if value is not None:
            drafts = [op for op in drafts if value_tag(op.value) == value]
        return [*super().history(key, voice, value, timeline=timeline), *drafts]

    def timeline_voices(self, key: SlotKey) -> list[int]:
        return sorted({*super().timeline_voices(key), *self._batch.timelines.get(key, ())})

    def timeline(self, key: SlotKey, voice: int, until: int, count: int) -> list[Op]:
        found = super().timeline(key, voice, until, count)
        for ops in self._timelines(key, voice):
            end = bisect_right(ops, until, key=lambda op: op.valid_from or 0)
            found += ops[max(end - count, 0) : end]
        return sorted(found, key=start_of, reverse=True)[:count]

    def _timelines(self, key: SlotKey, voice: int | None) -> list[list[Op]]:
        by_voice = self._batch.timelines.get(key, {})
        return [ops for its, ops in by_voice.items() if voice in (None, its)]
