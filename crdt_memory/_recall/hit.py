"""One result of a recall."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    """One memory that matched."""

    id: str
    """The note's id, or for a belief that of its leading claim."""
    text: str
    score: float
    """Higher is better. Scores compare only within one recall."""
    relevance: float = 1.0
    """How well it answers the query, from 0 to 1, comparable between queries. 1 with no query."""
    markers: tuple[str, ...] = ()
    origin: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    kind: str = "note"
    """`note`, `belief`, `summary`, `brief`, `question`, `lesson` or `evidence`."""
    confidence: float | None = None
    layer: str | None = None
    subject: str | None = None
    predicate: str | None = None
    about: tuple[str, ...] = ()
    thread: str | None = None
    speaker: str | None = None
    occurred_at: datetime | None = None
    written_at: datetime | None = None
    """When a note was stored."""
    key: str | None = None
    part: int | None = None
    """Which passage of a long note this is, from 0. None when the text is the whole note."""
    covers: tuple[str, ...] = ()
    """The ids of the hits that a `summary` or `brief` stands in for."""
    why: Mapping[str, float] = field(default_factory=dict, hash=False)
    """What each signal added to the score."""

    @property
    def ref(self) -> str:
        """What to put in `exclude` to skip this hit, but not the other passages of its note."""
        if self.kind == "brief":
            return ",".join(self.covers)
        return self.id if self.part is None else f"{self.id}:{self.part}"
