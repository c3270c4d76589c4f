"""Which statements are still their origin's word, whatever the moment.

A belief is made of the claims that are live. A copy of the memory needs more: a claim about last
year, or next, is still asserted. A claim that another has replaced by name is not.
"""

from .definitions import UNDEFINED
from .op import Op
from .policy import Rules
from .reader import Reader
from .replacement.links import Cover
from .replacement.slots import SlotName
from .replacement.statuses import ENDED, FUTURE, LIVE, PROPOSED


def in_force(reader: Reader, op: Op) -> bool:
    """Whether it is asserted of the present, or of a period that its dates give."""
    status = reader.status(op)
    # What ended a change may be a later change, which its own dates do not show.
    if status == ENDED and not op.action and (name := reader.slots.name_of(op)):
        return op.id not in reader.slot(name, history=True).named
    return status in (LIVE, FUTURE, PROPOSED)


def is_buried(op: Op) -> bool:
    """Whether it is out of force unless `revived` names it. A scan can so skip dead history."""
    return op.cover == Cover.BURIED


def revived(reader: Reader, name: SlotName) -> set[bytes]:
    """The buried ops of a slot that are in force, since what replaced them does not count."""
    return {op.id for op in reader.slot(name).ops if is_buried(op) and in_force(reader, op)}


def may_revive(reader: Reader, op: Op) -> bool:
    """Whether it may fail to replace what it buried: it is hidden, unverified or a vote."""
    if not op.replaces:
        return False
    is_vote = bool(op.predicate) and reader.rules.definition(op.predicate).quorum > 1
    return is_vote or not (reader.shows(op) and reader.trusted(op))


def same_content(rules: Rules, one: Op, other: Op) -> bool:
    """Whether two claims of one slot, or two notes, say the same."""
    content = (rules.definition(one.predicate) if one.predicate else UNDEFINED).content
    return content(one) == content(other)
