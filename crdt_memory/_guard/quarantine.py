"""Issuing, listing and releasing quarantine orders. How one hides a claim is the lens's rule."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from crdt_memory._beliefs.lens import Lens
from crdt_memory._errors import Invalid, LimitExceeded
from crdt_memory._fleet.membership import find_agent
from crdt_memory._fleet.policy import set_policy
from crdt_memory._model import policy
from crdt_memory._model.op import Op, Status, name_hash
from crdt_memory._model.policy import QUARANTINE, Rules
from crdt_memory._model.source import tag
from crdt_memory._store import arguments
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import origins
from crdt_memory_integrity.names import CONTROL

from . import index, review
from .lessons import bank_of
from .naming import pick
from .records import Alert, Order, QuarantineReport

_CLAIMS_MAX = 4096
_HIDEABLE = f"status = {Status.VALID:d} AND space != '{CONTROL}' AND kind != 'erase'"


def terms(
    replica: Replica, claim: Any, user: Any, origin: Any, agent: Any, since: Any, reason: Any = ""
) -> policy.Order:
    """Check what an operator named, and put it as an order would."""
    if isinstance(claim, Alert):
        claim = claim.claims
    ids = None
    if claim is not None:
        named = [claim] if hasattr(claim, "id") else arguments.several("claims", claim)
        ids = sorted({id for each in named for id in review.behind(replica, each)})
    voice = None
    if origin is not None and (speaker := origins.agent_in(arguments.name("origin", origin))):
        voice = find_agent(replica, speaker)  # As a claim's origin reads.
    elif origin is not None:
        voice = name_hash(replica.fleet, arguments.origin_name(origin))
    return policy.Order(
        claims=ids,
        user=None if user is None else name_hash(replica.fleet, arguments.name("user", user)),
        origin=voice,
        agent=None if agent is None else find_agent(replica, agent),
        since=arguments.optional_instant("since", since),
        reason=arguments.name("reason", reason) if reason else "",
    )


def issue(replica: Replica, order: policy.Order, dry_run: bool) -> QuarantineReport:
    if order.claims == [] or not (order.claims or order.user or order.origin or order.agent):
        raise Invalid("Say what to quarantine.\nhint: name a claim, user, origin or agent.")
    if len(order.claims or ()) > _CLAIMS_MAX:
        raise LimitExceeded(
            f"One order can name at most {_CLAIMS_MAX:,} claims.\n"
            "hint: name their user, origin or agent instead."
        )
    with index.current(replica):
        if not dry_run:
            replica.grant_for(CONTROL)
        rules = replica.rules()
        # The same order twice would need releasing twice.
        name = min((id for id, held in rules.orders.items() if held == order), default=None)
        hidden, influenced = _effect(replica, rules, order)
    if not dry_run:  # An order held is signed again, if its admin could be rolled back.
        name = name or replica.world.random(32)
        value = {field: item for field, item in asdict(order).items() if item is not None}
        set_policy(replica, QUARANTINE, {name: value})
    readers = set(map(rules.writer, influenced))
    return QuarantineReport(
        id=None if dry_run or name is None else name.hex(),
        hidden=_ids(hidden),
        exposed=tuple(sorted(readers)),
        influenced=_ids(influenced),
        dry_run=dry_run,
    )


def orders(replica: Replica) -> list[Order]:
    with replica.db.read():
        rules = replica.rules()
        return [_present(replica, rules, *item) for item in sorted(rules.orders.items())]


def release(replica: Replica, order: Any) -> Order:
    with replica.db.write():
        replica.grant_for(CONTROL)
        found = pick("order", order, {each.id: each for each in orders(replica)}, "guard orders")
        set_policy(replica, QUARANTINE, {bytes.fromhex(found.id): None})
    return found


def _effect(replica: Replica, rules: Rules, order: policy.Order) -> tuple[list[Op], list[Op]]:
    """What the order would newly hide, and the other writes made after being shown some of it."""
    proposed = rules.with_orders({**rules.orders, b"": order})

    def is_hidden(op: Op, under: Rules) -> bool:
        return Lens(replica, op.space, op.scope, rules=under).visibility(op).quarantined

    hidden, watchers = [], []
    for op in replica.log.scan(_HIDEABLE):
        if (order.hides(rules.fleet, op) or "because" in op.body) and is_hidden(op, proposed):
            hidden += [] if is_hidden(op, rules) else [op]
        elif "shown" in op.body:
            watchers.append(op)
    experiences = defaultdict(set)
    for op in hidden:
        if op.kind == "experience":
            experiences[op.space].add(op.id)
    # A lesson that honest users uphold by themselves exposed nobody, whoever else agreed with it.
    tainted = {op.id for op in hidden}.union(
        *(bank_of(replica, space).fall_without(ids) for space, ids in experiences.items())
    )
    return hidden, [op for op in watchers if not tainted.isdisjoint(op.body["shown"])]


def _ids(ops: list[Op]) -> tuple[str, ...]:
    return tuple(op.id.hex() for op in sorted(ops, key=lambda op: (op.time, op.id)))


def _present(replica: Replica, rules: Rules, id: bytes, order: policy.Order) -> Order:
    def named(digest: bytes | None, field: str, where: str, key: Any) -> str | None:
        if digest is None:
            return None
        if digest in rules.control.names:
            return origins.of_agent(rules.name(digest))
        ops = replica.log.ops(f"{where} = ? LIMIT 1", key)
        return (ops[0].body.get(field) if ops else None) or f"#{digest.hex()[:12]}"

    return Order(
        id=id.hex(),
        claims=tuple(map(bytes.hex, order.claims or ())),
        user=named(order.user, "user", "scope", order.user),
        origin=named(order.origin, "origin", "voice", tag(order.origin or b"")),
        agent=None if order.agent is None else rules.name(order.agent),
        since=None if order.since is None else arguments.to_datetime(order.since),
        reason=order.reason,
    )
