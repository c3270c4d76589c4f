"""Issuing, listing and releasing quarantine orders. How one hides a claim is the lens's rule."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cache
from typing import Any

from crdt_memory._beliefs.lens import Lens
from crdt_memory._errors import Invalid, LimitExceeded
from crdt_memory._fleet.membership import find_agent, find_voice
from crdt_memory._fleet.policy_writer import set_policy
from crdt_memory._model import policy
from crdt_memory._model.op import Op, Party, Status, is_update, name_hash
from crdt_memory._model.policy import QUARANTINE, Rules
from crdt_memory._model.scopes import user_in
from crdt_memory._model.walk import walk_ops
from crdt_memory._store import arguments
from crdt_memory._store.queries import guard as queries
from crdt_memory._store.queries.parties import unjudged_of_party
from crdt_memory._store.replica import Replica
from crdt_memory._store.schema import Link
from crdt_memory_integrity import origins
from crdt_memory_integrity.names import CONTROL, exact

from . import review
from .lesson_cache import reading_lessons
from .naming import pick
from .records import Alert, Order, QuarantineReport

_CLAIMS_MAX = 4096


def terms(
    replica: Replica,
    claim: Any,
    user: Any,
    origin: Any,
    agent: Any,
    since: Any,
    reason: Any = "",
    *,
    tenant: Any = None,
) -> policy.Order:
    """Check what an operator named, and put it as an order would."""
    if isinstance(claim, Alert):
        claim = claim.claims
    ids = None
    if claim is not None:
        named = [claim] if hasattr(claim, "id") else arguments.several("claims", claim)
        ids = _with_retractions(replica, {i for c in named for i in review.behind(replica, c)})
    voice = None
    if origin is not None and (speaker := origins.agent_in(arguments.name("origin", origin))):
        voice = find_voice(replica, speaker)  # As a claim's origin reads.
    elif origin is not None:
        voice = name_hash(replica.fleet, arguments.origin_name(origin))
    tenant, user = arguments.optional_name("tenant", tenant), arguments.optional_name("user", user)
    party = Party.named(replica.fleet, tenant, user)
    return policy.Order(
        claims=ids,
        user=party.user,
        tenant=party.tenant,
        origin=voice,
        agent=None if agent is None else _first_key(replica, agent),
        since=arguments.optional_instant("since", since),
        reason=arguments.name("reason", reason) if reason else "",
    )


def _with_retractions(replica: Replica, ids: set[bytes]) -> list[bytes]:
    """An `update` may be two ops. If its retraction stayed, the old version would not come back."""
    with replica.db.read():
        held = replica.unjudged
        marks = {
            mark.id
            for new in filter(None, map(held.by_id, ids))
            for old in filter(None, map(held.by_id, new.supersedes))
            for mark in held.marks_on(old)
            if is_update(new, mark)
        }
    return sorted(ids | marks)


def _first_key(replica: Replica, agent: Any) -> bytes:
    """An order covers a key and those that it rotates to. A name stands for all of an agent's."""
    key = find_agent(replica, agent)
    control = replica.control()
    if isinstance(agent, str) and exact(agent) != exact(control.names[key]):  # It gave a key.
        return key
    first = control.keys_of(key)[0]
    return first if control.names[first] == control.names[key] else key


def issue(replica: Replica, order: policy.Order, dry_run: bool) -> QuarantineReport:
    if order.claims == [] or not order.has_target:
        raise Invalid("Say what to quarantine.\nhint: name a claim, user, tenant, origin or agent.")
    if order.tenant:
        replica.require_level(2, "A quarantine by tenant")
    if len(order.claims or ()) > _CLAIMS_MAX:
        raise LimitExceeded(
            f"One order can name at most {_CLAIMS_MAX:,} claims.\n"
            "hint: name their user, origin or agent instead."
        )
    with replica.db.read():
        if not dry_run:
            replica.grant_for(CONTROL)
        rules = replica.rules()
        # The same order twice would need releasing twice.
        name = min((id for id, held in rules.orders.items() if held == order), default=None)
        hidden = _newly_hidden(replica, rules, order)
    influenced = _influenced(replica, order, hidden)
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


def _newly_hidden(replica: Replica, rules: Rules, order: policy.Order) -> list[Op]:
    """What the order names, and what rests on that alone, less what is hidden already."""
    before, after = _quarantined(replica, rules), _quarantined(replica, _adding(rules, order))

    def is_new(op: Op) -> bool:
        return _can_be_hidden(op) and after(op) and not before(op)

    def dependents(op: Op) -> Iterator[Op]:
        return filter(is_new, replica.unjudged.linked(op.id, Link.RESTS_ON, op.space))

    named = queries.unjudged_named_by(replica.db, rules, order)
    return list(walk_ops(filter(is_new, named), dependents))


def _influenced(replica: Replica, order: policy.Order, hidden: list[Op]) -> list[Op]:
    """The other writes made after being shown what is hidden or a lesson it upheld."""
    experiences = defaultdict(set)
    for op in hidden:
        if op.kind == "experience":
            experiences[op.space].add(op.id)
    # A lesson that honest users uphold by themselves exposed nobody, whoever else agreed with it.
    lessons: set[bytes] = set()
    for space, ids in experiences.items():
        with reading_lessons(replica, space) as held:
            lessons |= held.index.fall_without(ids)
    tainted = lessons.union(op.id for op in hidden)
    # Only its own user is ever shown a user's write. Anybody may have been shown the rest.
    scopes = {op.scope for op in hidden}
    readers = None if lessons or not all(map(user_in, scopes)) else scopes
    with replica.db.read():
        is_hidden = _quarantined(replica, _adding(replica.rules(), order))
        return [
            op
            for op in queries.unjudged_with_shown(replica.db, readers)
            if not tainted.isdisjoint(op.shown) and _can_be_hidden(op)
            if not ((op.because or replica.rules().hides(order, op)) and is_hidden(op))
        ]


def _adding(rules: Rules, order: policy.Order) -> Rules:
    return rules.with_orders({**rules.orders, b"": order})


def _quarantined(replica: Replica, rules: Rules) -> Callable[[Op], bool]:
    """One lens for each space, so that a chain of premises is walked once."""
    lens = cache(lambda space: Lens(replica, space, rules=rules))
    return lambda op: lens(op.space).visibility(op).quarantined


def _can_be_hidden(op: Op) -> bool:
    return op.status == Status.VALID and op.space != CONTROL and op.kind != "erase"


def _ids(ops: list[Op]) -> tuple[str, ...]:
    return tuple(op.id.hex() for op in sorted(ops, key=lambda op: (op.time, op.id)))


def _present(replica: Replica, rules: Rules, id: bytes, order: policy.Order) -> Order:
    def origin(digest: bytes | None) -> str | None:
        if digest is None:
            return None
        if digest in rules.control.names:
            return origins.of_agent(rules.name(digest))
        op = queries.unjudged_one_of_origin(replica.db, digest)
        return rules.origin(op) if op else f"#{digest.hex()[:12]}"

    def named(digest: bytes | None, party: Party) -> str | None:
        if digest is None:
            return None
        ops = unjudged_of_party(replica.db, replica.fleet, party)
        names = (name for op in ops for name in (op.user, op.tenant) if name)
        found = (name for name in names if name_hash(replica.fleet, name) == digest)
        return next(found, f"#{digest.hex()[:12]}")

    return Order(
        id=id.hex(),
        claims=tuple(map(bytes.hex, order.claims or ())),
        user=named(order.user, Party(None, order.user)),
        tenant=named(order.tenant, Party(order.tenant, None)),
        origin=origin(order.origin),
        agent=None if order.agent is None else rules.name(order.agent),
        since=None if order.since is None else arguments.to_datetime(order.since),
        reason=order.reason,
    )
