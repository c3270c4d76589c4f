"""What recall, handoff, pruning and ingestion return."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, overload

from crdt_memory._recall.render import render
from crdt_memory._recall.text import estimate_tokens


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    """One memory that matched."""

    id: str
    """The note's id, or for a belief that of its leading claim."""
    text: str
    score: float
    """Higher is better. Scores compare only within one recall."""
    markers: frozenset[str] = frozenset()
    origin: str = ""
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    kind: str = "note"
    """`note`, `belief`, `summary`, `brief`, `question` or `lesson`."""
    confidence: float | None = None
    layer: str | None = None
    subject: str | None = None
    predicate: str | None = None
    about: tuple[str, ...] = ()
    thread: str | None = None
    speaker: str | None = None
    occurred_at: datetime | None = None
    key: str | None = None
    part: int | None = None
    """Which passage of a long note this is, from 0. None when the text is the whole note."""
    why: Mapping[str, float] = field(default_factory=dict, hash=False)
    """What each signal added to the score."""

    @property
    def ref(self) -> str:
        """What to put in `exclude` to skip this hit, but not the other passages of its note."""
        return self.id if self.part is None else f"{self.id}:{self.part}"


@dataclass(frozen=True, slots=True, init=False)
class Recall(Sequence[Hit]):
    """Hits, best first."""

    hits: tuple[Hit, ...]

    def __init__(self, hits: Iterable[Hit] = ()) -> None:
        object.__setattr__(self, "hits", tuple(hits))

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> Recall: ...
    def __getitem__(self, index: int | slice) -> Hit | Recall:
        return Recall(self.hits[index]) if isinstance(index, slice) else self.hits[index]

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)

    def __len__(self) -> int:
        return len(self.hits)

    def render(self) -> str:
        """Prompt text: one quoted line a hit, with its confidence, markers and origin."""
        return render(self.hits)

    @property
    def tokens(self) -> int:
        """The estimated tokens of `render()`, which is what a `budget` limits."""
        return estimate_tokens(self.render())
