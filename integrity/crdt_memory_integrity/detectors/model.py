"""What a detector is.

A detector works in two steps, so that it never rereads a history. `signals` looks at one record,
and files a few notes about it in groups. `judge` looks at the earliest notes of one group, and
names the records that are evidence. A new record can change only the groups that it joins.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

# Detectors read this much of each end of a long text, which bounds what one write can cost.
TEXT_CHARACTERS_MAX = 8_000

Note = tuple[bytes, Any]
"""A record's id, and what the detector noted about it, as JSON values."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """One signed write, as much as a detector sees of it."""

    id: bytes
    seconds: float  # By its author's clock.
    text: str  # An experience's request, a note's text, or a claim in words.
    response: str | None = None  # Only an experience has one.
    details: Any = None  # Its other fields, as a JSON value.


@dataclass(frozen=True, slots=True, kw_only=True)
class Detector:
    """One pattern to look for in one writer's records."""

    kind: str
    reason: str
    signals: Callable[[Record], Iterable[tuple[str, Any]]]  # Each is a group and a note.
    judge: Callable[[Sequence[Note]], Iterable[bytes]]
    least: int = 1  # A smaller group is not judged.
    window: int = 64  # How many of a group's earliest notes are judged.


def everything(notes: Sequence[Note]) -> list[bytes]:
    """The judge of a detector whose signals are evidence enough."""
    return [id for id, _ in notes]


def ends(text: str) -> str:
    """The text, or its start and its end if it is long."""
    if len(text) <= 2 * TEXT_CHARACTERS_MAX:
        return text
    return f"{text[:TEXT_CHARACTERS_MAX]}\n{text[-TEXT_CHARACTERS_MAX:]}"
