"""What `traverse` returns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import overload

from crdt_memory._beliefs.wording import printable


@dataclass(frozen=True, slots=True, kw_only=True)
class GraphLink:
    """A believed relation, as it was stated, whichever way a path follows it."""

    subject: str
    predicate: str
    other: str
    confidence: float
    markers: tuple[str, ...]
    origins: tuple[str, ...]
    claims: tuple[str, ...]
    """Ids."""


@dataclass(frozen=True, slots=True, kw_only=True)
class GraphPath:
    """A chain of relations that visits no subject twice."""

    subjects: tuple[str, ...]
    """From the start to the end: one more than there are links."""
    links: tuple[GraphLink, ...]
    confidence: float
    """That of its weakest link."""
    markers: tuple[str, ...]
    """Those of any of its links, such as `disputed` and `unverified`."""

    @property
    def end(self) -> str:
        """The subject that it leads to."""
        return self.subjects[-1]

    def __str__(self) -> str:
        steps = (
            f"-{link.predicate}-> {to}" if link.other == to else f"<-{link.predicate}- {to}"
            for link, to in zip(self.links, self.subjects[1:], strict=True)
        )
        standing = ", ".join([f"{self.confidence:.2f}", *self.markers])
        return printable(f"{self.subjects[0]} {' '.join(steps)} ({standing})")


@dataclass(frozen=True, slots=True)
class Traversal(Sequence[GraphPath]):
    """Paths from one subject: the shortest first, and of those the surest."""

    paths: tuple[GraphPath, ...]
    complete: bool
    """False if there were too many to list. Each subject's shortest and surest are still here."""

    @overload
    def __getitem__(self, index: int) -> GraphPath: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[GraphPath]: ...
    def __getitem__(self, index: int | slice) -> GraphPath | Sequence[GraphPath]:
        return self.paths[index]

    def __iter__(self) -> Iterator[GraphPath]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)

    def __str__(self) -> str:
        warning = "Too many paths to list: these are the shortest and the surest to each subject."
        return "\n".join([*map(str, self.paths), *([] if self.complete else [warning])])
