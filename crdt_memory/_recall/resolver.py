"""From passages to hits. The lens alone says what stands, what is trusted and what is believed.

A claim's hit is its belief: weighed, with who disagrees. Weighing a whole slot for each hit would
be most of a recall's time, so there are two shortcuts, which must give the same hit: for a claim
that is alone in its slot and `reads_as_stated`, and for one relation among thousands.

A user's own word is unverified, so a trusted belief overrules it. It is then shown to that user
beside the belief, as *dissent*, and neither goes without the other.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from crdt_memory._beliefs.lens import Lens, unjudged_matches
from crdt_memory._beliefs.records import Belief
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._beliefs.wording import statement
from crdt_memory._errors import NotFound
from crdt_memory._model.op import Op, is_summary, layer_of
from crdt_memory._model.replacement.slots import SlotName, is_plain
from crdt_memory._model.replacement.statuses import LIVE, PROPOSED, conforms
from crdt_memory._model.walk import walk_ops
from crdt_memory._model.weighing import reads_as_stated
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.queries.recall import alone_in_place
from crdt_memory._store.text import split
from crdt_memory_integrity import origins

from .belief_hits import BeliefHits, Found
from .crowded_slots import CrowdedSlots
from .hit import Hit
from .outdated import OUTDATED, outdated_claims


class Resolver:
    """Makes hits for one reader, in one transaction."""

    def __init__(self, lens: Lens, viewpoint: Viewpoint) -> None:
        self.lens = lens
        self.own_origin = viewpoint.user and origins.of_user(viewpoint.user)
        tenants = viewpoint.tenant and origins.of_tenant(viewpoint.tenant)
        # A user's tenant is no outsider to that user.
        self.own_origins = [origin for origin in (self.own_origin, tenants) if origin]
        self.sources: dict[str, tuple[str, ...]] = {}  # The claims behind each hit's id.
        self._own: set[str] = set()
        self._beliefs: dict[SlotName, Belief | None] = {}
        self._weighed: dict[SlotName, BeliefHits | None] = {}
        self._dissent: dict[SlotName, dict[bytes, Found]] = {}
        self._crowded = CrowdedSlots(lens)
        self._alone: set[int] = set()
        self._split: dict[bytes, list[str]] = {}

    def is_unverified(self, hit: Hit) -> bool:
        """Whether a hit is unverified, and more than the reader's own words."""
        return "unverified" in hit.markers and hit.id not in self._own

    def read_ahead(self, numbers: Sequence[int]) -> None:
        """Load the ops that are likely to be resolved, in two queries for them all."""
        lens = self.lens
        claims = [op.n for op in lens.unjudged.numbered(numbers) if op.subject]
        self._alone.update(alone_in_place(lens.replica.db, claims, lens.scopes))

    def resolve(self, op: Op, part: int = 0) -> Found | None:
        """The hit for a passage, or None if it is hidden, outdated, outranked or archived."""
        lens = self.lens
        if not lens.counts(op):
            return None
        name = lens.slots.name_of(op)
        if name and op.n in self._alone and self._is_whole_belief(op, name):
            hit = self._statement(op, op.confidence)
            found: Found | None = Found(hit, (name, hit.id), (hit.id,))
        elif found := self._crowded.hit_for(op, name):
            self.sources[found.hit.id] = found.ids
            return found
        else:
            found = self._judged(op, name, part)
        if found is not None and found.hit.id not in self.sources:
            self.sources[found.hit.id] = found.ids
            if self.own_origins and all(map(self._is_own, map(self._op, found.ids))):
                self._own.add(found.hit.id)
        return found

    def parts(self, op: Op) -> Iterator[Found]:
        """The hit for each passage of an op."""
        for part in range(len(self._pieces(op))):
            if found := self.resolve(op, part):
                yield found

    def dissent(self, name: SlotName) -> dict[bytes, Found]:
        """What the reader said against a trusted belief, by op. It has no vote in the belief."""
        if name not in self._dissent:
            self._dissent[name] = dict(self._find_dissent(name))
        return self._dissent[name]

    def counterparts(self, hit: Hit) -> Iterator[tuple[Op, Found]]:
        """The other side, where a belief overrules the reader's own word. Neither goes alone."""
        if not self.own_origin or hit.kind != "belief":
            return
        op = self._op(hit.id)
        name = self.lens.slots.name_of(op)
        dissent = self.dissent(name) if name and name not in self._crowded else {}
        if name is None or not dissent:
            return
        tally = self.lens.tally(name)
        if op.id in dissent:
            others = [claim for side in tally.held for claim in side.claims]
        else:
            others = [own for own in tally.current if own.id in dissent]
        for other in others:
            same_contest = not tally.many or tally.key(other) == tally.key(op)
            if same_contest and (found := self.resolve(other)):
                yield other, found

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

    def _is_whole_belief(self, op: Op, name: SlotName) -> bool:
        """Whether a claim that is filed alone reads as it was stated, as most do."""
        lens, definition = self.lens, self.lens.slots.definition(name)
        has_aliases = len(name.topics) > 1 or len(name.columns) > 1
        if has_aliases or not reads_as_stated(lens.rules, definition):
            return False
        changes = op.denial or op.action or op.replaced or op.valid_from is not None
        if changes or not is_plain(op) or lens.slots.needs_history(name):
            return False
        return conforms(lens, definition, op)

    def _judged(self, op: Op, name: SlotName | None, part: int) -> Found | None:
        lens = self.lens
        # An op that its slot leaves out was replaced long ago.
        status = lens.status(op) if name is None else lens.slot(name).status.get(op.id)
        if status not in (LIVE, PROPOSED) or lens.archives(op) or self._repeats_hidden(op):
            return None
        return self._note(op, part) if name is None or op.kind == "note" else self._claim(op, name)

    def _repeats_hidden(self, op: Op) -> bool:
        """Whether it is a summary of a part that has since been quarantined, voided or erased."""
        lens = self.lens
        if not (is_summary(op) and lens.stale(op)):
            return False
        return not all(
            lens.counts(each)
            and (not is_summary(each) or len(lens.premises(each)) == len(each.because))
            for each in walk_ops([op], lambda op: lens.premises(op) if is_summary(op) else ())
        )

    def _pieces(self, op: Op) -> list[str]:
        if op.id not in self._split:
            self._split[op.id] = split(op.text)
        return self._split[op.id]

    def _op(self, digits: str) -> Op:
        op = self.lens.unjudged.by_id(bytes.fromhex(digits))
        assert op is not None
        return op

    def _is_own(self, op: Op) -> bool:
        return self.lens.is_word_of(op, self.own_origins, scoped=True)

    def _find_dissent(self, name: SlotName) -> Iterator[tuple[bytes, Found]]:
        lens = self.lens
        current = lens.slot(name).current()
        own = [op for op in current if self.own_origin and op.origin == self.own_origin]
        if not own or len(current) == 1:
            return
        tally = lens.tally(name)
        heard, believed = {op.id for op in tally.heard}, {side.key for side in tally.held}
        for op in own:
            disagrees = op.id not in heard and op.denial == (tally.key(op) in believed)
            if disagrees and self._is_own(op) and not lens.archives(op):
                hit = self._statement(op, op.confidence)
                self.sources[hit.id] = (hit.id,)
                self._own.add(hit.id)
                # An overruled word must not bind the next agent.
                hit = replace(hit, markers=tuple(m for m in hit.markers if m != "constraint"))
                yield op.id, Found(hit, (name, hit.id), (hit.id,))

    def _note(self, op: Op, part: int) -> Found:
        lens = self.lens
        pieces = self._pieces(op)
        text = pieces[part] if len(pieces) == 1 else pieces[part].strip()
        markers = lens.markers(op)
        if outdated_claims(lens, op, text):
            markers = tuple(sorted((*markers, OUTDATED)))
        hit = Hit(
            id=op.id.hex(),
            text=text,
            score=0.0,
            markers=markers,
            origin=lens.rules.origin(op),
            metadata=op.metadata or {},
            confidence=op.confidence,
            layer=layer_of(op),
            about=tuple(op.about),
            thread=op.thread,
            speaker=op.speaker,
            occurred_at=None if op.occurred is None else to_datetime(op.occurred),
            written_at=to_datetime(op.time),
            key=op.key or None,
            part=part if len(pieces) > 1 else None,
        )
        identity = (text, hit.speaker, hit.about, hit.key, "constraint" in hit.markers)
        return Found(hit, identity, (hit.id,))

    def _claim(self, op: Op, name: SlotName) -> Found | None:
        slot = self.lens.slot(name)
        alone = len(slot.ops) == 1 and not slot.questions
        if alone and slot.status[op.id] == LIVE and not op.denial:
            # Most beliefs are one claim. Not building their records shortens a recall.
            confidence = op.confidence
            if not reads_as_stated(self.lens.rules, slot.definition):
                confidence = self.lens.tally(name).held[0].confidence
            hit = self._statement(op, confidence)
            return Found(hit, (name, hit.id), (hit.id,))
        if name not in self._weighed:
            belief = self.belief(name)
            self._weighed[name] = (
                BeliefHits(name, belief, self.lens.tally(name)) if belief else None
            )
        if (weighed := self._weighed[name]) is None:
            return None
        if op.id not in weighed.heard:
            return self.dissent(name).get(op.id)
        return weighed.hit_for(op) or self._denial(op)

    def _denial(self, op: Op) -> Found | None:
        if not op.denial:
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
            metadata=op.metadata or {},
            kind="belief",
            confidence=confidence,
            layer=layer_of(op),
            subject=op.subject,
            predicate=op.predicate.strip(),
        )
