"""Changes: claims with an `action`, as a conversation gives them.

A conversation says what changed and when. Its turns can reach replicas, and be extracted, in any
order. So a change names what its writer saw, like any claim, and also acts by date on the changes
that it did not see::

    1: add nuts    2: add milk    3: end nuts        live: milk; at 2, both
    1: add nuts    2: add milk    3: replace egg     live: egg
    1: add nuts    2: deny nuts                      nuts never held; the denial is live
    1: deny nuts   2: add nuts                       live: nuts

A change acts on its own voice, unless it is a revision, and never on another scope or a higher
trust. An `end` is a denial that holds for no time, so it closes a period and disputes nothing.

The first thing said about a predicate is often an `add`, though it holds one value. So one `add`
does not make a slot hold many, and another origin can still dispute it: see `holds_several`.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product

from crdt_memory._model.definitions import Definition
from crdt_memory._model.op import Op, voice_of
from crdt_memory._model.visibility import RANKS, Viewer

ADD, REPLACE, END, DENY = "add", "replace", "end", "deny"


def acts_on(viewer: Viewer, definition: Definition, change: Op, old: Op) -> bool:
    """Whether a change is about an earlier claim of its slot, which it should then name."""
    fleet = viewer.rules.fleet
    if old.action == END or old.scope != change.scope:
        return False
    if not viewer.may_override(change, old):
        return False
    if not change.revision and voice_of(fleet, old) != voice_of(fleet, change):
        return False
    if definition.key(old.value) != definition.key(change.value):
        return change.action == REPLACE and not old.denial
    return not (change.action == END and old.denial)


def stated_at(viewer: Viewer, op: Op) -> int:
    """Since when a claim is known to hold: its date, that of its notes, or when it was written."""
    if op.valid_from is not None:
        return op.valid_from
    return said_at(viewer, op)


def said_at(viewer: Viewer, op: Op) -> int:
    """The date of its notes, or else when it was written."""
    dates = [premise.occurred for premise in viewer.premises(op) if premise.occurred is not None]
    return max(dates) if dates and "inferred" in op.markers else op.time


def is_plan(viewer: Viewer, op: Op, change: Op) -> bool:
    """Whether the op was said before a change, about a date that was then still to come."""
    if op.valid_from is None or op.because == change.because:
        return False
    said = said_at(viewer, change)
    return said_at(viewer, op) <= said and max(said, stated_at(viewer, change)) < op.valid_from


def outdated(
    viewer: Viewer, definition: Definition, changes: Sequence[Op], in_force: Callable[[Op], bool]
) -> Iterator[tuple[Op, str, int]]:
    """Each dated change that a later one acts on, with that one's action and date."""
    fleet = viewer.rules.fleet
    dated = [(op, op.valid_from) for op in changes if op.valid_from is not None]
    dates: defaultdict[tuple[object, ...], list[int]] = defaultdict(list)
    for op, date in sorted(dated, key=lambda pair: pair[1]):
        if in_force(op):
            voice = None if op.revision else voice_of(fleet, op)
            value = None if op.action == REPLACE else definition.key(op.value)
            dates[op.action, op.scope, voice, value, viewer.authority(op)].append(date)
    for op, date in dated:
        key = definition.key(op.value)
        actions = (REPLACE, ADD) if op.denial else (REPLACE, END, DENY)
        voices, ranks = (None, voice_of(fleet, op)), RANKS[viewer.protection(op) :]
        for action, voice, authority in product(actions, voices, ranks):
            value = None if action == REPLACE else key
            later = dates.get((action, op.scope, voice, value, authority))
            if later and (at := bisect_right(later, date)) < len(later):
                yield op, action, later[at]


def holds_several(fleet: bytes, heard: Sequence[Op], key: Callable[[Op], bytes]) -> bool:
    """Whether these claims show that an undefined predicate holds many values.

    They do if one was added `beside` a value that its writer knew. Writers that had not seen each
    other show it too, if both added, or if they are one voice.
    """
    added = [op for op in heard if op.action == ADD]
    if not added:
        return False
    voices = {voice_of(fleet, op) for op in added}
    values = {key(op) for op in heard if not op.denial and voice_of(fleet, op) in voices}
    return len(values) > 1 or any(op.beside for op in added)
