"""The hit for one relation of thousands on a subject and predicate, without weighing the others.

Where a predicate holds many values, each is weighed by itself. The rest of the slot decides only
which class of claims is heard, and whether a question is open. So for a live, trusted relation,
whose class is the best there is, the model needs only the claims on that value. In any other case
this module declines, and the whole slot is read.
"""

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.present import to_belief
from crdt_memory._model.op import NO_USER, Op
from crdt_memory._model.replacement.slots import Slot, SlotName
from crdt_memory._model.source import SlotKey, tag, value_tag
from crdt_memory._model.weighing import Tally
from crdt_memory._store.queries.dashboard import count_unburied
from crdt_memory._store.queries.graph import undated_voices
from crdt_memory._store.queries.ops import is_vacant

from .belief_hits import BeliefHits, Found

CROWDED_MIN = 100  # Claims.
VOICES_MAX = 32  # Beyond that, a scan of the slot's index is quicker than a seek for each.

_Parts = list[tuple[SlotKey, int | None]]  # Each with one voice, or None for all, dated or not.


class CrowdedSlots:
    def __init__(self, lens: Lens) -> None:
        self._lens = lens
        self._parts: dict[SlotName, _Parts] = {}

    def __contains__(self, name: SlotName | None) -> bool:
        """Whether a slot was found to be crowded. The reader's user has then no word in it."""
        return name is not None and bool(self._parts.get(name))

    def hit_for(self, op: Op, name: SlotName | None) -> Found | None:
        """None if it declines."""
        lens = self._lens
        if name is None or not op.relation or type(op.value) is not str:
            return None
        if name not in self._parts:
            self._parts[name] = self._parts_of(name)
        target = lens.rules.aliases(op.value)
        if not self._parts[name] or len(target) > 1:
            return None
        if not lens.trusted(op) or not lens.live(op) or lens.archives(op):
            return None
        ops = [
            each
            for each in self._with_value(name, self._parts[name], op.value)
            if type(each.value) is str and lens.rules.aliases(each.value) == target
        ]
        status = {each.id: lens.status(each) for each in ops}
        slot = Slot(name, lens.slots.definition(name), ops, status, set(), [])
        tally = Tally(lens, slot, lens.when.moment).weigh()
        claims = {each.id: lens.claim(each) for each in tally.current}
        return BeliefHits(name, to_belief(tally, claims, [], None), tally).hit_for(op)

    def _parts_of(self, name: SlotName) -> _Parts:
        """Empty unless the slot is crowded, and its values stand alone."""
        lens, db = self._lens, self._lens.replica.db
        definition = lens.slots.definition(name)
        if definition.many is False or (definition.half_life and not definition.many):
            return []
        if lens.slots.needs_history(name) or lens.rules.loose_subjects:
            return []
        keys = [
            SlotKey(lens.space, scope, tag(topic), column)
            for scope in lens.scopes
            for topic in name.topics
            for column in name.columns
        ]
        shared = [key for key in keys if key.scope == NO_USER]
        if all(count_unburied(db, key, CROWDED_MIN) < CROWDED_MIN for key in shared):
            return []
        if not all(key in shared or is_vacant(db, key) for key in keys):
            return []
        parts: _Parts = []
        for key in shared:
            dated = lens.unjudged.timeline_voices(key)
            voices = None if dated else undated_voices(db, key, VOICES_MAX)
            parts += [(key, None)] if voices is None else [(key, voice) for voice in voices]
        asked = any(op.kind == "open" for op in self._with_value(name, parts, None))
        return [] if asked else parts

    def _with_value(self, name: SlotName, parts: _Parts, value: str | None) -> list[Op]:
        lens = self._lens
        found = (
            op
            for key, voice in parts
            for op in lens.unjudged.history(key, voice, value_tag(value), timeline=voice is None)
        )
        return sorted((op for op in found if lens.slots.name_of(op) == name), key=lambda op: op.id)
