"""`Memory.guard`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from crdt_memory._beliefs.records import Claim, Named
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._fleet.membership import find_agent
from crdt_memory._store import arguments
from crdt_memory._store.arguments import Time
from crdt_memory._store.replica import Replica

from .records import Alert, Order, QuarantineReport, Trial

if TYPE_CHECKING:
    from crdt_memory._view import View

# The work is imported on first use: compiling its patterns would slow every `import crdt_memory`.


class Guard:
    """An operator's tools. They read across users, so never hand them to a model."""

    def __init__(self, replica: Replica, make_view: Callable[[Viewpoint], View]) -> None:
        self._replica = replica
        self._make_view = make_view

    def scan(self, *detectors: Callable[[Sequence[Claim]], Iterable[Named]]) -> list[Alert]:
        """Run plug-in detectors, if any are given, and return the open alerts.

        A plug-in gets one writer's claims, oldest first, and returns the suspicious ones. Its
        name is the alert's kind, and its docstring's first line the reason. Its findings are
        signed, which takes an admin. The built-in detectors need no scan.
        """
        from . import alerts

        for detector in detectors:
            alerts.run_plug_in(self._replica, detector)
        return self.alerts()

    def alerts(
        self,
        *,
        kind: str | None = None,
        user: str | None = None,
        agent: str | None = None,
        dismissed: bool = False,
    ) -> list[Alert]:
        """The open alerts that match, oldest first; or else those that were dismissed."""
        from . import alerts

        replica = self._replica
        kind = None if kind is None else arguments.name("kind", kind)
        user = None if user is None else arguments.name("user", user)
        with replica.db.read():
            name = None if agent is None else replica.control().names[find_agent(replica, agent)]
        return [
            alert
            for alert in alerts.listed(replica)
            if kind in (None, alert.kind) and user in (None, alert.user)
            if name in (None, *alert.agents) and alert.dismissed == bool(dismissed)
        ]

    def dismiss(self, alert: Alert | str) -> Alert:
        """Declare an alert harmless, on every replica. Needs an admin.

        Its user votes again once no alert is open. Evidence of something new opens it again.
        """
        from . import alerts

        return alerts.dismiss(self._replica, alert)

    def claims(
        self,
        *,
        claim: Named | Iterable[Named] | None = None,
        user: str | None = None,
        tenant: str | None = None,
        origin: str | None = None,
        agent: str | None = None,
        since: Time | None = None,
        space: str | None = None,
        hidden: bool | None = None,
    ) -> list[Claim]:
        """Every user's claims, notes, experiences and board edits that match, oldest first.

        `claim` is one or several, an alert (for its evidence) or a lesson (for the experiences
        behind it). Hidden claims are included; `hidden` keeps only those, or only the others.
        """
        from . import quarantine, review

        match = quarantine.terms(self._replica, claim, user, origin, agent, since, tenant=tenant)
        space = None if space is None else arguments.space_name(space)
        return review.claims(self._replica, match, space=space, hidden=hidden)

    def publish(self, claim: Named) -> Claim:
        """Give everybody a copy of one user's claim, note or experience. Needs an admin.

        The copy credits the user, so quarantining or erasing them reaches it too.
        """
        from . import review

        return review.publish(self._replica, claim)

    def trial(self, claim: Named, score: Callable[[View], float]) -> Trial:
        """Score a task without a user's claim, and as if it were published. Needs an admin.

        `score` is called twice, each time with a view of a scratch copy of this replica, held in
        memory. Higher is better. Nothing is published, and what the task writes is thrown away.
        """
        from . import review

        return review.trial(self._replica, claim, score, self._make_view)

    def quarantine(
        self,
        *,
        claim: Named | Iterable[Named] | None = None,
        user: str | None = None,
        tenant: str | None = None,
        origin: str | None = None,
        agent: str | None = None,
        since: Time | None = None,
        reason: str = "",
        dry_run: bool = False,
    ) -> QuarantineReport:
        """Hide, on every replica, what matches all that is named, and what rests on that alone.

        It covers later writes too, until it is released. All but a dry run needs an admin. The
        `reason` can never be erased, so keep users' names and words out of it. `user` alone
        is that name in every tenant, and `tenant` alone includes its users.
        """
        from . import quarantine

        order = quarantine.terms(
            self._replica, claim, user, origin, agent, since, reason, tenant=tenant
        )
        return quarantine.issue(self._replica, order, bool(dry_run))

    def orders(self) -> list[Order]:
        """The quarantine orders in force."""
        from . import quarantine

        return quarantine.orders(self._replica)

    def release(self, order: Order | QuarantineReport | str) -> Order:
        """Withdraw an order, which brings back exactly what it hid. Needs an admin."""
        from . import quarantine

        return quarantine.release(self._replica, order)
