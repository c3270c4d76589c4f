"""Claims and beliefs, as callers get them."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from crdt_memory._store.records import Report

DERIVED_MARKERS = ("disputed", "unverified", "proposed", "stale", "open")


class _HasId(Protocol):
    @property
    def id(self) -> str: ...


Named = _HasId | str
"""A claim as a caller names it: by its id, or by a claim, hit or edit that has it."""


@dataclass(frozen=True, kw_only=True)
class Claim:
    """One signed statement. A note has `text`, and no subject, predicate or value.

    `status` is one of: live, proposed, future, replaced, ended, retracted, expired, and (seen only
    through `guard`) void, quarantined and rejected.
    """

    id: str
    kind: str  # claim, denial, relation, note or experience
    subject: str | None = None
    predicate: str | None = None
    value: Any = None
    text: str  # The statement in words, for every kind.
    confidence: float
    markers: tuple[str, ...]
    status: str
    origin: str  # `agent:NAME` for the author's own word.
    author: str
    author_key: str
    user: str | None = None
    space: str
    layer: str
    written_at: datetime
    replaced: tuple[str, ...] = ()
    because: tuple[str, ...] = ()
    evidence: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    expires_at: datetime | None = None
    about: tuple[str, ...] = ()
    thread: str | None = None
    speaker: str | None = None
    occurred_at: datetime | None = None
    key: str | None = None

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"<Claim {self.id[:12]} {self.text[:80]!r} from {self.origin!r}, {self.status}>"


@dataclass(frozen=True, slots=True, kw_only=True)
class Alternative:
    """One value that somebody claims, and who."""

    value: Any
    confidence: float
    markers: tuple[str, ...]
    origins: tuple[str, ...]
    authors: tuple[str, ...]
    claims: tuple[str, ...]  # Ids.


@dataclass(frozen=True, slots=True, kw_only=True)
class Belief:
    """What the live claims on one subject and predicate add up to.

    The confidence, the alternatives' confidences and the uncertainty sum to 1. Where a predicate
    holds many values, each is weighed by itself, and `value` is the most certain.
    """

    subject: str
    predicate: str
    value: Any  # None, with the marker `open`, when nothing is asserted.
    confidence: float
    uncertainty: float
    markers: tuple[str, ...]
    support: tuple[Alternative, ...]  # Who stands behind each of `values`.
    alternatives: tuple[Alternative, ...]  # The values that are claimed and not believed.
    claims: tuple[Claim, ...]

    @property
    def values(self) -> tuple[Any, ...]:
        return tuple(held.value for held in self.support)

    @property
    def settled(self) -> bool:
        return not any(marker in DERIVED_MARKERS for marker in self.markers)

    def __str__(self) -> str:
        from .wording import describe_belief

        return describe_belief(self)


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """A claim, the weight it was given, and the premises it rests on."""

    claim: Claim
    weight: float | None  # None for a premise; 0 for a claim that added no voice.
    premises: tuple["Evidence", ...] = ()
    missing: tuple[str, ...] = ()  # Ids of premises that this view cannot see.


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    """Who said what, from where, with what weight and on which premises."""

    belief: Belief | None  # None when one claim was asked about.
    evidence: tuple[Evidence, ...]

    def render(self) -> str:
        from .wording import describe_explanation

        return describe_explanation(self)

    def __str__(self) -> str:
        return self.render()


@dataclass(frozen=True, slots=True, kw_only=True)
class EraseReport(Report):
    """What an erasure destroyed, and what is left to do."""

    erased: tuple[str, ...]  # Ids.
    mentions: tuple[Claim, ...]  # What remains and mentions the target.
    unconfirmed: tuple[str, ...]  # Agents that are not known to hold the erasure.
    scrubbed: bool  # False if another process kept the bytes in the write-ahead log for now.
    dry_run: bool

    @property
    def ok(self) -> bool:
        return self.scrubbed
