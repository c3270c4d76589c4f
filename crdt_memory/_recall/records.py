"""What recall, handoff and pruning return."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import overload

from crdt_memory._beliefs.records import Belief
from crdt_memory._store.records import Report
from crdt_memory._store.text import estimate_tokens

from .hit import Hit as Hit
from .render import label, render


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

    def __str__(self) -> str:
        return self.render()

    @property
    def tokens(self) -> int:
        """The estimated tokens of `render()`, which is what a `budget` limits."""
        return estimate_tokens(self.render())


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    """What a role recalls unless a call says otherwise. It is a preference, and hides nothing."""

    layers: Sequence[str] | None = None
    predicates: Sequence[str] | None = None
    """The beliefs to recall. Notes have no predicate, and are not affected."""
    budget: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Handoff:
    """What the sender understood, as this replica now reads it."""

    sender: str
    about: tuple[str, ...]
    note: str | None
    beliefs: tuple[Belief, ...]
    """Every belief about the subjects that has a value, whatever the budget."""
    constraints: Recall
    """Every constraint on the subjects, whatever the budget."""
    disputes: tuple[Belief, ...]
    questions: tuple[Belief, ...]
    context: Recall
    """All that, and related notes, as far as the budget goes."""

    def render(self) -> str:
        """Prompt text for the agent that takes over."""
        return f"{handoff_heading(self.sender)}{self.context.render()}".rstrip()

    def __str__(self) -> str:
        return self.render()


def handoff_heading(sender: str) -> str:
    return f"Handoff from {label(sender)}.\n"


@dataclass(frozen=True, slots=True, kw_only=True)
class PruneReport(Report):
    """What `prune` archived, or would."""

    archived: tuple[str, ...]
    """Ids, the least valued first. `restore` takes them all at once."""
    kept: int
    protected: int
    """How many of those kept are constraints or procedures, which are never pruned."""
    dry_run: bool

    @property
    def ok(self) -> bool:
        return True
