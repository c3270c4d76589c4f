"""A fleet that starts at level 1, and may be upgraded at any moment."""

from collections.abc import Container

from crdt_memory_integrity.names import CONTROL, SHARED

from . import _departures, _races, _signing
from ._control_model import is_level_1
from ._fold_model import FoldModel
from ._step_context import StepContext
from ._theme import Theme


def upgrade(step: StepContext) -> None:
    step.agent.fleet.upgrade(force=step.chance(0.7))


def race_upgrade(step: StepContext) -> None:
    """The upgrade may be void, and the level must rise all the same."""
    _races.race_revocation(step, [upgrade, _departures.rotate])


def misdate_level(step: StepContext) -> None:
    """What only level 2 has, in an entry of format 1."""
    replica = step.agent._replica
    with replica.db.read():
        grant = step.one(list(replica.authority().grants))
    admission = {"kind": "grant", "key": replica.key.public, "name": "voiced", "role": "writer"}
    space, body = step.one(
        [
            (SHARED, {**_signing.claim(step), "voice": replica.voice() or "desk"}),
            (CONTROL, {**admission, **step.one([{"voice": "desk"}, {"expires": 1}])}),
            (CONTROL, {"kind": "revoke", "grant": grant, "heads": {}, "until": 1}),
            (CONTROL, {"kind": "leave", "grant": grant, "heads": {}}),
            (CONTROL, {"kind": "upgrade"}),
        ]
    )
    entry = _signing.sign(step, space, [_signing.raw_payload(step, body)], format=1)
    _signing.hand(step.anyone(), entry)


def check_level(fold: FoldModel, dishonest: Container[bytes]) -> None:
    """Until some admin upgrades it, a fleet's honest members write only what 0.1.0 understands."""
    honest = [op for op in fold.ops.values() if op.id not in dishonest]
    for op in honest:
        if any(e.header.format > 1 for e in op.carriers) or (op.body and not is_level_1(op.body)):
            raise AssertionError(f"0.1.0 cannot read the op {op.id.hex()[:8]}, at level 1.")


THEME = Theme(
    [race_upgrade, misdate_level, misdate_level, _departures.rotate, _departures.leave],
    [upgrade],
)
