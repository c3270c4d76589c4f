"""Writing a change as a claim that rests on its note. The rules are in `replacement.changes`."""

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Claim
from crdt_memory._beliefs.viewpoint import Writer
from crdt_memory._beliefs.writing import ClaimOptions, claim_body, write_mark, write_statement
from crdt_memory._errors import Invalid
from crdt_memory._model.op import Op
from crdt_memory._model.replacement.changes import (
    ADD,
    DENY,
    END,
    REPLACE,
    acts_on,
    is_plan,
    said_at,
    stated_at,
)
from crdt_memory._model.replacement.naming import overtaken_at
from crdt_memory._model.replacement.slots import Slot
from crdt_memory._model.replacement.statuses import FUTURE, LIVE
from crdt_memory._store.arguments import to_datetime
from crdt_memory_integrity.ops import Body

from .answers import ExtractedChange


def plain_body(writer: Writer, change: ExtractedChange, note: Op) -> Body:
    """The claim with no action. All that decides its scope and its trust comes from the note."""
    options: ClaimOptions = {
        "because": [note.id.hex()],
        "markers": ["inferred"],
        "origin": note.origin,
        "evidence": change.evidence,
    }
    if change.confidence is not None:
        options["confidence"] = change.confidence
    if change.valid_from is not None:
        options["valid_from"] = to_datetime(change.valid_from)
    if (end := change.ends(note.happened)) is not None:
        options["valid_to"] = to_datetime(end)
    if note.layer == "working":
        options["layer"] = "working"
    flag = "denial" if change.action in (END, DENY) else "relation" if change.relation else None
    body = claim_body(writer, change.subject, change.predicate, change.value, flag, options)
    if note.expires is not None:
        body["expires"] = note.expires
    return body


def slot_of(writer: Writer, claim: Op) -> Slot:
    """As the claim's own scope reads it. Clear the writer's caches after each write."""
    lens = _lens_of(writer, claim)
    return lens.slot(lens.slots.name(claim.subject, claim.predicate))


def write_change(writer: Writer, body: Body, action: str, said: int, *, revises: bool) -> Claim:
    """`said` dates a claim that has no date. With `revises`, it reaches other origins' claims."""
    slot = slot_of(writer, writer.preview(body))
    if action == ADD and slot.definition.many is False:
        action = REPLACE
    if revises and action in (REPLACE, END):
        body["revision"] = True
    if slot.definition.quorum > 1:  # It is a vote, and a round has no date.
        if action == END:
            raise Invalid("A quorum decides this predicate, so one turn cannot end its value.")
        return write_statement(writer, body)
    body["action"] = action
    if action == END and "valid_to" in body:
        body["valid_from"] = body.pop("valid_to")
    if body.get("valid_to", said + 1) > said:
        body.setdefault("valid_from", said)
    elif "valid_from" not in body:
        raise Invalid("It ended before it was said, and has no `valid_from`.")
    if action == DENY:
        body["valid_from"] = said
    elif "valid_to" not in body:
        body["valid_from"] = _start(writer, slot, writer.preview(body), said)
    change = writer.preview(body)
    if action == ADD and _knows_another(slot, change):
        body["beside"] = True
    if action == END:
        body["valid_to"] = body["valid_from"]
    elif (end := overtaken_at(writer.lens, slot, change)) is not None:
        body["valid_to"] = min(end, body.get("valid_to", end))
    if action in (END, DENY):
        _call_off_plans(writer, change)
    return write_statement(writer, body)


def why_no_effect(writer: Writer, claim: Claim) -> str | None:
    """What keeps a stored change from doing what it says, where that would leave no other trace."""
    writer.lens.clear_caches()
    op = writer.lens.unjudged.by_id(bytes.fromhex(claim.id))
    assert op is not None
    if op.action == END:
        return _why_not_ended(writer, op)
    return _why_not_lasting(writer, op) if op.action in (ADD, REPLACE) else None


def _why_not_ended(writer: Writer, end: Op) -> str | None:
    slot, lens = slot_of(writer, end), writer.lens
    key, date = slot.definition.key, stated_at(lens, end)
    held = [old for old in slot.current() if not old.denial and stated_at(lens, old) < date]
    for old in held if date <= lens.when.now else ():
        if key(old.value) == key(end.value):
            return f"It cannot end what {lens.rules.origin(old)} says."
    known = (old for old in (*slot.ops, *_plans(writer, end)) if not old.denial)
    if held and all(key(old.value) != key(end.value) for old in known):
        return f"It ends no value known here, and {held[0].value!r:.60} still holds."
    return None


def _why_not_lasting(writer: Writer, change: Op) -> str | None:
    """Saying "I live in Graz" may call off next month's move, or only describe today."""
    lens, definition = writer.lens, writer.lens.rules.definition(change.predicate)
    for plan, status in _plans(writer, change).items():
        same = definition.key(plan.value) == definition.key(change.value)
        ends_it = plan.action == (END if same else REPLACE)
        if status == FUTURE and ends_it and acts_on(lens, definition, plan, change):
            return (
                f"It holds only until {to_datetime(stated_at(lens, plan)).date()}, by an earlier "
                f"turn. If that is called off, retract {plan.id.hex()[:12]}."
            )
    return None


def _call_off_plans(writer: Writer, change: Op) -> None:
    """A change acts on earlier dates alone, so "the move is off" has to retract the move."""
    definition = writer.lens.rules.definition(change.predicate)
    off = [
        plan
        for plan, status in _plans(writer, change).items()
        if status in (LIVE, FUTURE) and not plan.denial
        if acts_on(writer.lens, definition, change, plan)
    ]
    if off:
        write_mark(writer, "retract", off, origin=change.origin)


def _plans(writer: Writer, change: Op) -> dict[Op, str]:
    """With their statuses."""
    lens = _lens_of(writer, change)
    name = lens.slots.name(change.subject, change.predicate)
    slot = lens.slots.read_with_later(name, said_at(lens, change))
    return {op: slot.status[op.id] for op in slot.ops if is_plan(lens, op, change)}


def _lens_of(writer: Writer, claim: Op) -> Lens:
    return writer.lens if claim.scope == writer.lens.scope else writer.lens_for(claim.scope)


def _start(writer: Writer, slot: Slot, change: Op, said: int) -> int:
    """Its own date, unless that lies before what it changes.

    "I moved last month" comes after this morning's "I live in Graz", and must not lose to it.
    """
    lens, start = writer.lens, said if change.valid_from is None else change.valid_from
    overtaking = (
        start < stated_at(lens, op) <= said and acts_on(lens, slot.definition, change, op)
        for op in slot.current()
        if op.because != change.because
    )
    return said if any(overtaking) else start


def _knows_another(slot: Slot, change: Op) -> bool:
    key = slot.definition.key(change.value)
    held = (op for op in slot.current() if not op.denial)
    return any(slot.definition.key(op.value) != key for op in held)
