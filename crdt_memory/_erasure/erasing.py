"""Erasing by claim, subject or user, across every space and scope of a replica."""

from collections import defaultdict
from collections.abc import Callable

from crdt_memory._beliefs.lens import only, unjudged_matches
from crdt_memory._beliefs.records import EraseReport, Named
from crdt_memory._errors import Denied, Invalid
from crdt_memory._model.op import Op, Status, name_hash, users_behind
from crdt_memory._model.policy import FORGET
from crdt_memory._recall.notes import Claims, claims_in
from crdt_memory._store import arguments
from crdt_memory._store.forgetting import honour_user_erasures, write_erasure
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import origins
from crdt_memory_integrity.names import CONTROL

from . import remains
from .dead import kept_dead

_ERASABLE = "substr(payload, 1, 1) = x'00' AND space != '@control'"


def erase(
    replica: Replica,
    claim: Claims | None,
    subject: str | None,
    user: str | None,
    dry_run: bool,
) -> EraseReport:
    if [claim, subject, user].count(None) != 2:
        raise Invalid(
            "An erasure is of claims, of a subject or of a user.\n"
            "hint: give exactly one of `claim`, `subject` and `user`."
        )
    subject = None if subject is None else arguments.name("subject", subject)
    user = None if user is None else arguments.name("user", user)
    with replica.db.read() if dry_run else replica.db.write():
        if claim is not None:
            found = {op.id: op for op in (_one(replica, each) for each in claims_in(claim))}
            targets = [op for op in found.values() if op.status != Status.ERASED]
        else:
            wanted = _selector(replica, subject, user)
            targets = [op for op in replica.log.scan(_ERASABLE) if op.body and wanted(op)]
        by_space = defaultdict(list)
        for op in targets:
            by_space[op.space].append(op)
        admin = _check_right(replica, by_space)
        mentions = tuple(remains.mentions(replica, targets, subject or user))
        if not dry_run:
            for space, ops in by_space.items():
                write_erasure(replica, space, [op.id for op in ops], kept_dead(replica, space, ops))
            if user is not None and admin:
                _order_forgetting(replica, user)
        spaces = by_space.keys() | ({CONTROL} if user and admin and not dry_run else set())
        unconfirmed = (
            remains.ever_sent(replica, spaces) if spaces else remains.still_lacking(replica, user)
        )
    return EraseReport(
        erased=tuple(op.id.hex() for op in targets),
        mentions=mentions,
        unconfirmed=unconfirmed,
        scrubbed=dry_run or replica.scrub(),
        dry_run=dry_run,
    )


def _one(replica: Replica, claim: Named) -> Op:
    found = [
        op
        for op in unjudged_matches(replica.unjudged, claim)
        if op.status >= Status.ERASED
        or replica.db.row(f"SELECT 1 FROM ops WHERE n = ? AND {_ERASABLE}", op.n)
    ]
    return only(found, claim)


def _selector(replica: Replica, subject: str | None, user: str | None) -> Callable[[Op], bool]:
    fleet = replica.fleet
    if subject is None:
        scope = name_hash(fleet, user or "")
        return lambda op: scope in users_behind(fleet, op)
    names = replica.rules().aliases(subject)
    return lambda op: any(
        name_hash(fleet, name) in names
        for name in (op.body.get("subject"), *op.body.get("about", ()))
        if name
    )


def _check_right(replica: Replica, by_space: dict[str, list[Op]]) -> bool:
    """Whether this agent is an admin. Raises `Denied` unless it may erase all of these."""
    me = replica.key.public
    admin = replica.rules().is_admin(me)
    for space, ops in by_space.items():
        replica.grant_for(space)
        if not admin and (others := sum(op.author != me for op in ops)):
            raise Denied(
                f"Other agents wrote {others:,} of these, and only its author or an admin can "
                "erase one.\nhint: erase on an admin's replica."
            )
    return admin


def _order_forgetting(replica: Replica, user: str) -> None:
    name, origin = (name_hash(replica.fleet, text) for text in (user, origins.of_user(user)))
    body = {"kind": "policy", "topic": FORGET, "name": name, "value": origin}
    replica.append(CONTROL, [replica.draft(CONTROL, body)])
    honour_user_erasures(replica, replica.log.cursor().op)
