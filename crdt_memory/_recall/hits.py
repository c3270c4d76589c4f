"""From passages to hits. The lens alone says what stands, what is trusted and what is believed."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from crdt_memory._beliefs.lens import Lens, unjudged_matches
from crdt_memory._beliefs.records import Alternative, Belief, side_text
from crdt_memory._beliefs.wording import statement
from crdt_memory._errors import NotFound
from crdt_memory._model.op import Op, layer_of
from crdt_memory._model.replacement.slots import SlotName
from crdt_memory._model.replacement.statuses import LIVE, PROPOSED
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.text import split, value_text
from crdt_memory_integrity import origins

from .records import Hit

_NAMES_SHOWN = 3


class Found(NamedTuple):
    """A hit, before it has a score."""

    hit: Hit
    identity: Hashable  # Equal for hits that would tell the reader the same thing.
    ids: tuple[str, ...]  # The claims behind it.


class Resolver:
    """Makes hits for one reader, in one transaction."""

    def __init__(self, lens: Lens, user: str | None) -> None:
        self.lens = lens
        self.own_origin = user and origins.of_user(user)
        self.sources: dict[str, tuple[str, ...]] = {}  # The claims behind each hit's id.
        self._own: set[str] = set()
        self._beliefs: dict[SlotName, Belief | None] = {}
        self._split: dict[bytes, list[str]] = {}

    def doubted(self, hit: Hit) -> bool:
        """Whether a hit is unverified, and more than the reader's own words."""
        return "unverified" in hit.markers and hit.id not in self._own

    def resolve(self, op: Op, part: int = 0) -> Found | None:
        """The hit for a passage, or None if it is hidden, outdated, outranked or archived."""
        lens = self.lens
        if not lens.counts(op):
            return None
        name = lens.slots.name_of(op)
        # An op that its slot leaves out was replaced long ago.
        status = lens.status(op) if name is None else lens.slot(name).status.get(op.id)
        if status not in (LIVE, PROPOSED) or lens.archives(op):
            return None
        found = self._note(op, part) if name is None or op.kind == "note" else self._claim(op, name)
        if found is not None:
            self.sources[found.hit.id] = found.ids
            if self.own_origin and all(map(self._is_own, map(self._op, found.ids))):
                self._own.add(found.hit.id)
        return found

    def parts(self, op: Op) -> Iterator[Found]:
        """The hit for each passage of an op."""
        for part in range(len(self._pieces(op))):
            if found := self.resolve(op, part):
                yield found

    def dissent(self, name: SlotName) -> Iterator[Hit]:
        """What the reader said against a trusted belief. It has no vote, so no hit tells of it."""
        if not self.own_origin:
            return
        lens, belief = self.lens, self.belief(name)
        tally = lens.tally(name)
        backers = {id for side in belief.support for id in side.claims} if belief else set()
        believed = {tally.key(op) for op in tally.heard if op.id.hex() in backers}
        for op in tally.current:
            if op.body.get("origin") != self.own_origin or op in tally.heard:
                continue
            disagrees = ("denial" in op.body) == (tally.key(op) in believed)
            if disagrees and self._is_own(op) and not lens.archives(op):
                hit = self._statement(op, op.confidence)
                self.sources[hit.id] = (hit.id,)
                self._own.add(hit.id)
                # An overruled word must not bind the next agent.
                yield replace(hit, markers=tuple(m for m in hit.markers if m != "constraint"))

    def belief(self, name: SlotName) -> Belief | None:
        if name not in self._beliefs:
            self._beliefs[name] = self.lens.belief(name)
        return self._beliefs[name]

    def identities(self, references: Iterable[str]) -> set[Hashable]:
        """What these `Hit.ref`s stand for. One that is gone, or was never seen, is passed over."""
        parts: defaultdict[str, set[str]] = defaultdict(set)
        for reference in references:
            digits, _, part = reference.partition(":")
            parts[digits].add(part)
        found: set[Hashable] = set()
        for digits, named in parts.items():
            try:
                ops = unjudged_matches(self.lens.unjudged, digits)
            except NotFound:
                continue
            for op in ops:
                if op.kind in ("claim", "note"):
                    wanted = (f for f in self.parts(op) if named & {"", str(f.hit.part)})
                    found.update(each.identity for each in wanted)
        return found

    def _pieces(self, op: Op) -> list[str]:
        if op.id not in self._split:
            self._split[op.id] = split(op.body.get("text", ""))
        return self._split[op.id]

    def _op(self, digits: str) -> Op:
        op = self.lens.unjudged.by_id(bytes.fromhex(digits))
        assert op is not None
        return op

    def _is_own(self, op: Op) -> bool:
        """Said by the reader, and not drawn from some other unverified source."""
        seen, stack = {op.id}, [op]
        while stack:
            op = stack.pop()
            if self.lens.trusted(op):
                continue
            premises = self.lens.premises(op)
            origin = op.body.get("origin")
            vouched = origin == self.own_origin or self.lens.rules.trusts(origin)
            if not (op.scope and vouched) or len(premises) < len(op.body.get("because", ())):
                return False
            stack += [premise for premise in premises if premise.id not in seen]
            seen.update(premise.id for premise in premises)
        return True

    def _note(self, op: Op, part: int) -> Found:
        body, lens = op.body, self.lens
        pieces = self._pieces(op)
        text = pieces[part] if len(pieces) == 1 else pieces[part].strip()
        hit = Hit(
            id=op.id.hex(),
            text=text,
            score=0.0,
            markers=lens.markers(op),
            origin=lens.rules.origin(op),
            metadata=body.get("metadata") or {},
            confidence=op.confidence,
            layer=layer_of(op),
            about=tuple(body.get("about", ())),
            thread=body.get("thread"),
            speaker=body.get("speaker"),
            occurred_at=to_datetime(body["occurred"]) if "occurred" in body else None,
            key=body.get("key"),
            part=part if len(pieces) > 1 else None,
        )
        identity = (text, hit.speaker, hit.about, hit.key, "constraint" in hit.markers)
        return Found(hit, identity, (hit.id,))

    def _claim(self, op: Op, name: SlotName) -> Found | None:
        slot = self.lens.slot(name)
        alone = len(slot.ops) == 1 and not slot.questions
        if alone and slot.status[op.id] == LIVE and "denial" not in op.body:
            # Most beliefs are one claim. Not building their records shortens a recall.
            confidence = op.confidence  # Until calibrated, a lone claim reads as it was stated.
            if self.lens.rules.calibration.factors:
                confidence = self.lens.tally(name).held[0].confidence
            hit = self._statement(op, confidence)
            return Found(hit, (name, (hit.id,)), (hit.id,))
        belief, digits = self.belief(name), op.id.hex()
        if belief is None:
            return None
        if not belief.support:
            return self._denial(op)
        held = next((side for side in belief.support if digits in side.claims), None)
        if held is None:
            # A rival or a denial leads to the belief it disputes, but only if it has a say in it.
            tally = self.lens.tally(name)
            if op not in tally.heard:
                return None
            alike = {o.id.hex() for o in tally.heard if tally.key(o) == tally.key(op)}
            held = next((side for side in belief.support if alike & set(side.claims)), None)
            if held is None and tally.many:
                return self._denial(op)
        return _belief_hit(belief, held or belief.support[0], name)

    def _denial(self, op: Op) -> Found | None:
        if "denial" not in op.body:
            return None
        hit = self._statement(op, op.confidence)
        return Found(hit, ("denial", hit.text), (hit.id,))

    def _statement(self, op: Op, confidence: float) -> Hit:
        return Hit(
            id=op.id.hex(),
            text=statement(op),
            score=0.0,
            markers=self.lens.markers(op),
            origin=self.lens.rules.origin(op),
            metadata=op.body.get("metadata") or {},
            kind="belief",
            confidence=confidence,
            layer=layer_of(op),
            subject=op.body["subject"],
            predicate=op.body["predicate"].strip(),
        )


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


def _belief_hit(belief: Belief, held: Alternative, name: SlotName) -> Found:
    backers = [claim for claim in belief.claims if claim.id in held.claims]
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
    return Found(hit, (name, held.claims), held.claims)


def _objections(belief: Belief, held: Alternative) -> str:
    """Who disagrees. Unverified words stay out of a trusted hit, lest it lend them trust."""
    muted = {"unverified", "proposed"}.difference(held.markers)
    said = [
        f"{side.origins[0]} says {side_text(side.value, belief)}"
        for side in belief.alternatives
        if muted.isdisjoint(side.markers) and len(belief.support) == 1
    ]
    said += [
        f"{claim.origin} denies {value_text(claim.value)}"
        for claim in belief.claims
        if claim.kind == "denial" and muted.isdisjoint(claim.markers)
        if len(belief.support) == 1 or claim.value == held.value
    ]
    more = f", and {len(said) - _NAMES_SHOWN} more" if len(said) > _NAMES_SHOWN else ""
    return f", but {', '.join(said[:_NAMES_SHOWN])}{more}" if said else ""
