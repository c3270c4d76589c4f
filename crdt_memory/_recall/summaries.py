"""Finding the notes that can stand in for several hits, when a budget is short."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace

from crdt_memory._model.op import Op
from crdt_memory._store.schema import Link

from .hit import Hit
from .passage import passages_of
from .request import Allowed
from .resolver import Resolver


def summaries_of(
    resolver: Resolver,
    hits: list[Hit],
    allowed: Allowed | None = None,
    excluded: Collection[Hashable] = (),
) -> Iterator[Hit]:
    """The notes of one passage that were made `because` of any of these."""
    lens = resolver.lens
    covers: dict[Op, list[str]] = {}
    for hit in hits:
        for claim in resolver.sources.get(hit.id, ()):
            for op in lens.unjudged.linked(bytes.fromhex(claim), Link.RESTS_ON, lens.space):
                if op.kind == "note":
                    covers.setdefault(op, []).append(hit.id)
    for op in sorted(covers, key=lambda op: op.id):
        parts = passages_of(op)
        found = (
            resolver.resolve(op) if len(parts) == 1 and (not allowed or allowed(parts[0])) else None
        )
        if found and found.identity not in excluded:
            yield replace(found.hit, kind="summary", covers=tuple(covers[op]))
