"""Quarantine as one space sees it. `Memory.guard` itself reads across spaces."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from crdt_memory._beliefs.lens import unjudged_matches
from crdt_memory._errors import CrdtMemoryError
from crdt_memory._guard.naming import pick
from crdt_memory._guard.quarantine import terms
from crdt_memory._guard.records import Order, QuarantineReport
from crdt_memory._memory import Memory
from crdt_memory._model import policy
from crdt_memory._model.op import Op, Party
from crdt_memory._model.source import tag
from crdt_memory._store.queries import spaces
from crdt_memory._store.queries.parties import unjudged_of_party

_SCHEMA = "CREATE TABLE IF NOT EXISTS local_space_orders (space, id, PRIMARY KEY (space, id))"


class SpaceGuard:
    """What lies outside the space is reported exactly as if it did not exist."""

    def __init__(self, memory: Memory, space: str) -> None:
        self._memory = memory
        self._replica = memory._replica
        self._space = space

    def orders(self) -> list[Order]:
        """The orders in force whose target has written in the space.

        Erasing the target leaves no trace of where it wrote, so an order once listed is noted, and
        stays listed under its hashes.
        """
        db, found, new = self._replica.db, [], []
        with db.read():
            held, listed = self._replica.rules().orders, self._listed()
            for order in self._memory.guard.orders():
                id = bytes.fromhex(order.id)
                if self._has_written(held[id]):
                    found.append(order)
                    new += [] if id in listed else [id]
                elif id in listed:
                    found.append(_nameless(order, held[id]))
        if new:  # A read never waits for a writer. The next one tries again.
            with suppress(CrdtMemoryError), db.patience(0), db.write():
                db.rows(_SCHEMA)
                for id in new:
                    db.rows(
                        "INSERT OR IGNORE INTO local_space_orders VALUES (?, ?)", self._space, id
                    )
        return found

    def whole_id(self, digits: str) -> str:
        """The id that starts this way, whichever user's claim it is, hidden or not."""
        with self._replica.db.read():
            ops = unjudged_matches(self._replica.unjudged, digits)
        found = [op.id.hex() for op in ops if op.space == self._space]
        return pick("claim", digits, {id: id for id in found}, "guard claims")

    def has_written(
        self,
        claims: Sequence[str] | None,
        user: str | None,
        origin: str | None,
        agent: str | None,
        tenant: str | None = None,
    ) -> bool:
        """Whether all that an order would name is found in the space."""
        return self._has_written(
            terms(self._replica, claims, user, origin, agent, None, tenant=tenant)
        )

    def narrow(self, report: QuarantineReport) -> QuarantineReport:
        with self._replica.db.read():
            hidden = self._ops(map(bytes.fromhex, report.hidden))
            influenced = self._ops(map(bytes.fromhex, report.influenced))
            exposed = set(map(self._replica.rules().writer, influenced))
        return replace(
            report,
            hidden=tuple(op.id.hex() for op in hidden),
            influenced=tuple(op.id.hex() for op in influenced),
            exposed=tuple(sorted(exposed)),
        )

    def _listed(self) -> set[bytes]:
        db = self._replica.db
        if not db.has_table("local_space_orders"):
            return set()
        rows = db.rows("SELECT id FROM local_space_orders WHERE space = ?", self._space)
        return {id for (id,) in rows}

    def _ops(self, ids: Iterable[bytes]) -> list[Op]:
        return spaces.unjudged_in_space(self._replica.db, self._space, list(ids))

    def _holds(self, party: Party) -> bool:
        ops = unjudged_of_party(self._replica.db, self._replica.fleet, party)
        return any(op.space == self._space and op.scope for op in ops)

    def _has_written(self, order: policy.Order) -> bool:
        db, space, claims = self._replica.db, self._space, order.claims or ()
        with db.read():
            return (
                len(self._ops(claims)) == len(claims)
                and (not any(order.party) or self._holds(order.party))
                and (order.origin is None or spaces.has_voice(db, space, tag(order.origin)))
                and (order.agent is None or spaces.has_author(db, space, order.agent))
            )


def _nameless(order: Order, held: policy.Order) -> Order:
    """A name that can still be read comes from another space."""
    hashes = held.user, held.tenant, held.origin
    user, tenant, origin = (f"#{each.hex()[:12]}" if each else None for each in hashes)
    return replace(order, user=user, tenant=tenant, origin=origin)
