"""The replacements that need no policy to judge.

An op names its targets in `replaces` or in `supersedes`. An undated `replaces` *covers* its target:
it holds at every moment, under any policy, so long as the last op of the chain counts. The store
therefore flags covered ops as they arrive, and an everyday read loads only the tip of a chain.
Whatever needs trust or an alias to judge goes in `supersedes`.
"""

from enum import IntEnum

from crdt_memory._model.op import Op


class Cover(IntEnum):
    """It ignores validity: readers check the tip."""

    TIP = 0
    COVERED = 1  # Replaced, but its own links still need judging.
    BURIED = 2


TOMBSTONE_MARKS = {"replaced": 2, "ended": 4}
"""The bits of `Op.marked` by which a checkpoint keeps an op dead, once what did it is dropped."""


def replaces_other_origins(op: Op) -> bool:
    return op.revision or bool(op.key)


def may_replace(new: Op, old: Op) -> bool:
    """Whether an id in `replaces` counts.

    The two must be about the same thing in the same scope, and be of one voice, unless the newer
    is an agent's own revision or keyed note and has no premise.
    """
    if new.kind == "lease":  # Only the next op of the same contender.
        return _identity(new) == _identity(old) and _contender(new) == _contender(old)
    if _identity(new) != _identity(old) or not (new.predicate or new.key):
        return False
    if new.origin:
        return new.origin == old.origin
    one_voice = not old.origin and new.signer == old.signer
    return one_voice or (replaces_other_origins(new) and "because" not in new.body)


def covers(op: Op) -> bool:
    """Whether this op's `replaces` take effect at any time, so that a read may skip them."""
    return op.valid_from is None


def cover_when_replaced(op: Op) -> Cover:
    return Cover.BURIED if covers(op) and not op.supersedes else Cover.COVERED


def _identity(op: Op) -> tuple[object, ...]:
    return op.kind, op.subject, op.predicate, op.key, op.user, op.tenant


def _contender(op: Op) -> tuple[object, ...]:
    return op.name, op.author, op.token
