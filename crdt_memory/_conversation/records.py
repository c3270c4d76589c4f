"""What an extractor is given, and what `observe` and `ingest` return."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from crdt_memory._beliefs.records import Belief, Claim
from crdt_memory._store.records import Report


@dataclass(frozen=True, slots=True, kw_only=True)
class Scene:
    """What `observe` gives an extractor. A turn is a dict of `role`, `content`, `name`, `time`."""

    messages: tuple[dict[str, Any], ...]
    """The turns to extract from. A long one comes in pieces, each in a scene of its own."""
    earlier: tuple[dict[str, Any], ...]
    """The few turns before them."""
    beliefs: tuple[Belief, ...]
    """Related beliefs that the view may see."""
    predicates: tuple[str, ...]
    """Predicates in use, the most related first."""
    now: datetime
    """When the last of the messages was said, which is what "tomorrow" counts from."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ObserveReport(Report):
    """What `observe` stored. The turns are stored whatever the extractor does."""

    notes: tuple[Claim, ...]
    """The turns that were new."""
    claims: tuple[Claim, ...]
    problems: tuple[str, ...]
    """Each failure of the extractor, and each thing that was not stored, with the reason."""

    @property
    def ok(self) -> bool:
        return not self.problems


@dataclass(frozen=True, slots=True, kw_only=True)
class IngestReport(Report):
    """What `ingest` stored. The note is stored whatever the extractor does."""

    note: Claim
    claims: tuple[Claim, ...]
    problems: tuple[str, ...]
    """Each failure of the extractor, and each item that was not a claim, with what it said."""

    @property
    def ok(self) -> bool:
        return not self.problems
