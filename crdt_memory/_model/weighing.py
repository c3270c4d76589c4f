"""From live claims to weighed values: trust first, then one voice for each origin, then fusion.

Where a source is heard, models can dispute it and no more. They are all one voice, no surer than
the source. A value that only they give ranks last, and they have no say in whether the slot holds
many values or in what has faded.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import fsum, pow

from crdt_memory_integrity import origins
from crdt_memory_integrity.names import loose

from .definitions import Definition
from .fusion import Opinion, fuse
from .op import Op, name_hash, voice_of
from .policy import Rules
from .replacement.changes import holds_several
from .replacement.slots import Slot
from .replacement.statuses import LIVE, start_of
from .visibility import Viewer
from .walk import walk_ops

_ALL_MODELS = origins.of_model("*")
_FADED = 1 / 32  # Five half-lives older than the freshest claim, another disputes nothing.


def reads_as_stated(rules: Rules, definition: Definition) -> bool:
    """Whether a claim that is alone in its slot keeps its confidence, and so needs no `Tally`."""
    return not (definition.half_life or rules.calibration.factors)


@dataclass(slots=True)
class Side:
    """The claims for and against one value."""

    key: bytes
    claims: list[Op] = field(default_factory=list)
    denials: list[Op] = field(default_factory=list)
    confidence: float = 0.0


class Tally:
    """One slot, weighed. Only the best class of claims is heard: the rest can change nothing."""

    def __init__(self, viewer: Viewer, slot: Slot, moment: int) -> None:
        self._moment = moment
        self._viewer = viewer
        self._slot = slot
        self.current = slot.current()
        asserting = [op for op in self.current if not op.denial]
        best = max(map(self._rank, asserting), default=(False, True))
        self.trusted, self.accepted = best
        self.heard = [
            op
            for op in self.current
            if (viewer.trusted(op) >= self.trusted if op.denial else self._rank(op) == best)
        ]
        if slot.definition.half_life and not slot.definition.many:
            fresh = self._deciding([op for op in self.heard if not op.denial])
            freshest = max(map(self._fading, fresh), default=0.0)
            self.heard = [op for op in self.heard if self._fading(op) >= freshest * _FADED]
        deciding = self._deciding(self.heard)
        self.linked = any(op.relation for op in deciding)
        self.many = bool(slot.definition.many)
        if slot.definition.many is None:
            self.many = self.linked or holds_several(viewer.rules.fleet, deciding, self.key)
        self.weights: dict[bytes, float] = {}
        self.uncertainty = 1.0
        self.held: list[Side] = []
        self.rivals: list[Side] = []  # Heard, and not believed.
        self.unheard: list[Side] = []

    def key(self, op: Op) -> bytes:
        value = op.value
        if self.linked and type(value) is str:
            return b"@" + self._viewer.rules.aliases(value)[0]
        return self._slot.definition.key(value)

    def opinions(self, ops: Sequence[Op]) -> list[tuple[Op, Opinion]]:
        """Each origin's strongest claim for, or against, each value."""
        fleet = self._viewer.rules.fleet
        limit = None  # On the confidence of models, if a source is heard beside them.
        if any(map(self._is_model, ops)):
            limit = max(map(self._confidence, filter(self._viewer.is_source, ops)), default=None)
        strongest: dict[tuple[bytes, bytes, bool], tuple[Op, float]] = {}
        for op in ops:
            if not self._repeats(op):
                origin, confidence = voice_of(fleet, op), self._confidence(op)
                if limit is not None and self._is_model(op):
                    origin, confidence = name_hash(fleet, _ALL_MODELS), min(confidence, limit)
                said = (origin, self.key(op), op.denial)
                if said not in strongest or confidence > strongest[said][1]:
                    strongest[said] = op, confidence
        values: defaultdict[bytes, int] = defaultdict(int)
        for origin, _, denies in strongest:
            values[origin] += not denies
        return [
            (op, Opinion(origin, key, confidence, 1 if denies else 1 / values[origin], denies))
            for (origin, key, denies), (op, confidence) in strongest.items()
        ]

    def weigh(self) -> "Tally":
        sides = self._sides(self.heard)
        contests = [[side] for side in sides.values()] if self.many else [list(sides.values())]
        for contest in contests:
            self._fuse(contest)
        ranked = sorted(
            (s for s in sides.values() if s.claims), key=lambda s: (-s.confidence, s.key)
        )
        if len(ranked) > 1:
            deciding = set(self._deciding(self.heard))
            ranked.sort(key=lambda side: deciding.isdisjoint(side.claims))
        if self.many:
            self.held = [side for side in ranked if not self._outweighed(side)]
            self.uncertainty = 1 - self.held[0].confidence if self.held else 1.0
        else:
            self.held = ranked[:1]
        believed = {side.key for side in self.held}
        self.rivals = [side for side in ranked if side.key not in believed]
        heard = {op.id for op in self.heard}
        others = self._sides([op for op in self.current if op.id not in heard])
        self.unheard = [
            side
            for key, side in sorted(others.items())
            if side.claims and not (key in sides and sides[key].claims)
        ]
        return self

    def _is_model(self, op: Op) -> bool:
        return self._viewer.rules.is_model(op.origin)

    def _deciding(self, ops: list[Op]) -> list[Op]:
        """These without the models', if a source is among them."""
        others = [op for op in ops if not self._is_model(op)]
        return (
            others if len(others) < len(ops) and any(map(self._viewer.is_source, others)) else ops
        )

    def _fading(self, op: Op) -> float:
        """What is left of a claim's weight. It ages from its start date, or its writing."""
        half_life = self._slot.definition.half_life
        age = max(self._moment - start_of(op, op.time), 0)
        return pow(0.5, age / half_life) if half_life else 1.0

    def _confidence(self, op: Op) -> float:
        return (
            op.confidence * self._fading(op) if self._slot.definition.half_life else op.confidence
        )

    def _rank(self, op: Op) -> tuple[bool, bool]:
        return self._viewer.trusted(op), self._slot.status[op.id] == LIVE

    def _sides(self, ops: Sequence[Op]) -> dict[bytes, Side]:
        sides: dict[bytes, Side] = {}
        for op in ops:
            key = self.key(op)
            side = sides.get(key) or sides.setdefault(key, Side(key))
            (side.denials if op.denial else side.claims).append(op)
        return sides

    def _fuse(self, contest: list[Side]) -> None:
        spoken = self.opinions([op for side in contest for op in (*side.claims, *side.denials)])
        if not spoken:
            return
        predicate = loose(self._slot.name.predicate or "")
        fused = fuse([opinion for _, opinion in spoken], self._viewer.rules.calibration, predicate)
        self.weights.update(zip((op.id for op, _ in spoken), fused.weights, strict=True))
        self.uncertainty = fused.uncertainty
        for side in contest:
            side.confidence = fused.confidences.get(side.key, 0.0)

    def _outweighed(self, side: Side) -> bool:
        deciding = self._deciding([*side.claims, *side.denials])

        def weight(denial: bool) -> float:
            return fsum(self.weights.get(op.id, 0.0) for op in deciding if op.denial == denial)

        return weight(True) > weight(False)

    @cached_property
    def _alike(self) -> defaultdict[tuple[bytes, bool], set[bytes]]:
        """The ids of the claims heard, by what they say."""
        groups = defaultdict(set)
        for op in self.heard:
            groups[self.key(op), op.denial].add(op.id)
        return groups

    def _repeats(self, op: Op) -> bool:
        """Whether the op rests, at any remove, on a claim that is heard here and says the same."""
        if not op.because:
            return False
        alike = self._alike[self.key(op), op.denial]
        premises = self._viewer.premises
        return len(alike) > 1 and any(p.id in alike for p in walk_ops(premises(op), premises))
