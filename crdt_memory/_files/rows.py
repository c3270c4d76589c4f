"""What the readers pass along: loose records, then typed rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

ADDITION = "addition"
"""The kind, in an export, of a claim that holds beside its origin's other values."""


class Unreadable(Exception):
    """One record cannot be read. Whoever knows its line turns this into a `Problem`."""


FLAGS = {"deny": "denial", "relate": "relation"}
"""The field of an op that stands for each such kind of row."""


@dataclass(frozen=True, slots=True)
class Record:
    """A table's row or a JSON object, with its fields under their canonical names."""

    line: int
    fields: dict[str, Any]
    is_triple: bool = False  # Its own names say that it relates two subjects.


@dataclass(frozen=True, slots=True, kw_only=True)
class _Row:
    line: int
    origin: str | None = None
    user: str | None = None
    tenant: str | None = None
    confidence: float | None = None
    markers: tuple[str, ...] = ()
    evidence: str | None = None
    expires_at: datetime | None = None
    layer: str | None = None
    metadata: Mapping[str, Any] | None = None
    # Only our own exports give these two.
    id: str | None = None
    author_key: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ClaimRow(_Row):
    """A statement to write with the verb `kind`. None means that the file does not say."""

    subject: str
    predicate: str
    value: Any
    kind: Literal["believe", "deny", "relate", "add"] = "believe"
    valid_from: datetime | None = None
    valid_to: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class NoteRow(_Row):
    """A text to remember."""

    text: str
    about: tuple[str, ...] = ()
    thread: str | None = None
    speaker: str | None = None
    occurred_at: datetime | None = None
    key: str | None = None
    is_replaced: bool = False  # Its store says that another record has taken its place.


Row = ClaimRow | NoteRow


def names_in(row: Row) -> Iterator[tuple[str, str]]:
    """The subjects, origin, user and tenant that a row names, each after its kind."""
    if isinstance(row, NoteRow):
        subjects = row.about
    else:
        subjects = (row.subject, row.value) if row.kind == "relate" else (row.subject,)
    yield from (("subjects", subject) for subject in subjects)
    if row.user:
        yield "users", row.user
    if row.tenant:
        yield "tenants", row.tenant
    if row.origin and not row.origin.startswith(("user:", "tenant:")):
        yield "origins", row.origin
