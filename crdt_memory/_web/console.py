"""The console's routes within a token's own view and space. Each list comes a page at a time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Generic, TypeVar

from fastapi import APIRouter, Depends, Query

from crdt_memory import Belief, Claim, Invalid, View
from crdt_memory._internal.arguments import pick
from crdt_memory._internal.evidence import MarkedClaim, SignedHeader, marked, signed_header
from crdt_memory._internal.graph import Disputes, disputes_of
from crdt_memory._internal.replicas import entries_held
from crdt_memory._internal.text import value_text

from .access import Admin, Reader, Writer
from .bodies import Body, HowMany, Id, IdInPath, Predicate, Subject

router = APIRouter(prefix="/v1/console", tags=["console"])

T = TypeVar("T")

CONFIRMED_CONFIDENCE = 0.95
_ROWS_MAX = 10**9

Offset = Annotated[int, Query(ge=0, le=_ROWS_MAX)]


@dataclass(frozen=True, slots=True)
class Paging:
    """Which rows are wanted: those that hold each word of `contains`, in any case."""

    contains: str
    offset: int
    limit: int

    def of(self, rows: Sequence[T], words: Callable[[T], Iterable[object]]) -> tuple[list[T], int]:
        """The page, and how many rows match in all."""

        def matches(row: T) -> bool:
            said = " ".join(map(value_text, words(row))).casefold()
            return all(word in said for word in self.contains.casefold().split())

        found = list(filter(matches, rows)) if self.contains else rows
        return list(found[self.offset : self.offset + self.limit]), len(found)


def _paging(contains: str = "", offset: Offset = 0, limit: HowMany = 20) -> Paging:
    return Paging(contains, offset, limit)


Paged = Annotated[Paging, Depends(_paging)]


@dataclass(frozen=True)
class Rows(Generic[T]):
    items: list[T]
    total: int


@dataclass(frozen=True, slots=True)
class AlertEvidence:
    """A page of an alert's claims, oldest first, or else a fork's two signed headers."""

    items: list[MarkedClaim]
    total: int
    proof: list[SignedHeader]


@dataclass(frozen=True, slots=True)
class Pulse:
    entries: int


class NewConfirmation(Body):
    """With `settle`, the claim's value also supersedes every other."""

    claim: Id
    settle: bool = False


@router.get("/disputes")
def page_of_disputes(caller: Reader, paging: Paged) -> Disputes:
    """Disputed beliefs, the last written first. A filter weighs every one of them."""
    found = disputes_of(caller.view, _ROWS_MAX if paging.contains else paging.offset + paging.limit)
    beliefs, total = paging.of(found.beliefs, _words_of_belief)
    return Disputes(beliefs, total if paging.contains else found.total, found.complete)


@router.get("/history")
def page_of_history(
    caller: Reader, subject: Subject, predicate: Predicate, paging: Paged
) -> Rows[Claim]:
    """The claims on a subject and predicate, newest first."""
    claims = caller.view.history(subject, predicate)[::-1]
    return Rows(*paging.of(claims, lambda c: (c.value, c.origin, c.author, c.status)))


@router.get("/claims/{id}")
def marked_claim(caller: Reader, id: IdInPath) -> MarkedClaim:
    """A note or claim in full, with any order to a model marked."""
    return marked(caller.memory, caller.view.claim(id))


@router.post("/confirmations", status_code=201)
def confirm(caller: Writer, confirmation: NewConfirmation) -> Claim:
    """State a claim's value again, as confirmed, with its period, expiry, layer and metadata."""
    view, claim = caller.view, caller.view.claim(confirmation.claim)
    if claim.kind not in ("claim", "relation") or not (claim.subject and claim.predicate):
        raise Invalid(f"A {claim.kind} has no value to confirm.\nhint: name a claim for the value.")
    ttl = None if claim.expires_at is None else claim.expires_at - datetime.now(UTC)
    if ttl is not None and ttl.total_seconds() <= 0:
        raise Invalid("This claim has expired.\nhint: state its value anew, if it still holds.")
    markers = ["confirmed", "constraint"] if _is_rule(view, claim) else ["confirmed"]
    history = view.history(claim.subject, claim.predicate)
    add = view.relate if claim.kind == "relation" else view.believe
    return (view.revise if confirmation.settle else add)(
        claim.subject,
        claim.predicate,
        claim.value,
        confidence=CONFIRMED_CONFIDENCE,
        markers=markers,
        valid_from=_start(claim, history, settle=confirmation.settle),
        valid_to=claim.valid_to,
        ttl=ttl,
        layer=claim.layer,
        metadata=claim.metadata or None,
    )


@router.get("/alerts/{id}")
def marked_evidence(
    caller: Admin, id: IdInPath, offset: Offset = 0, limit: HowMany = 20
) -> AlertEvidence:
    """An alert's evidence in full, whichever user's it is, with the offending passages marked."""
    memory, space = caller.memory, caller.token.space
    known = {alert.id: alert for alert in memory.guard.alerts() if alert.space == space}
    alert = pick("alert", id, known, "guard alerts")
    ids = alert.claims[offset : offset + limit]
    claims = memory.guard.claims(claim=ids, space=space) if ids else []
    return AlertEvidence(
        [marked(memory, claim, alert.kind) for claim in claims],
        len(alert.claims),
        [signed_header(*half) for half in alert.proof],
    )


@router.get("/pulse")
def pulse(caller: Admin) -> Pulse:
    """A count that moves with any write in the space, such as a user's, which sends no event."""
    return Pulse(entries_held(caller.memory, caller.token.space))


def _start(claim: Claim, history: Sequence[Claim], *, settle: bool) -> datetime | None:
    """When a restatement begins: as the claim does, unless dates would then order it wrongly."""
    if claim.status != "live":
        return claim.valid_from
    if claim.valid_from is None:  # A scheduled change would not end an undated restatement.
        return datetime.now(UTC) if any(c.status == "future" for c in history) else None
    rivals = history if settle else ()  # A revision supersedes only what began no later.
    starts = [c.valid_from for c in rivals if c.status == "live" and c.valid_from]
    return max([claim.valid_from, *starts])


def _is_rule(view: View, claim: Claim) -> bool:
    """Whether it is marked as a constraint, or another claim for the same value is."""
    belief = view.get(claim.subject or "", claim.predicate or "")
    sides = (*belief.support, *belief.alternatives) if belief else ()
    shared = (marker for side in sides if claim.id in side.claims for marker in side.markers)
    return "constraint" in (*claim.markers, *shared)


def _words_of_belief(belief: Belief) -> list[object]:
    said = (word for claim in belief.claims for word in (claim.value, claim.origin))
    return [belief.subject, belief.predicate, *said]
