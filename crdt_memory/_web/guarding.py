"""The routes for alerts and quarantine.

`Memory.guard` reads across spaces and a token must not, so everything here is first narrowed to the
token's space. What lies outside it is reported exactly as if it did not exist.
"""

from dataclasses import dataclass, fields
from datetime import datetime

from fastapi import APIRouter

from crdt_memory import Claim, NotFound, Order, QuarantineReport
from crdt_memory._internal.arguments import pick
from crdt_memory._internal.space_guard import SpaceGuard

from .access import Admin, Caller
from .bodies import IdInPath, NewQuarantine

router = APIRouter(prefix="/v1", tags=["guard"])

EVIDENCE_MAX = 50


@dataclass(frozen=True, slots=True)
class Alert:
    """One kind of sign in what one user, origin or agent wrote. `claims` is its evidence."""

    id: str
    kind: str
    reason: str
    user: str | None
    tenant: str | None
    origin: str
    agent: str
    claims: tuple[str, ...]
    since: datetime


@router.get("/alerts")
def alerts(caller: Admin) -> list[Alert]:
    """The open alerts in the token's space, oldest first."""
    return [
        Alert(*(getattr(alert, field.name) for field in fields(Alert)))
        for alert in caller.memory.guard.alerts()
        if alert.space == caller.token.space
    ]


@router.get("/alerts/{id}/claims")
def alert_evidence(caller: Admin, id: IdInPath) -> list[Claim]:
    """The first 50 claims behind an alert, whichever user's they are, hidden or not."""
    evidence = _alert(caller, id).claims[:EVIDENCE_MAX]
    return caller.memory.guard.claims(claim=evidence, space=caller.token.space)


@router.delete("/alerts/{id}", status_code=204)
def dismiss(caller: Admin, id: IdInPath) -> None:
    """Declare an alert harmless, on every replica."""
    caller.memory.guard.dismiss(_alert(caller, id).id)


@router.get("/quarantines")
def quarantines(caller: Admin) -> list[Order]:
    """The orders in force whose target has written in the token's space; for an operator, all."""
    if caller.token.role == "operator":
        return caller.memory.guard.orders()
    return SpaceGuard(caller.memory, caller.token.space).orders()


@router.post("/quarantines")
def quarantine(caller: Admin, order: NewQuarantine) -> QuarantineReport:
    """Hide a target's claims on every replica, until released. Try `dry_run` first.

    The target must have written in the token's space, and the report covers only that space.
    """
    guard = SpaceGuard(caller.memory, caller.token.space)
    claims = order.claims and [guard.whole_id(digits) for digits in order.claims]
    if not guard.has_written(claims, order.user, order.origin, order.agent, order.tenant):
        raise NotFound(
            "What the order names has written nothing in this space.\n"
            "hint: check the spelling, or use `crdt-memory guard quarantine`."
        )
    report = caller.memory.guard.quarantine(
        claim=claims,
        user=order.user,
        tenant=order.tenant,
        origin=order.origin,
        agent=order.agent,
        reason=order.reason,
        dry_run=order.dry_run,
    )
    return guard.narrow(report)


@router.delete("/quarantines/{id}", status_code=204)
def release(caller: Admin, id: IdInPath) -> None:
    """Withdraw an order, which brings back exactly what it hid."""
    known = {order.id: order for order in quarantines(caller)}
    caller.memory.guard.release(pick("order", id, known, "guard orders"))


def _alert(caller: Caller, id: str) -> Alert:
    return pick("alert", id, {alert.id: alert for alert in alerts(caller)}, "guard alerts")
