"""Claims and beliefs, as callers get them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from crdt_memory._store.records import Report
from crdt_memory._store.text import value_text
from crdt_memory_integrity import origins

from .wording import printable

DERIVED_MARKERS = ("disputed", "unverified", "proposed", "stale", "open")
_VOICES_SHOWN = 3
_SHOWN_RENDERED = 5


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
    tenant: str | None = None
    space: str
    layer: str
    written_at: datetime
    replaced: tuple[str, ...] = ()
    because: tuple[str, ...] = ()
    shown: tuple[str, ...] = ()  # Ids of the claims and lessons that its writer had just read.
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
        return describe_belief(self)


@dataclass(frozen=True, slots=True, kw_only=True)
class Evidence:
    """A claim, the weight it was given, and the premises it rests on."""

    claim: Claim
    weight: float | None  # None for a premise; 0 for a claim that added no voice.
    premises: tuple["Evidence", ...] = ()
    missing: tuple[str, ...] = ()  # Ids of premises that this view cannot see.
    shown: tuple[Claim, ...] = ()  # Those of `claim.shown` seen in this view. Not for a premise.


@dataclass(frozen=True, slots=True, kw_only=True)
class Explanation:
    """Who said what, from where, with what weight and on which premises."""

    belief: Belief | None  # None when one claim was asked about.
    evidence: tuple[Evidence, ...]

    def render(self) -> str:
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
    unreadable: tuple[str, ...] = ()  # Ids of ops that stay unread, and may be about the target.

    @property
    def ok(self) -> bool:
        return self.scrubbed and not self.unreadable


def side_text(value: Any, belief: Belief) -> str:
    """Like `value_text`, but with quotes where "12" is set against 12."""
    others = (side.value for side in (*belief.support, *belief.alternatives))
    twin = type(value) is str and any(type(o) is not str and value_text(o) == value for o in others)
    return json.dumps(value, ensure_ascii=False) if twin else value_text(value)


def describe_belief(belief: Belief) -> str:
    """For example: acme plan = free (0.79), disputed: billing says free, intake says pro."""
    values = ", ".join(f"{side_text(s.value, belief)} ({s.confidence:.2f})" for s in belief.support)
    line = ", ".join([f"{belief.subject} {belief.predicate} = {values or '?'}", *belief.markers])
    if belief.alternatives or "disputed" in belief.markers:
        sides = [_says(side, belief) for side in (*belief.support, *belief.alternatives)]
        sides += [
            f"{_speaker(claim.origin)} denies {value_text(claim.value)}"
            for claim in belief.claims
            if claim.kind == "denial"
        ]
        line += ": " + ", ".join(sides)
    return printable(line)


def describe_explanation(explanation: Explanation) -> str:
    head = [describe_belief(explanation.belief)] if explanation.belief else []
    return "\n".join([*head, *_branches(explanation.evidence, (), "")])


def _speaker(origin: str) -> str:
    name = origins.agent_in(origin) or origin
    return origin if ":" in name else name


def _says(side: Alternative, belief: Belief) -> str:
    speakers = [_speaker(origin) for origin in side.origins[:_VOICES_SHOWN]]
    if more := len(side.origins) - len(speakers):
        speakers.append(f"{more} more")
    verb = "says" if len(speakers) == 1 else "say"
    aside = "".join(f" ({m})" for m in side.markers if m in ("unverified", "proposed"))
    return f"{' and '.join(speakers)} {verb} {side_text(side.value, belief)}{aside}"


def _branches(nodes: Sequence[Evidence], missing: Sequence[str], indent: str) -> Iterator[str]:
    last = len(nodes) + len(missing) - 1
    for index, node in enumerate(nodes):
        yield indent + ("└─ " if index == last else "├─ ") + printable(_line(node))
        below = indent + ("   " if index == last else "│  ")
        if node.claim.evidence:
            yield f"{below}   evidence: {printable(node.claim.evidence)}"
        yield from (f"{below}   {printable(line)}" for line in _shown_lines(node))
        yield from _branches(node.premises, node.missing, below)
    for index, premise in enumerate(missing, len(nodes)):
        yield f"{indent}{'└─' if index == last else '├─'} because {premise[:12]}, which is not here"


def _shown_lines(node: Evidence) -> Iterator[str]:
    """Premises and what it replaced have a place of their own, so they are not repeated."""
    named = {*node.claim.because, *node.claim.replaced}
    claims = [claim for claim in node.shown if claim.id not in named]
    for claim in claims[:_SHOWN_RENDERED]:
        status = () if claim.status in ("live", *claim.markers) else (claim.status,)
        facts = ", ".join([claim.origin, *claim.markers, *status])
        yield f"had been shown: {claim.text[:200]} ({facts}) {claim.id[:12]}"
    if (more := len(claims) - _SHOWN_RENDERED) > 0:
        yield f"had been shown {more} more"


def _line(node: Evidence) -> str:
    claim = node.claim
    source = claim.author
    if origins.agent_in(claim.origin) is None:
        source = f"{claim.origin} via {claim.author}"
    facts = [f"stated {claim.confidence:.2f}"]
    if node.weight is not None:
        facts.append(f"weight {node.weight:.2f}")
    facts += [f"{claim.written_at:%Y-%m-%d %H:%M} UTC", *claim.markers]
    if claim.status not in ("live", *claim.markers):
        facts.append(claim.status)
    lead = "because " if node.weight is None else ""
    return f"{lead}{source}: {claim.text} ({', '.join(facts)}) {claim.id[:12]}"


@dataclass(frozen=True, slots=True, kw_only=True)
class BulkReport:
    """What `believe_many` did."""

    written: int
    replaced: int  # The earlier claims, stored or given, that those name as replaced.
