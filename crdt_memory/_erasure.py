"""Erasing by claim, subject or user, across every space and scope of a replica."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from crdt_memory._beliefs.access import STATEMENT_KINDS
from crdt_memory._beliefs.lens import Lens, only
from crdt_memory._beliefs.records import Claim, EraseReport
from crdt_memory._beliefs.rules import current_rules, users_behind
from crdt_memory._boards.verdicts import kept_deletions
from crdt_memory._errors import Denied, Invalid
from crdt_memory._net.peers import lacking
from crdt_memory._store import arguments
from crdt_memory._store.forgetting import FORGET, honour_user_erasures, write_erasure
from crdt_memory._store.op import Op, name_hash, replaced_ids
from crdt_memory._store.replica import Replica
from crdt_memory._store.schema import Link, Status
from crdt_memory_integrity import origins
from crdt_memory_integrity.names import CONTROL, SHARED, loose

_ERASABLE = "substr(payload, 1, 1) = x'00' AND space != '@control'"
_MENTION_LENGTH_MIN = 4  # A claim's shorter value, such as "yes", identifies nothing.
_UNSEARCHED = frozenset(("kind", "layer", "markers"))


def erase(
    replica: Replica,
    claim: Claim | str | None,
    subject: str | None,
    user: str | None,
    dry_run: bool,
) -> EraseReport:
    if [claim, subject, user].count(None) != 2:
        raise Invalid(
            "Say what to erase.\nhint: give exactly one of `claim`, `subject` and `user`."
        )
    subject = None if subject is None else arguments.name("subject", subject)
    user = None if user is None else arguments.name("user", user)
    with replica.db.read() if dry_run else replica.db.write():
        if claim is not None:
            found = _one(replica, claim)
            targets = [] if found.status == Status.ERASED else [found]
            content = found.body.get("text", found.body.get("value"))
            named = (
                content if type(content) is str and len(content) >= _MENTION_LENGTH_MIN else None
            )
        else:
            named, wanted = subject or user, _selector(replica, subject, user)
            targets = [op for op in replica.log.scan(_ERASABLE) if op.body and wanted(op)]
        by_space = defaultdict(list)
        for op in targets:
            by_space[op.space].append(op)
        admin = _check_right(replica, by_space)
        mentions = tuple(_mentions(replica, targets, named))
        if not dry_run:
            for space, ops in by_space.items():
                write_erasure(replica, space, [op.id for op in ops], _dead(replica, space, ops))
            if user is not None and admin:
                _order_forgetting(replica, user)
        spaces = by_space.keys() | ({CONTROL} if user and admin and not dry_run else set())
        unconfirmed = _unconfirmed(replica, sorted(spaces))
    return EraseReport(
        erased=tuple(op.id.hex() for op in targets),
        mentions=mentions,
        unconfirmed=unconfirmed,
        scrubbed=dry_run or replica.scrub(),
        dry_run=dry_run,
    )


def _one(replica: Replica, claim: Claim | str) -> Op:
    found = [
        op
        for op in Lens(replica, SHARED).matching(claim)
        if op.status >= Status.ERASED
        or replica.db.row(f"SELECT 1 FROM ops WHERE n = ? AND {_ERASABLE}", op.n)
    ]
    return only(found, claim)


def _selector(replica: Replica, subject: str | None, user: str | None) -> Callable[[Op], bool]:
    fleet = replica.fleet
    if subject is None:
        scope = name_hash(fleet, user or "")
        return lambda op: scope in users_behind(fleet, op)
    names = current_rules(replica).aliases(subject)
    return lambda op: any(
        name_hash(fleet, name) in names
        for name in (op.body.get("subject"), *op.body.get("about", ()))
        if name
    )


def _check_right(replica: Replica, by_space: dict[str, list[Op]]) -> bool:
    """Whether this agent is an admin. Raises `Denied` unless it may erase all of these."""
    me = replica.key.public
    admin = current_rules(replica).is_admin(me)
    for space, ops in by_space.items():
        replica.grant_for(space)
        if not admin and (others := sum(op.author != me for op in ops)):
            raise Denied(
                f"Other agents wrote {others:,} of these, and only its author or an admin can "
                "erase one.\nhint: erase on an admin's replica."
            )
    return admin


def _dead(replica: Replica, space: str, targets: Sequence[Op]) -> list[bytes]:
    """What the targets have replaced, and would come back without them."""
    erased = {op.id for op in targets}
    dead = kept_deletions(replica, space, targets) | _hidden_only_by(replica, targets)
    done = set()
    for op in targets:
        if "replaces" not in op.body and "supersedes" not in op.body:
            continue
        lens = Lens(replica, space, op.scope)
        name = lens.slots.name_of(op)
        if name is None or (name, op.scope) in done:
            continue
        done.add((name, op.scope))
        slot = lens.slot(name, history=True)
        without = lens.slots.judge(name, [other for other in slot.ops if other.id not in erased])
        named = {
            old
            for gone in slot.ops
            if gone.id in erased and lens.counts(gone)
            for old in replaced_ids(gone.body)
        }
        dead.update(
            other.id
            for other in slot.ops
            if other.id in slot.displaced and other.scope == op.scope
            if other.id in named or other.id not in without.displaced
        )
    return sorted(dead - erased)


def _hidden_only_by(replica: Replica, targets: Sequence[Op]) -> set[bytes]:
    """What is quarantined because it rests on the targets, and would surface without them."""
    if not (rules := current_rules(replica)).orders:
        return set()
    gone, todo = {op.id for op in targets}, list(targets)
    while todo:
        premise = todo.pop()
        for op in replica.log.linked(premise.id, Link.RESTS_ON, premise.space):
            lens = Lens(replica, op.space, op.scope)
            ordered = any(order.hides(rules.fleet, op) for order in rules.orders.values())
            if op.id in gone or ordered or not lens.standing(op).quarantined:
                continue
            if gone.issuperset(each.id for each in lens.premises(op)):
                gone.add(op.id)
                todo.append(op)
    return gone


def _mentions(replica: Replica, targets: Sequence[Op], named: str | None) -> Iterator[Claim]:
    erased = {op.id for op in targets}
    needle = loose(named) if named else None
    for op in replica.log.scan(_ERASABLE):
        if op.id in erased or not op.body or op.kind not in (*STATEMENT_KINDS, "open", "text"):
            continue
        fields = [value for field, value in op.body.items() if field not in _UNSEARCHED]
        if not erased.isdisjoint(op.body.get("because", ())) or (
            needle and any(needle in loose(text) for text in _texts(fields))
        ):
            yield Lens(replica, op.space, op.scope).claim(op)


def _texts(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) in (list, dict):
        for item in [*value, *value.values()] if type(value) is dict else value:
            yield from _texts(item)


def _order_forgetting(replica: Replica, user: str) -> None:
    name, origin = (name_hash(replica.fleet, text) for text in (user, origins.of_user(user)))
    body = {"kind": "policy", "topic": FORGET, "name": name, "value": origin}
    replica.append(CONTROL, [replica.draft(CONTROL, body)])
    honour_user_erasures(replica, replica.log.cursor().op)


def _unconfirmed(replica: Replica, spaces: Sequence[str]) -> tuple[str, ...]:
    """Everyone who was ever sent these spaces. With nothing left to erase, those who still lag."""
    settled, grants = replica.settlement(), replica.authority().grants.values()
    keys = {grant.key for grant in grants if any(map(grant.reads, spaces))}
    if not spaces:
        keys = {key for space in replica.log.spaces() for key in lacking(replica, space)}
    return tuple(sorted(settled.names[key] for key in keys - {replica.key.public}))
