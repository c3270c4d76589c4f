"""A weighed belief as hits: one for each value held, which tells who disagrees."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Alternative, Belief, Claim, side_text
from crdt_memory._model.op import Op
from crdt_memory._model.replacement.slots import SlotName
from crdt_memory._model.weighing import Tally
from crdt_memory._store.text import value_text

from .hit import Hit

_NAMES_SHOWN = 3


class Found(NamedTuple):
    """A hit, before it has a score."""

    hit: Hit
    identity: Hashable  # Equal for hits that would tell the reader the same thing.
    ids: tuple[str, ...]  # The claims behind it.


class BeliefHits:
    """Makes each hit once, however many claims lead to it."""

    def __init__(self, name: SlotName, belief: Belief, tally: Tally) -> None:
        self.heard = {op.id for op in tally.heard}
        self._name, self._belief, self._tally = name, belief, tally
        self._places = {side.key: place for place, side in enumerate(tally.held)}
        self._claims = {claim.id: claim for claim in belief.claims}
        self._made: dict[int, Found] = {}

    def hit_for(self, op: Op) -> Found | None:
        """The value that a heard claim supports, or else the one that it disputes, if any."""
        belief, tally = self._belief, self._tally
        place = self._places.get(tally.key(op), None if tally.many else 0)
        if place is None or not belief.support:
            return None
        if place not in self._made:
            self._made[place] = _belief_hit(belief, belief.support[place], self._name, self._claims)
        return self._made[place]


def question_hit(belief: Belief, question: Op, lens: Lens) -> Hit:
    """An open question that nobody has offered an answer to."""
    return Hit(
        id=question.id.hex(),
        text=f"{belief.subject} {belief.predicate} = ?",
        score=0.0,
        markers=("open", *lens.markers(question)),
        origin=lens.rules.origin(question),
        kind="question",
        subject=belief.subject,
        predicate=belief.predicate,
    )


def _belief_hit(
    belief: Belief, held: Alternative, name: SlotName, claims: Mapping[str, Claim]
) -> Found:
    backers = [claims[id] for id in sorted(held.claims)]
    lead = max(backers, key=lambda claim: claim.confidence)
    text = f"{belief.subject} {belief.predicate} = {side_text(held.value, belief)}"
    markers = belief.markers
    if len(belief.support) > 1:  # Each of many values stands or falls by itself.
        markers = tuple(sorted({*held.markers, *{"open"}.intersection(markers)}))
    if "disputed" in markers:
        text += _objections(belief, held)
    hit = Hit(
        id=lead.id,
        text=text,
        score=0.0,
        markers=markers,
        origin=lead.origin,
        metadata=lead.metadata,
        kind="belief",
        confidence=held.confidence,
        layer=lead.layer,
        subject=belief.subject,
        predicate=belief.predicate,
    )
    return Found(hit, (name, held.claims[0]), held.claims)


def _objections(belief: Belief, held: Alternative) -> str:
    """Who disagrees. Unverified words stay out of a trusted hit, lest it lend them trust."""
    muted = {"unverified", "proposed"}.difference(held.markers)
    rivals = [
        side
        for side in belief.alternatives
        if muted.isdisjoint(side.markers) and len(belief.support) == 1
    ]
    denials = [
        f"{claim.origin} denies {value_text(claim.value)}"
        for claim in belief.claims
        if claim.kind == "denial" and muted.isdisjoint(claim.markers)
        if len(belief.support) == 1 or claim.value == held.value
    ]
    said = [f"{s.origins[0]} says {side_text(s.value, belief)}" for s in rivals[:_NAMES_SHOWN]]
    said, unnamed = (said + denials)[:_NAMES_SHOWN], len(rivals) + len(denials) - _NAMES_SHOWN
    more = f", and {unnamed} more" if unnamed > 0 else ""
    return f", but {', '.join(said)}{more}" if said else ""
