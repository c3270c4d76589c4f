"""Ops that have their ids and are not stored yet. Later ones can name earlier ones."""

from typing import TYPE_CHECKING

from crdt_memory._store.draft import Draft
from crdt_memory._store.op import Op, Place, cover_when_replaced, covers, value_tag
from crdt_memory._store.schema import Cover

if TYPE_CHECKING:
    from .viewpoint import Writer


class Batch:
    """It keeps `cover` as the fold would, so that a long run of rewrites stays cheap."""

    def __init__(self) -> None:
        self.drafts: list[Draft] = []
        self.ops: dict[bytes, Op] = {}
        self.covered: set[bytes] = set()  # Of drafts and of stored ops.
        self.writer: Writer | None = None
        self.closed = False
        # By place and voice.
        self._all: dict[Place, dict[bytes, list[Op]]] = {}
        self._unburied: dict[tuple[Place, bytes], list[Op]] = {}
        self._by_value: dict[tuple[Place, int], dict[bytes, list[Op]]] = {}

    def add(self, draft: Draft, op: Op, place: Place | None, voice: bytes) -> None:
        self.drafts.append(draft)
        self.ops[op.id] = op
        if "replaces" in op.body and covers(op.body):
            self.covered.update(op.body["replaces"])
        if place is not None:
            self._all.setdefault(place, {}).setdefault(voice, []).append(op)
            self._unburied.setdefault((place, voice), []).append(op)
            value = value_tag(op.body.get("value"))
            self._by_value.setdefault((place, value), {}).setdefault(voice, []).append(op)

    def holds(self, place: Place, voice: bytes | None) -> bool:
        return place in self._all and (voice is None or voice in self._all[place])

    def at(self, place: Place, voice: bytes | None, cover: Cover, value: int | None) -> list[Op]:
        """The drafts at a place, of one voice or of all, that are covered no deeper than this."""
        if value is not None:
            voices = self._by_value.get((place, value), {})
            ops = [op for each, some in voices.items() if voice in (None, each) for op in some]
            return self.unburied(ops) if cover < Cover.BURIED else ops
        found = []
        for each, ops in self._all.get(place, {}).items():
            if voice in (None, each):
                if cover < Cover.BURIED:
                    ops = self._unburied[place, each]
                    ops[:] = self.unburied(ops)
                found += ops
        return found

    def unburied(self, ops: list[Op]) -> list[Op]:
        for op in ops if self.covered else ():
            if op.id in self.covered:
                op.cover = cover_when_replaced(op.body)
        return [op for op in ops if op.cover < Cover.BURIED]


NO_BATCH = Batch()
