"""Notes that say something which no longer holds, going by the claims extracted from them.

A turn is a record of what was said, so nothing replaces it. But "I have a dog" must not be
recalled as if it were current once the claim that it gave has ended.
"""

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.op import Op
from crdt_memory._model.replacement.changes import END, stated_at
from crdt_memory._model.replacement.statuses import RETRACTED
from crdt_memory._store.schema import Link
from crdt_memory._store.text import holds_name, plain_words, value_text

OUTDATED = "outdated"


def outdated_claims(lens: Lens, note: Op, text: str) -> list[Op]:
    """The claims extracted from this stretch of a note that have been withdrawn."""
    return [
        claim
        for claim in lens.unjudged.linked(note.id, Link.RESTS_ON, lens.space)
        if _was_current(note, claim)
        and is_quoted_from(claim, text)
        and lens.shows(claim)
        and lens.withdrawn(claim)
    ]


def is_quoted_from(claim: Op, text: str) -> bool:
    """Whether the text has the claim's evidence, or is part of it. With none, its value will do."""
    quoted = claim.evidence or value_text(claim.value)
    quote, said = plain_words(quoted), plain_words(text)
    if not (quote and said):
        return quoted in text
    return holds_name(said, quote) or holds_name(quote, said)


def correction_of(lens: Lens, claim: Op) -> Op | None:
    """The `end` of an outdated claim's value, or else the latest claim that holds in its place."""
    slot = lens.slot(lens.slots.name(claim.subject, claim.predicate))
    key, since = slot.definition.key, stated_at(lens, claim)
    ends = [
        op
        for op in (*slot.ops, *lens.unjudged.replacers_of(claim))
        if op.action == END
        and key(op.value) == key(claim.value)
        and since < stated_at(lens, op) <= lens.when.moment
        and lens.shows(op)
        and lens.status(op) != RETRACTED
    ]
    return max(ends or slot.current(), key=lambda op: (stated_at(lens, op), op.id), default=None)


def _was_current(note: Op, claim: Op) -> bool:
    """Whether the note gave this claim as true at the time, unlike "I lived there until 2019"."""
    extracted = claim.kind == "claim" and "inferred" in claim.markers and len(claim.because) == 1
    if not extracted or claim.origin != note.origin or claim.action == END:
        return False
    return claim.valid_to is None or claim.valid_to > note.happened
