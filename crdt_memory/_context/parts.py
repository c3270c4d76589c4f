"""The parts of a subject or a thread that a summary is made from."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from crdt_memory._model.op import Op, is_summary
from crdt_memory._recall import render
from crdt_memory._recall.passage_index import PassageIndex
from crdt_memory._recall.records import Hit
from crdt_memory._recall.resolver import Resolver
from crdt_memory._store.text import PASSAGES_MAX
from crdt_memory_integrity.limits import PREMISES_MAX
from crdt_memory_integrity.names import exact


class Part(NamedTuple):
    id: str
    hits: list[Hit]  # One, or the passages of a long note.
    expires: int | None


class PartResolver(Resolver):
    def part(self, op: Op) -> Part | None:
        """A claim is a part by itself, so that a summary rests on each side of a dispute."""
        if is_summary(op) or not self.lens.live(op) or self.lens.stale(op):
            return None
        hits = [found.hit for found in self.parts(op)]
        if op.kind == "claim" and not self.lens.archives(op):
            name = self.lens.slots.name_of(op)
            belief = self.belief(name) if name else None
            if name and belief and (hits or op in self.lens.tally(name).heard):
                hit = self._statement(op, op.confidence)
                doubts = {"disputed"}.intersection(belief.markers)
                hits = [replace(hit, markers=tuple(sorted({*hit.markers, *doubts})))]
        return Part(op.id.hex(), hits, op.expires) if hits else None


def parts_of(
    resolver: PartResolver, indexes: list[PassageIndex], about: str | None, thread: str | None
) -> list[Part]:
    """All that the reader can recall of it and that is not stale, the oldest first."""
    lens = resolver.lens
    if about is None:
        rows = (row for index in indexes for row in index.threads.rows(exact(thread or "")))
        ops = lens.unjudged.numbered(list({row // PASSAGES_MAX for row in rows}))
    else:
        slots = map(lens.slot, lens.slot_names(subject=about))
        ops = [op for slot in slots for op in slot.current()] + lens.mentions(about)
    ordered = sorted(
        {op.id: op for op in ops}.values(),
        key=lambda op: (op.happened, op.time, op.author, op.n),
    )
    return [part for op in ordered if (part := resolver.part(op))]


def groups(parts: list[Part], tokens_max: int) -> Iterator[list[Part]]:
    """Runs that one note can rest on, and one prompt can hold. Each but the last has two parts at
    least, so that summaries of summaries come to an end."""
    group: list[Part] = []
    tokens = 0
    for part in parts:
        cost = sum(map(render.cost, part.hits))
        if len(group) == PREMISES_MAX or (len(group) > 1 and tokens + cost > tokens_max):
            yield group
            group, tokens = [], 0
        group.append(part)
        tokens += cost
    if group:
        yield group
