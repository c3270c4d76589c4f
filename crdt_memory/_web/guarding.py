"""The routes for alerts and quarantine.

`Memory.guard` reads across spaces and a token must not, so everything here is first narrowed to the
token's space. What lies outside it is reported exactly as if it did not exist.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from datetime import datetime

from fastapi import APIRouter

from crdt_memory import Claim, NotFound, Order, QuarantineReport
from crdt_memory._beliefs.lens import unjudged_matches
from crdt_memory._guard import quarantine as quarantining
from crdt_memory._guard.naming import pick
from crdt_memory._model.op import Op
from crdt_memory._model.policy import Order as Terms
from crdt_memory._model.source import tag
from crdt_memory._store.columns import among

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
    """The orders in force whose target has written in the token's space."""
    replica = caller.memory._replica
    with replica.db.read():
        terms = replica.rules().orders
        return [
            order
            for order in caller.memory.guard.orders()
            if _names_only_this_space(caller, terms[bytes.fromhex(order.id)])
        ]


@router.post("/quarantines")
def quarantine(caller: Admin, order: NewQuarantine) -> QuarantineReport:
    """Hide a target's claims on every replica, until released. Try `dry_run` first.

    The target must have written in the token's space, and the report covers only that space.
    """
    claims = order.claims and [_whole_id(caller, digits) for digits in order.claims]
    target = (claims, order.user, order.origin, order.agent)
    if not _names_only_this_space(
        caller, quarantining.terms(caller.memory._replica, *target, None)
    ):
        raise NotFound(
            "What the order names has written nothing in this space.\n"
            "hint: check the spelling, or use `crdt-memory guard quarantine`."
        )
    report = caller.memory.guard.quarantine(
        claim=claims,
        user=order.user,
        origin=order.origin,
        agent=order.agent,
        reason=order.reason,
        dry_run=order.dry_run,
    )
    influenced = _in_space(caller, report.influenced)
    with caller.view._viewpoint.read() as lens:
        exposed = set(map(lens.rules.writer, influenced))
    return replace(
        report,
        hidden=tuple(op.id.hex() for op in _in_space(caller, report.hidden)),
        influenced=tuple(op.id.hex() for op in influenced),
        exposed=tuple(sorted(exposed)),
    )


@router.delete("/quarantines/{id}", status_code=204)
def release(caller: Admin, id: IdInPath) -> None:
    """Withdraw an order, which brings back exactly what it hid."""
    known = {order.id: order for order in quarantines(caller)}
    caller.memory.guard.release(pick("order", id, known, "guard orders"))


def _alert(caller: Caller, id: str) -> Alert:
    return pick("alert", id, {alert.id: alert for alert in alerts(caller)}, "guard alerts")


def _whole_id(caller: Caller, digits: str) -> str:
    with caller.view._viewpoint.read() as lens:
        found = [
            op.id.hex() for op in unjudged_matches(lens.unjudged, digits) if op.space == lens.space
        ]
    return pick("claim", digits, {id: id for id in found}, "guard claims")


def _in_space(caller: Caller, ids: Iterable[str]) -> list[Op]:
    replica, wanted = caller.memory._replica, [bytes.fromhex(id) for id in ids]
    if not wanted:
        return []
    with replica.db.read():
        where = "id IN carray(?) AND +space = ? ORDER BY time, id"
        return replica.log.ops(where, among(wanted), caller.token.space)


def _names_only_this_space(caller: Caller, terms: Terms) -> bool:
    claims = [id.hex() for id in terms.claims or ()]
    columns = {
        ("ops", "scope"): terms.user,
        ("ops", "voice"): terms.origin and tag(terms.origin),
        ("heads", "author"): terms.agent,
    }
    db, space = caller.memory._replica.db, caller.token.space
    with db.read():
        return len(_in_space(caller, claims)) == len(claims) and all(
            db.row(f"SELECT 1 FROM {table} WHERE space = ? AND {column} = ? LIMIT 1", space, value)
            for (table, column), value in columns.items()
            if value is not None
        )
