"""An operator's path from an alert, to who wrote what and who saw it, to a rollback."""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from pkgutil import resolve_name
from typing import Any

from cyclopts import App

from crdt_memory import Alert, Claim, Invalid, Order, QuarantineReport
from crdt_memory._internal import arguments
from crdt_memory._internal.arguments import pick
from crdt_memory_integrity import origins

from . import output, wording
from .commands import GUARD, add_family
from .options import COMMON, Common
from .output import Part, Printable, count, line, moment
from .wording import short


def register(app: App) -> None:
    summary = "Review alerts, and contain what is poisoned."
    functions = (alerts, show, claims, quarantine, orders, release, dismiss, publish, scan)
    add_family(app, GUARD, "guard", summary, *functions)


def alerts(
    *,
    kind: str | None = None,
    user: str | None = None,
    agent: str | None = None,
    dismissed: bool = False,
    common: Common = COMMON,
) -> None:
    """List the open alerts. An alerted user has no vote in lessons.

    Args:
        kind: Only of this kind, such as shrinking or fork.
        user: Only about this user.
        agent: Only with evidence that this agent signed.
        dismissed: List the dismissed ones instead.

    Examples:
        crdt-memory guard alerts
    """
    with common.memory() as memory:
        found = memory.guard.alerts(kind=kind, user=user, agent=agent, dismissed=dismissed)
    common.show(found, _alerts_table(found))


def show(alert: str, /, *, common: Common = COMMON) -> None:
    """Show an alert's evidence: who wrote what, and through which agent.

    Args:
        alert: Its id, or the start of it.

    Examples:
        crdt-memory guard show 5d41402abc4b
    """
    with common.memory() as memory:
        every = memory.guard.alerts(dismissed=True) + memory.guard.alerts()
        found = pick("alert", alert, {each.id: each for each in every}, "guard alerts")
        evidence = memory.guard.claims(claim=found)
    facts = [("kind", found.kind), ("reason", found.reason), ("about", _subject(found))]
    facts += [("space", found.space), ("since", moment(found.since))]
    facts += [("status", "dismissed" if found.dismissed else "open")]
    facts += [("signature", signature.hex()) for _, signature in found.proof]
    common.show(
        {**output.as_dict(found), "evidence": evidence},
        [output.fields(facts), _claims_table(evidence) if evidence else []],
    )


def claims(
    *,
    claim: list[str] | None = None,
    user: str | None = None,
    tenant: str | None = None,
    origin: str | None = None,
    agent: str | None = None,
    since: str | None = None,
    hidden: bool = False,
    common: Common = COMMON,
) -> None:
    """List what was written, across users and spaces, hidden claims too.

    Args:
        claim: Only this claim, or the experiences behind this lesson. Repeat for more.
        user: Only for this user, or on their word.
        tenant: Only in this tenant.
        origin: Only from this origin.
        agent: Only signed by this agent.
        since: Only from this time on: a date, or how long ago, such as 2h.
        hidden: Only what is quarantined, void or rejected.

    Examples:
        crdt-memory guard claims --user mallory --since 2h
    """
    with common.memory() as memory:
        found = memory.guard.claims(
            claim=claim,
            user=user,
            tenant=tenant,
            origin=origin,
            agent=agent,
            since=_time(since),
            hidden=hidden or None,
        )
    common.show(found, _claims_table(found) if found else "Nothing matches.")


def quarantine(
    *,
    claim: list[str] | None = None,
    user: str | None = None,
    tenant: str | None = None,
    origin: str | None = None,
    agent: str | None = None,
    since: str | None = None,
    reason: str = "",
    dry_run: bool = False,
    common: Common = COMMON,
) -> None:
    """Hide what matches on every replica, later writes too, until it is released.

    It also hides what rests on that alone, and lists who had seen any of it.

    Args:
        claim: This claim, or what is behind this lesson or alert. Repeat for more.
        user: What was written for this user, or on their word.
        tenant: What was written in this tenant. Without it, --user is in every tenant.
        origin: What came from this origin.
        agent: What this agent signed.
        since: Only from this time on: a date, or how long ago, such as 2h.
        reason: Why. It can never be erased, so keep users' names and words out of it.
        dry_run: Only show what it would hide, and who saw that.

    Examples:
        crdt-memory guard quarantine --user mallory --dry-run
        crdt-memory guard quarantine --origin web:example.org --reason "ticket 4211"
    """
    with common.memory() as memory:
        report = memory.guard.quarantine(
            claim=claim,
            user=user,
            tenant=tenant,
            origin=origin,
            agent=agent,
            since=_time(since),
            reason=reason,
            dry_run=dry_run,
        )
    common.show(report, _effect(report, of_claims=bool(claim)))


def orders(*, common: Common = COMMON) -> None:
    """List the quarantine orders in force.

    Examples:
        crdt-memory guard orders
    """
    with common.memory() as memory:
        found = memory.guard.orders()
    table = output.table(
        ["id", "hides", "reason"], ([short(o.id), _terms(o), o.reason] for o in found)
    )
    common.show(found, table if found else "No order is in force.")


def release(order: str, /, *, common: Common = COMMON) -> None:
    """Withdraw a quarantine order, which brings back what it hid.

    Args:
        order: Its id, or the start of it.

    Examples:
        crdt-memory guard release 7c211433f020
    """
    with common.memory() as memory:
        found = memory.guard.release(order)
    common.show(found, line("Released ", short(found.id), f": {_terms(found)}."))


def dismiss(alert: str, /, *, common: Common = COMMON) -> None:
    """Declare an alert harmless. Its user votes again once no alert is open.

    Args:
        alert: Its id, or the start of it.

    Examples:
        crdt-memory guard dismiss 5d41402abc4b
    """
    with common.memory() as memory:
        found = memory.guard.dismiss(alert)
        left = memory.guard.alerts()
    common.show(found, f"Dismissed. {count(len(left), 'alert')} open.")


def publish(claim: str, /, *, common: Common = COMMON) -> None:
    """Give everybody a copy of one user's claim, note or experience.

    Args:
        claim: Its id, or the start of it.

    Examples:
        crdt-memory guard publish 3f9c01d27ab4
    """
    with common.memory() as memory:
        copy = memory.guard.publish(claim)
    common.show(copy, line("Published as ", wording.claim_line(copy)))


def scan(*detectors: str, common: Common = COMMON) -> None:
    """Run your own detectors, sign their findings, and list the open alerts.

    Args:
        detectors: Each is MODULE:FUNCTION, and must be importable.

    Examples:
        crdt-memory guard scan our_checks:mentions_payment
    """
    functions = [_imported(name) for name in detectors]
    with common.memory() as memory:
        found = memory.guard.scan(*functions)
    common.show(found, _alerts_table(found))


def _imported(name: str) -> Any:
    try:
        return resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise Invalid(
            f"Cannot import the detector {name!r}: {error}.\n"
            "hint: write MODULE:FUNCTION, and put the module's folder on PYTHONPATH."
        ) from None


def _time(text: str | None) -> datetime | str | None:
    if text and text[-1] in "smhdw" and text[:-1].replace(".", "").isdigit():
        ago = arguments.duration("--since", text)
        return arguments.to_datetime(max(time.time_ns() // 1000 - ago, 0))
    return text


def _subject(alert: Alert) -> str:
    who = origins.of_user(alert.user) if alert.user else alert.origin
    return f"{who} in {alert.tenant}" if alert.tenant else who


def _alerts_table(found: Sequence[Alert]) -> Printable:
    if not found:
        return "No alerts."
    rows: list[list[Part]] = [
        [
            short(a.id),
            moment(a.since),
            (a.kind, "red"),
            _subject(a),
            ", ".join(a.agents),
            str(len(a.claims)),
        ]
        for a in found
    ]
    return output.table(["id", "since", "kind", "about", "through", "claims"], rows)


def _claims_table(found: Sequence[Claim]) -> Printable:
    rows: Iterator[list[Part]] = (
        [short(c.id), moment(c.written_at), c.status, c.author, _whose(c), c.origin, c.text]
        for c in found
    )
    return output.table(["id", "written", "status", "agent", "user", "origin", "text"], rows)


def _whose(claim: Claim) -> str:
    return " in ".join(filter(None, (claim.user or (claim.tenant and "all"), claim.tenant)))


def _terms(order: Order) -> str:
    terms = {
        count(len(order.claims), "claim"): order.claims,
        f"user {order.user}": order.user,
        f"tenant {order.tenant}": order.tenant,
        f"origin {order.origin}": order.origin,
        f"agent {order.agent}": order.agent,
        f"since {order.since and moment(order.since)}": order.since,
    }
    return ", ".join(words for words, given in terms.items() if given)


def _effect(report: QuarantineReport, *, of_claims: bool) -> Iterator[Printable]:
    hidden = count(len(report.hidden), "write")
    if report.id is None:
        yield f"It would hide {hidden}. Nothing was changed."
    else:
        later = "but no later ones; --user would" if of_claims else "and any later ones that match"
        yield line("Order ", short(report.id), f" hides {hidden}, {later}.")
    if report.hidden:
        yield f"Hidden: {_some([short(id)[0] for id in report.hidden])}."
    else:
        yield "Nothing visible matches: it is hidden already, or a name is not spelt exactly."
    if report.exposed:
        yield f"Exposed: {_some(report.exposed)}."
        later = _some([short(id)[0] for id in report.influenced])
        yield f"Written after that, and still visible: {later}."
    else:
        yield "No other write was made after seeing any of it."


def _some(names: Sequence[str]) -> str:
    more = len(names) - output.LISTED_MAX
    return ", ".join(names[: output.LISTED_MAX]) + (
        f" and {more:,} more (see --json)" if more > 0 else ""
    )
