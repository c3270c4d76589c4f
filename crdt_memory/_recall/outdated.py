"""Notes that say something which no longer holds, going by the claims extracted from them.

A turn is a record of what was said, so nothing replaces it. But "I have a dog" must not be
recalled as if it were current once the claim that it gave has ended.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.op import Op
from crdt_memory._model.replacement.changes import END, stated_at
from crdt_memory._model.replacement.statuses import RETRACTED
from crdt_memory._model.replacement.tombstones import is_extracted
from crdt_memory._model.walk import walk_ops
from crdt_memory._store.schema import Link
from crdt_memory._store.text import holds_name, plain_words, value_text

from .hit import Hit

OUTDATED = "outdated"
_VERSIONS_MAX = 16  # Of an updated note, so that a hit costs the same however often that was.
_ECHO_CHARS_MIN = 3  # A shorter value, such as 2, is in too many replies by chance.


def outdated_claims(lens: Lens, note: Op, text: str) -> list[Op]:
    """The claims extracted from this stretch of a note that have been withdrawn."""
    return [
        claim
        for version, claim in resting_on_versions(lens, note)
        if _was_current(version, claim)
        and is_quoted_from(claim, text)
        and lens.shows(claim)
        and lens.withdrawn(claim)
    ]


def resting_on_versions(lens: Lens, note: Op) -> Iterator[tuple[Op, Op]]:
    """The note and each that it is an `update` of, paired with each op that rests on that."""

    def updated(new: Op) -> Iterator[Op]:
        return filter(None, map(lens.unjudged.by_id, () if new.key else new.supersedes))

    for version in islice(walk_ops([note], updated), _VERSIONS_MAX):
        for op in lens.unjudged.linked(version.id, Link.RESTS_ON, lens.space):
            yield version, op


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


def with_echoes_marked(lens: Lens, hits: list[Hit]) -> list[Hit]:
    """Also mark the assistant's replies that name an outdated hit's value, from while it held.

    A reply such as "You live in Graz" gives no claim of its own, so nothing else would end it.
    """
    periods = [period for hit in hits if OUTDATED in hit.markers for period in _periods(lens, hit)]

    def marked(hit: Hit) -> Hit:
        is_reply = hit.kind == "note" and hit.origin.startswith("assistant:")
        reply = lens.unjudged.by_id(bytes.fromhex(hit.id)) if periods and is_reply else None
        if reply is None:
            return hit
        values = (value for value, start, end in periods if start <= reply.happened < end)
        said = plain_words(hit.text)
        if any(holds_name(said, value) for value in values):
            return replace(hit, markers=tuple(sorted({*hit.markers, OUTDATED})))
        return hit

    return list(map(marked, hits))


def _periods(lens: Lens, hit: Hit) -> Iterator[tuple[str, int, int]]:
    """Each outdated value of a hit, with when it was said and when it was corrected."""
    if note := lens.unjudged.by_id(bytes.fromhex(hit.id)):
        for claim in outdated_claims(lens, note, hit.text):
            value = plain_words(claim.value) if isinstance(claim.value, str) else ""
            if len(value) >= _ECHO_CHARS_MIN and not claim.denial:
                end = claim.valid_to or lens.when.now
                if later := correction_of(lens, claim):
                    end = max(op.happened for op in lens.premises(later) or [later])
                yield value, note.happened, end


def _was_current(note: Op, claim: Op) -> bool:
    """Whether the note gave this claim as true at the time, unlike "I lived there until 2019"."""
    if len(claim.because) != 1 or not is_extracted(claim, note) or claim.action == END:
        return False
    return claim.valid_to is None or claim.valid_to > note.happened
