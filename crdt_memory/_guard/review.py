"""An operator's reads across users, and sharing what one user's view wrote."""

from collections.abc import Callable
from math import isfinite
from numbers import Real
from typing import Any, TypeVar

from crdt_memory._beliefs.lens import Lens, id_digits, id_range, only, unjudged_matches
from crdt_memory._beliefs.records import Claim, Named
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._beliefs.writing import write_statement
from crdt_memory._errors import Invalid
from crdt_memory._model.op import Op
from crdt_memory._model.policy import Order
from crdt_memory._model.replacement.statuses import HIDDEN, LIVE
from crdt_memory._store.database import Database
from crdt_memory._store.queries.guard import WATCHED_KINDS, unjudged_named_by
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.names import CONTROL

from . import alerts
from .records import Trial

V = TypeVar("V")

# What ties a write to its user's view, and so has no place in everybody's copy.
_UNPUBLISHED = (
    *("user", "tenant", "vouched", "shown"),
    *("because", "replaces", "supersedes", "revision"),
)


def claims(
    replica: Replica, match: Order, *, space: str | None, hidden: bool | None
) -> list[Claim]:
    """The statements that an order with these terms would name, oldest first."""
    with replica.db.read():
        ops = unjudged_named_by(replica.db, replica.rules(), match)
        named = [op for op in ops if op.kind in WATCHED_KINDS and space in (None, op.space)]
        named.sort(key=lambda op: (op.time, op.id))
        found = [Lens(replica, op.space, op.scope).claim(op) for op in named]
    return [claim for claim in found if hidden in (None, claim.status in HIDDEN)]


def statement_named(replica: Replica, claim: Named) -> Op:
    """Any user's statement in any space, hidden or not."""
    found = unjudged_matches(replica.unjudged, claim)
    return only([op for op in found if op.kind in WATCHED_KINDS], claim)


def behind(replica: Replica, claim: Any) -> list[bytes]:
    """The id of a statement or, given a lesson or an alert, the ids of what is behind it."""
    digits = id_digits(claim)
    low, high = id_range(digits)
    with replica.db.read():
        is_op = bool(unjudged_matches(replica.unjudged, digits))
    found = [] if is_op and low == high else alerts.experiences_behind(replica, low, high)
    if not found and not is_op:
        raised = [alert for alert in alerts.listed(replica) if alert.id.startswith(digits)]
        found = [bytes.fromhex(id) for alert in raised for id in alert.claims]
    with replica.db.read():
        return found or [statement_named(replica, claim).id]


def publish(replica: Replica, claim: Named) -> Claim:
    with replica.db.write():
        replica.grant_for(CONTROL)
        op = _publishable(replica, claim)
        body = {field: value for field, value in op.body.items() if field not in _UNPUBLISHED}
        word = Viewpoint(replica, user=op.user, tenant=op.tenant).default_origin
        if op.tenant and replica.control().level >= 2:
            body["credit_tenant"] = op.tenant
        with Viewpoint(replica, op.space).write() as writer:
            if op.kind == "experience":
                # Its origin is what lets a quarantine or an erasure of the user reach the copy.
                return writer.lens.claim(writer.add(body | {"origin": word}), LIVE)
            # Its premises stay behind, so the copy must not pass for an agent's own word.
            trusted = Lens(replica, op.space, op.scope).trusted(op)
            if not trusted and writer.lens.rules.trusts(op.origin):
                body["origin"] = word
            published = write_statement(writer, body | ({"credit": op.user} if op.user else {}))
            if published.status in HIDDEN:
                raise Invalid(
                    f"A shared copy of {op.id.hex()[:12]} would be {published.status}.\n"
                    "hint: state it as the admin's own word instead, with `believe` or `remember`."
                )
            return published


def _publishable(replica: Replica, claim: Named) -> Op:
    op = statement_named(replica, claim)
    status = Lens(replica, op.space, op.scope).status(op)
    if not op.scope:
        raise Invalid(
            f"The claim {op.id.hex()[:12]} is no user's: everybody sees it already.\n"
            "hint: `crdt-memory guard claims --user NAME` lists a user's."
        )
    if op.kind == "text":
        raise Invalid("A board's edit cannot be published.\nhint: write it on the shared board.")
    if status != LIVE or op.failed:
        raise Invalid(
            f"The claim {op.id.hex()[:12]} is {'a failure' if status == LIVE else status}.\n"
            "hint: only a live claim, or an experience that worked, can be published."
        )
    return op


def trial(
    replica: Replica, claim: Named, score: Callable[[V], float], make_view: Callable[[Viewpoint], V]
) -> Trial:
    if not callable(score):
        raise Invalid("`score` is not a function.\nhint: pass one from a view to a number.")
    with replica.db.read():
        replica.grant_for(CONTROL)
        op = _publishable(replica, claim)
        without, with_it = _scratch_copy(replica), _scratch_copy(replica)
    try:
        publish(with_it, op.id.hex())
        before, after = (
            _number(score(make_view(Viewpoint(r, op.space)))) for r in (without, with_it)
        )
    finally:
        without.close()
        with_it.close()
    return Trial(claim=op.id.hex(), before=before, after=after)


def _scratch_copy(replica: Replica) -> Replica:
    """A copy in memory, so that a slow task holds no lock and its writes go nowhere."""
    db = Database(":memory:")
    with db.sql.backup("main", replica.db.sql, "main") as backup:
        backup.step()
    copy = Replica(db, replica.key, world=replica.world)
    copy.embedder, copy.reranker = replica.embedder, replica.reranker
    return copy


def _number(score: object) -> float:
    if not isinstance(score, Real) or not isfinite(score):
        raise Invalid(f"`score` returned {score!r:.60}.\nhint: return a number; higher is better.")
    return float(score)
