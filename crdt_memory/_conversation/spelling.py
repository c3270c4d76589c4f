"""Writing a name as the view already knows it, where only case or separators differ.

A name that differs by more may be somebody else's, so that is only reported.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Claim
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._model.replacement.changes import ADD, REPLACE
from crdt_memory._model.replacement.statuses import HIDDEN
from crdt_memory_integrity.names import loose

from .answers import ExtractedChange
from .scenes import Search, latest_slots, related_slots

_LATEST_SLOTS = 200
_LETTER = r"[^\W\d_]"
_SEPARATOR = r"(?:\s+|[_\-‐-―])"
# Any other mark may carry meaning: AB and AB-, $5 and -$5, 5 and (5), 6' and 6", C and C#.
_VALUE_NOISE = re.compile(rf"(?<={_LETTER}){_SEPARATOR}(?={_LETTER})")
_NAME_NOISE = re.compile(
    rf"(?<={_LETTER})(?:{_SEPARATOR}|[.,]+\s*|['’])(?={_LETTER})"  # O'Neil, Inc
    rf"|(?<={_LETTER}){_SEPARATOR}(?=\d)|(?<=\d){_SEPARATOR}(?={_LETTER})"  # Room 12 b
    rf"|(?<={_LETTER})\.$"  # Inc.
)


def spelling_key(text: str, noise: re.Pattern[str] = _NAME_NOISE) -> str:
    text = loose(text)
    is_address = "@" in text or "/" in text  # In which every mark counts.
    return text if is_address else noise.sub("", text)


class Spellings:
    """The names that a view knows, and those that one answer brings."""

    def __init__(
        self, viewpoint: Viewpoint, search: Search, changes: Iterable[ExtractedChange]
    ) -> None:
        from crdt_memory._recall.similar import similar  # Search would slow every command's start.

        changes = list(changes)
        with viewpoint.read() as lens:
            slots = [s for scope in lens.scopes for s in latest_slots(lens, scope, _LATEST_SLOTS)]
            with_nothing_to_change = {
                c.subject
                for c in changes
                if c.action != ADD and not lens.slot(lens.slots.name(c.subject, c.predicate)).ops
            }
        self._near = {
            name: similar(viewpoint, [name], [], None).subjects for name in with_nothing_to_change
        }
        names = {c.subject for c in changes} | {c.value for c in changes if c.relation}
        for name in sorted(names - {subject for subject, _ in slots}):
            slots += related_slots(search, f"{name} {spelling_key(name)}")
        subjects = [*(subject for subject, _ in slots), *filter(None, [viewpoint.user])]
        self._exact = set(subjects)
        self._subjects = {spelling_key(name): name for name in reversed(subjects)}
        self._predicates = {spelling_key(name): name for _, name in reversed(slots)}

    def respell(self, lens: Lens, change: ExtractedChange) -> ExtractedChange:
        subject, predicate, value = self._subject(change.subject), change.predicate, change.value
        if lens.rules.definition(predicate).exact:
            return replace(change, subject=subject)
        if not lens.slot(lens.slots.name(subject, predicate)).current():
            predicate = self._predicates.setdefault(spelling_key(predicate), predicate)
        slot = lens.slot(lens.slots.name(subject, predicate))
        spelt = [op.predicate for op in slot.current()]
        predicate = predicate if predicate in spelt else next(iter(spelt), predicate)
        if type(value) is str and not slot.definition.exact:
            held = [op.value for op in slot.ops if slot.status[op.id] not in HIDDEN]
            known = [v for v in (*held, *(slot.definition.choices or ())) if type(v) is str]
            value = self._subject(value) if change.relation else value
            if value not in known:
                key = spelling_key(value, _VALUE_NOISE)
                value = next((v for v in known if spelling_key(v, _VALUE_NOISE) == key), value)
        return replace(change, subject=subject, predicate=predicate, value=value)

    def why_missed(self, lens: Lens, change: ExtractedChange, claim: Claim) -> str | None:
        """A correction under a second spelling of a name leaves the old value under the first."""
        if change.action == ADD:
            return None
        assert claim.subject is not None and claim.predicate is not None
        own = lens.slots.name(claim.subject, claim.predicate)
        for other in self._near.get(change.subject, ()) if not claim.replaced else ():
            name = lens.slots.name(other, claim.predicate)
            slot = lens.slot(name)
            for old in slot.current() if name != own else ():
                is_same = slot.definition.key(old.value) == slot.definition.key(claim.value)
                if not old.denial and is_same != (change.action == REPLACE):
                    return (
                        f"It is stored, and {old.value!r:.60} still holds for {other!r:.60}. If "
                        f"that is also {claim.subject!r:.60}, join the names with `fleet.alias`."
                    )
        return None

    def _subject(self, name: str) -> str:
        return name if name in self._exact else self._subjects.setdefault(spelling_key(name), name)
