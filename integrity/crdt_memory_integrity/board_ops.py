"""The two ops that carry one edit to a board.

An `edit` is permanent, since later edits hang on it, so it holds only ids and numbers. Its `text`
holds the characters and their provenance, and can be erased. Offsets count code points.
"""

from typing import Any

from . import limits, shapes
from .shapes import PROVENANCE, Check, Schema


def _offset(value: Any) -> bool:
    return type(value) is int and 0 <= value <= limits.OP_BYTES_MAX


def _place(numbers: int) -> Check:
    """An edit's id, followed by this many offsets."""
    return lambda value: (
        type(value) is list
        and len(value) == 1 + numbers
        and shapes.digest(value[0])
        and all(map(_offset, value[1:]))
    )


_EDIT: dict[str, Check] = {
    "board": shapes.digest,  # The hash of its name.
    "scope": shapes.digest,  # The hash of the user's name.
    "tenant_hash": shapes.digest,  # That of the tenant's.
    "length": _offset,  # Of what it inserts.
    "after": _place(1),  # The character that it follows; without one, the start.
    "before": shapes.digest,  # An edit made at the same place, which it goes in front of.
    "deletes": shapes.list_of(_place(2), limits.TARGETS_MAX),  # From one offset up to another.
}
_TEXT: dict[str, Check] = {
    "board": shapes.digest,
    "name": shapes.name,
    "edit": shapes.digest,
    "text": shapes.text,
}

BOARD_SCHEMAS: dict[str, Schema] = {
    "edit": Schema(_EDIT, frozenset({"board", "length"}), permanent=True),
    "text": Schema({**PROVENANCE, **_TEXT}, frozenset(_TEXT)),
}
