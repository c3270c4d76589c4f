"""The writer's side of replacement: which ids a new claim or note names."""

from math import inf

from crdt_memory._model.op import Op, voice_of
from crdt_memory._model.source import tag, value_tag
from crdt_memory._model.visibility import Viewer
from crdt_memory._model.walk import walk_ops
from crdt_memory_integrity.ops import Body

from .changes import acts_on, stated_at
from .links import may_replace, replaces_other_origins
from .slots import Slot, SlotName, Slots
from .statuses import ENDED, EXPIRED, FUTURE, HIDDEN, LIVE, RETRACTED, start_of


def replacement_fields(viewer: Viewer, slots: Slots, new: Op) -> Body:
    """What to add to a new op's body. The viewer must be of that op's scope."""
    name = slots.name_of(new)
    assert name is not None
    definition = slots.definition(name)
    if definition.quorum > 1:
        base = _base_of_round(viewer, slots.read(name), new)
        return {"supersedes": base} if base else {}
    fields: Body = {}
    for old in _replaced_by(viewer, slots, name, new):
        # Many values are read one at a time, so such a read would not see the premise fall.
        unsafe = (old.relation or definition.many) and new.revision and new.because
        field = "replaces" if not unsafe and may_replace(new, old) else "supersedes"
        fields.setdefault(field, []).append(old.id)
        if new.revision and old.relation and type(new.value) is str:
            fields["relation"] = True  # A revised relation is still one.
    return fields


def overtaken_at(viewer: Viewer, slot: Slot, change: Op) -> int | None:
    """When an undated claim would have replaced a change, had that been written at its date."""
    fleet, definition = viewer.rules.fleet, slot.definition

    def overtakes(op: Op) -> bool:
        if op.scope != change.scope or not viewer.may_override(op, change):
            return False
        if not op.revision and voice_of(fleet, op) != voice_of(fleet, change):
            return False
        if definition.key(op.value) == definition.key(change.value):
            return op.denial != change.denial
        many = definition.holds_many(relation=op.relation)
        return change.action == "replace" and not op.denial and (op.revision or not many)

    undated = (op for op in slot.current() if op.valid_from is None and overtakes(op))
    dates = (stated_at(viewer, op) for op in undated)
    return min((date for date in dates if date > start_of(change, inf)), default=None)


def _replaced_by(viewer: Viewer, slots: Slots, name: SlotName, new: Op) -> list[Op]:
    fleet, definition = viewer.rules.fleet, slots.definition(name)
    voice, everyone = voice_of(fleet, new), replaces_other_origins(new)
    many = definition.holds_many(relation=new.relation)
    slot = slots.read_part(
        name,
        until=None if new.denial and not new.action else new.valid_from,
        # Another voice's hidden revision can have buried a claim of this one that is live.
        voice=None if everyone or viewer.rules.can_hide else tag(voice),
        value=value_tag(new.value)
        if many and not (everyone or new.action or viewer.rules.loose_subjects)
        else None,
    )
    # Naming what was retracted or has expired changes no answer, and lets reads skip it.
    unnamed = [
        op
        for op in slot.ops
        if slot.status[op.id] in (LIVE, FUTURE, RETRACTED, EXPIRED) or _succeeded(slot, op)
        if op.id not in slot.named
    ]
    candidates = [
        op
        for op in (*unnamed, *_own_hidden(viewer, slot, new))
        if op.scope == new.scope
        and viewer.may_override(new, op)
        and start_of(op) <= start_of(new, new.time)
    ]
    if new.action:
        earlier = (op for op in candidates if stated_at(viewer, op) <= start_of(new, inf))
        return [op for op in earlier if acts_on(viewer, definition, new, op)]
    if everyone:
        return candidates
    own = [op for op in candidates if voice_of(fleet, op) == voice]
    linked = any(
        op.relation for op in (new, *own) if slot.status.get(op.id, LIVE) in (LIVE, *HIDDEN)
    )
    many = definition.holds_many(relation=linked)

    def value_of(op: Op) -> object:
        is_subject = linked and type(op.value) is str
        return viewer.rules.subject_hash(op.value) if is_subject else definition.key(op.value)

    return [
        op
        for op in own
        if value_of(op) == value_of(new) or not (many or new.denial or op.denial)
        if not _other_period(op, new, many)
    ]


def _own_hidden(viewer: Viewer, slot: Slot, new: Op) -> list[Op]:
    """The voice's last words that are hidden today. Unnamed, they would dispute the new one when
    their order is released."""
    fleet, ops = viewer.rules.fleet, {op.id: op for op in slot.ops}
    voice = voice_of(fleet, new)
    hidden = {op.id: op for op in slot.ops if slot.status[op.id] in HIDDEN}
    own = [op for op in hidden.values() if voice_of(fleet, op) == voice]
    superseded = {old for op in own if op.valid_from is None for old in op.replaced}

    def targets(op: Op) -> list[Op]:
        return [ops[old] for old in op.replaced if old in ops] if op.id in hidden else []

    def harmless(op: Op) -> bool:
        """A name reaches through a hidden op, and must not renew its hold on other voices."""
        if replaces_other_origins(new) or (op.signer == new.signer and not viewer.counts(new)):
            return True
        return all(voice_of(fleet, old) == voice for old in walk_ops([op], targets))

    return [op for op in own if op.id not in superseded and op.id not in slot.named if harmless(op)]


def _succeeded(slot: Slot, op: Op) -> bool:
    """Ended by a date. A claim about the same period can still correct it."""
    return slot.status[op.id] == ENDED and op.valid_from is not None


def _other_period(old: Op, new: Op, many: bool) -> bool:
    """Dates order such claims by themselves, so that retracting the later restores the earlier."""
    starts = (old.valid_from, new.valid_from)
    return None not in starts and starts[0] != starts[1] and old.denial == new.denial and not many


def _base_of_round(viewer: Viewer, slot: Slot, new: Op) -> list[bytes]:
    """What a vote replaces, which decides the round that it joins."""
    if new.denial:
        return []
    key = slot.definition.key(new.value)
    peers = [
        op
        for op in slot.current()
        if op.scope == new.scope and viewer.trusted(op) <= viewer.trusted(new)
    ]
    agreeing = [op for op in peers if slot.definition.key(op.value) == key and not op.denial]
    rivals = [op.id for op in peers if slot.status[op.id] == LIVE and op not in agreeing]
    if new.revision and rivals:
        return rivals
    agreeing.sort(key=lambda op: slot.status[op.id] != LIVE)
    return agreeing[0].replaced if agreeing else []
