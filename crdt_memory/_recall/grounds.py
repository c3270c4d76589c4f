"""What the hits of a handoff rest on: their premises and their quoted evidence."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from crdt_memory._beliefs.wording import statement
from crdt_memory._model.op import Op
from crdt_memory._model.walk import walk_ops

from . import briefing, packing, render
from .records import Hit
from .resolver import Resolver

_CLAIMS_MAX = 3  # Of those behind one belief.
_PREMISES_MAX = 16  # For one claim, the nearest first.
_NOTE_CHARS = 40  # Enough to tell which note a piece of evidence is for.


def fit_with_grounds(resolver: Resolver, hits: list[Hit], budget: int, topic: str) -> list[Hit]:
    """Each hit that fits, followed by its grounds. Those can claim a third of the budget from
    the other hits, though none from a constraint."""

    def cost(some: list[Hit]) -> int:
        return packing.HEADING_TOKENS + sum(map(render.cost, some))

    chosen = briefing.fit(resolver, hits, budget, topic)
    whole = _with_grounds(resolver, chosen, budget, budget // 3)
    if cost(whole) <= budget:
        return whole
    binding = [hit for hit in chosen if packing.binds(hit, resolver.is_unverified)]
    kept = max(budget - min(cost(whole) - cost(chosen), budget // 3), cost(binding))
    fewer = briefing.fit(resolver, hits, kept, topic)
    grounded = _with_grounds(resolver, fewer, budget - cost(fewer), budget // 3)
    if len(grounded) > len(fewer):
        return grounded
    return _with_grounds(resolver, chosen, budget - cost(chosen), budget // 3)


def _with_grounds(
    resolver: Resolver, hits: list[Hit], room: int, unverified_room: int
) -> list[Hit]:
    refs = {ref for hit in hits for ref in hit.ref.split(",")}
    texts = [hit.text for hit in hits]
    result = []
    for hit in hits:
        result.append(hit)
        for ground, quoted in _grounds(resolver, hit):
            repeats = any(quoted in text for text in texts) if quoted else ground.ref in refs
            cost, is_unverified = render.cost(ground), resolver.is_unverified(ground)
            if not repeats and cost <= (min(room, unverified_room) if is_unverified else room):
                room -= cost
                unverified_room -= cost if is_unverified else 0
                refs.add(ground.ref)
                texts.append(ground.text)
                result.append(replace(ground, score=hit.score))
    return result


def _grounds(resolver: Resolver, hit: Hit) -> Iterator[tuple[Hit, str | None]]:
    """Each ground, and what it quotes if it is evidence. A premise that has fallen is none."""
    lens = resolver.lens

    def standing_premises(op: Op) -> Iterator[Op]:
        return (each for each in lens.premises(op) if each.kind != "experience" and lens.live(each))

    for each in hit.covers if hit.kind == "brief" else [hit.id]:
        for digits in resolver.sources.get(each, ())[:_CLAIMS_MAX]:
            claim = lens.unjudged.by_id(bytes.fromhex(digits))
            assert claim is not None
            # A summary is there in place of its parts.
            below = [claim] if hit.kind == "summary" else walk_ops([claim], standing_premises)
            ops = list(islice(below, _PREMISES_MAX + 1))
            for premise in ops[1:]:
                parts = [found.hit for found in resolver.parts(premise)]
                quoting = [part for part in parts if claim.evidence and claim.evidence in part.text]
                yield from ((part, None) for part in (quoting or parts)[:1])
            for op in ops:
                if op.evidence and not lens.archives(op):
                    yield _evidence(resolver, op), op.evidence


def _evidence(resolver: Resolver, op: Op) -> Hit:
    note = op.text[:_NOTE_CHARS] + "…" * (len(op.text) > _NOTE_CHARS)
    return Hit(
        id=op.id.hex(),
        text=f"evidence for {note or statement(op)}: {op.evidence}",
        score=0.0,
        markers=tuple(marker for marker in resolver.lens.markers(op) if marker != "constraint"),
        origin=resolver.lens.rules.origin(op),
        kind="evidence",
    )
