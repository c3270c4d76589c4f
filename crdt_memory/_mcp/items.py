"""A memory or a belief, as it stands in a result: as structure, and as one line of text."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from crdt_memory import Alternative, Belief, Claim, Hit, NotFound, View
from crdt_memory._internal.text import label, quote, value_text

from .output_limits import WHOLE, OutputLimits

_CUT = "cut short: explain its id for all of it"
_ID_DIGITS = 12
_SOURCES_MAX = 5
_CLAIM_KINDS = ("note", "belief")  # Of hits that stand for one claim, which the reader may see.


class Item(BaseModel):
    """A note, a claim, or a belief as recall words it."""

    id: str
    text: str
    origin: str = ""
    confidence: float | None = None
    relevance: float | None = None
    markers: list[str] = []
    status: str | None = None
    speaker: str | None = None
    time: str | None = None
    date: str | None = Field(
        default=None, description="When it happened or began, or else was stored."
    )
    kind: str | None = Field(default=None, description="Unless it is a note or a belief.")
    key: str | None = None
    weight: float | None = None
    evidence: str | None = None
    because: list[str] = []
    valid_from: str | None = None
    valid_to: str | None = None
    expires_at: str | None = None
    cut: bool = Field(default=False, description="Only the start of its text or evidence is here.")

    @classmethod
    def of_hit(cls, view: View, hit: Hit, limits: OutputLimits = WHOLE) -> Self:
        return cls(
            id=short(hit.id),
            text=hit.text[: limits.characters],
            cut=limits.overflows(hit.text),
            origin=hit.origin,
            confidence=_rounded(hit.confidence),
            relevance=_rounded(hit.relevance),
            markers=list(hit.markers),
            speaker=hit.speaker,
            time=_moment(hit.occurred_at),
            date=_date_of(view, hit),
            kind=None if hit.kind in _CLAIM_KINDS else hit.kind,
            key=hit.key,
        )

    @classmethod
    def of_claim(cls, claim: Claim, limits: OutputLimits, weight: float | None = None) -> Self:
        return cls(
            id=short(claim.id),
            text=claim.text[: limits.characters],
            cut=limits.overflows(claim.text) or limits.overflows(claim.evidence),
            origin=claim.origin,
            confidence=_rounded(claim.confidence),
            markers=list(claim.markers),
            status=None if claim.status in ("live", *claim.markers) else claim.status,
            speaker=claim.speaker,
            time=_moment(claim.written_at),
            key=claim.key,
            weight=_rounded(weight),
            evidence=claim.evidence and claim.evidence[: limits.characters],
            because=[short(premise) for premise in claim.because],
            valid_from=_moment(claim.valid_from),
            valid_to=_moment(claim.valid_to),
            expires_at=_moment(claim.expires_at),
        )

    def line(self) -> str:
        tags = [] if self.confidence is None else [f"{self.confidence:g}"]
        tags += map(label, self.markers)
        details = (
            ("", self.kind),
            ("", self.status),
            ("weight ", None if self.weight is None else f"{self.weight:g}"),
            ("from ", self.origin and label(self.origin)),
            ("said by ", self.speaker and label(self.speaker)),
            ("", self.time or self.date),
            ("", ", ".join(_period(self))),
            ("relevance ", None if self.relevance is None else f"{self.relevance:g}"),
            ("key ", self.key and label(self.key)),
            ("because ", " ".join(self.because)),
            ("evidence ", self.evidence and quote(self.evidence)),
            ("", _CUT if self.cut else None),
        )
        tags += (lead + detail for lead, detail in details if detail)
        return f"- [{self.id}] {quote(self.text)} ({', '.join(tags)})"


class Value(BaseModel):
    """One value of a belief, and who stands behind it."""

    value: Any
    confidence: float
    markers: list[str] = []
    origins: list[str]
    ids: list[str]
    valid_from: str | None = None
    valid_to: str | None = None
    expires_at: str | None = None
    cut: bool = Field(default=False, description="The value is only the start of its text or JSON.")

    @classmethod
    def of(cls, side: Alternative, belief: Belief, limits: OutputLimits) -> Self:
        """Its period is the widest that the claims for it give."""
        text, ids = value_text(side.value), set(side.claims)
        claims = [claim for claim in belief.claims if claim.id in ids and claim.kind != "denial"]
        return cls(
            value=text[: limits.characters] if limits.overflows(text) else side.value,
            cut=limits.overflows(text),
            confidence=round(side.confidence, 2),
            markers=list(side.markers),
            origins=list(side.origins[:_SOURCES_MAX]),
            ids=[short(claim) for claim in side.claims[:_SOURCES_MAX]],
            valid_from=_bound(min, [claim.valid_from for claim in claims]),
            valid_to=_bound(max, [claim.valid_to for claim in claims]),
            expires_at=_bound(max, [claim.expires_at for claim in claims]),
        )

    def words(self) -> str:
        text = value_text(self.value)
        shown = text if isinstance(self.value, int | float | None) else quote(text)
        if isinstance(self.value, list | dict):
            shown = f"JSON {shown}"
        tags = [f"{self.confidence:g}", *self.markers]
        tags.append("from " + " and ".join(map(label, self.origins)))
        tags += _period(self)
        tags += [_CUT] if self.cut else []
        return f"[{' '.join(self.ids)}] {shown} ({', '.join(tags)})"


class Held(BaseModel):
    """A belief."""

    subject: str
    predicate: str
    values: list[Value]
    markers: list[str] = []
    alternatives: list[Value] = []
    omitted: int = 0

    @classmethod
    def of(cls, belief: Belief, limits: OutputLimits) -> Self:
        return cls(
            subject=belief.subject,
            predicate=belief.predicate,
            values=[Value.of(side, belief, limits) for side in belief.support[: limits.items]],
            markers=list(belief.markers),
            alternatives=[
                Value.of(side, belief, limits) for side in belief.alternatives[: limits.items]
            ],
            omitted=limits.beyond(belief.support) + limits.beyond(belief.alternatives),
        )

    def line(self) -> str:
        values = ", ".join(value.words() for value in self.values) or "?"
        parts = [f"- {label(self.subject)} {label(self.predicate)} = {values}"]
        if self.markers:
            parts.append(", ".join(self.markers))
        if self.alternatives:
            parts.append("also claimed: " + ", ".join(v.words() for v in self.alternatives))
        if self.omitted:
            parts.append(f"{self.omitted:,} more values not shown")
        return "; ".join(parts)


def short(claim_id: str) -> str:
    return claim_id[:_ID_DIGITS]


def _date_of(view: View, hit: Hit) -> str | None:
    if hit.kind in _CLAIM_KINDS:
        with suppress(NotFound):  # It may have been erased just now.
            claim = view.claim(hit.id)
            return (claim.occurred_at or claim.valid_from or claim.written_at).date().isoformat()
    return None


def _period(of: Item | Value) -> list[str]:
    bounds = {"valid from": of.valid_from, "valid to": of.valid_to, "expires": of.expires_at}
    return [f"{lead} {time}" for lead, time in bounds.items() if time]


def _bound(
    widest: Callable[[list[datetime]], datetime], times: Sequence[datetime | None]
) -> str | None:
    """None if any claim leaves this end open."""
    given = [time for time in times if time]
    return _moment(widest(given)) if given and all(times) else None


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(number, 2)


def _moment(time: datetime | None) -> str | None:
    return None if time is None else time.isoformat(timespec="minutes").replace("+00:00", "Z")
