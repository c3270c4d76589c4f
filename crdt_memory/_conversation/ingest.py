"""`ingest`: one text becomes a note, and claims that rest on it."""

from typing import Any

from crdt_memory._beliefs.records import Claim
from crdt_memory._beliefs.viewpoint import Viewpoint, Writer
from crdt_memory._beliefs.writing import write_statement
from crdt_memory._errors import CrdtMemoryError, Invalid
from crdt_memory._model.op import Op
from crdt_memory._model.replacement.changes import ADD, DENY, END, REPLACE
from crdt_memory._model.replacement.naming import overtaken_at
from crdt_memory._recall.notes import NoteOptions, write_note
from crdt_memory_integrity.ops import Body

from .answers import ExtractedChange, failure, items_in, not_stored, read_change
from .records import IngestReport
from .scenes import pieces
from .steps import Extractor, Steps, check_extractor, piece_tokens
from .writing import plain_body, slot_of, write_change

_PIECE_TOKENS = 3000


def ingest(
    viewpoint: Viewpoint, text: str, extractor: Extractor, options: NoteOptions
) -> Steps[IngestReport]:
    check_extractor(extractor)
    with viewpoint.write() as writer:
        note = write_note(writer, text, options)
    return (yield from extract(viewpoint, note, extractor))


def extract(viewpoint: Viewpoint, note: Claim, extractor: Extractor) -> Steps[IngestReport]:
    """Write the claims that the extractor finds in a stored note."""
    items: list[Any] = []
    problems: list[str] = []
    for piece in pieces(note.text, piece_tokens(extractor, _PIECE_TOKENS)):
        try:
            items.extend(items_in((yield piece)))  # Keeps what came before a failure.
        except Exception as error:
            problems.append(failure(error))
    claims = []
    with viewpoint.write() as writer:
        source = writer.lens.unjudged.by_id(bytes.fromhex(note.id))
        for number, item in enumerate(items, 1):
            try:
                if source is None or source.kind != "note":
                    raise Invalid("Its note has been erased.")
                writer.lens.clear_caches()
                claims.append(_write(writer, read_change(item), source, problems))
            except CrdtMemoryError as error:
                problems.append(not_stored(number, item, error))
    return IngestReport(note=note, claims=tuple(claims), problems=tuple(problems))


def _write(writer: Writer, change: ExtractedChange, note: Op, problems: list[str]) -> Claim:
    """With no action, a claim is believed. But two values from one text both hold."""
    body = plain_body(writer, change, note)
    new = writer.preview(body)
    slot, now = slot_of(writer, new), writer.lens.when.now
    many = slot.definition.holds_many(relation=new.relation)
    key = slot.definition.key(new.value)
    siblings = [
        op
        for op in (() if many or change.action else slot.current())
        if op.because == new.because and not op.denial
        if change.valid_from in (None, op.valid_from)
    ]
    others = [op for op in siblings if slot.definition.key(op.value) != key]
    can_add = _has_changes(writer) and slot.definition.many is None
    if others and not can_add:
        problems.append(
            f"The text gave {change.subject!r:.60} {change.predicate!r:.60} several values, and "
            f"{change.value!r:.60} replaced {others[0].value!r:.60}.\n"
            "hint: to keep them all, have an admin define the predicate with many=True."
        )
    said = now if note.occurred is None else min(note.occurred, now)
    if not _has_changes(writer):
        return _write_at_level_1(writer, body, change, said)
    action = change.action or (ADD if many or (others and can_add) else REPLACE)
    if change.action or (note.occurred is not None and not _is_over(change, said)):
        return write_change(writer, body, action, said, revises=False)
    if others and can_add:
        body.update(action=ADD, beside=True)
    return write_statement(writer, body)


def _is_over(change: ExtractedChange, said: int) -> bool:
    return change.valid_from is None and change.valid_to is not None and change.valid_to <= said


def _has_changes(writer: Writer) -> bool:
    return writer.replica.authority().level >= 2


def _write_at_level_1(writer: Writer, body: Body, change: ExtractedChange, said: int) -> Claim:
    if change.action in (ADD, END):
        writer.replica.require_level(2, f"The action {change.action!r}")
    action = DENY if change.action == DENY else REPLACE
    dated = writer.preview({"valid_from": said, **body, "action": action})
    slot = slot_of(writer, dated)
    later = [op for op in slot.current() if op.valid_from is not None and op.valid_from > said]
    if overtaken_at(writer.lens, slot, dated) is not None:
        raise Invalid("Its origin has said otherwise since the text was written.")
    if later:
        body.setdefault("valid_from", said)
    return write_statement(writer, body)
