"""Erasing by claim, subject or user, across every space and scope of a replica."""

from crdt_memory._beliefs.lens import only, unjudged_matches
from crdt_memory._beliefs.records import EraseReport, Named
from crdt_memory._errors import Denied, Invalid
from crdt_memory._model.op import Op, Status, name_hash
from crdt_memory._model.policy import FORGET
from crdt_memory._recall.notes import Claims, claims_in
from crdt_memory._store import arguments
from crdt_memory._store.erasure import (
    by_space,
    eraser_for,
    honour_user_erasures,
    with_dependents,
    write_erasure,
)
from crdt_memory._store.queries import erasure as queries
from crdt_memory._store.queries.levels import unreadable_erasable_ids
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import origins
from crdt_memory_integrity.names import CONTROL

from . import erase_report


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
        chosen = _chosen(replica, claim, subject, user)
        now = replica.world.now()
        targets = with_dependents(replica, chosen, now)
        erasures = {}
        for space, ops in by_space(targets).items():
            replica.grant_for(space)
            eraser = eraser_for(replica, space, now)
            if others := [op for op in ops if not eraser.may_erase(op)]:
                raise _not_the_author(len(others), chosen=others[0] in chosen)
            erasures[space] = eraser.plan(ops)
        mentions = tuple(erase_report.mentions(replica, targets, subject or user))
        unreadable = unreadable_erasable_ids(replica.db) if claim is None else []
        spaces = set(erasures)
        if not dry_run:
            for space, erasure in erasures.items():
                write_erasure(replica, space, erasure)
            if user is not None and replica.rules().is_admin(replica.key.public):
                _order_user_erasure(replica, user)
                spaces.add(CONTROL)
        unconfirmed = (
            erase_report.ever_sent(replica, spaces)
            if spaces
            else erase_report.still_lacking(replica, user)
        )
    return EraseReport(
        erased=tuple(op.id.hex() for op in targets),
        mentions=mentions,
        unconfirmed=unconfirmed,
        scrubbed=dry_run or replica.scrub(),
        dry_run=dry_run,
        unreadable=tuple(op_id.hex() for op_id in unreadable),
    )


def _chosen(
    replica: Replica, claim: Claims | None, subject: str | None, user: str | None
) -> list[Op]:
    if claim is not None:
        found = {op.id: op for op in (_one(replica, each) for each in claims_in(claim))}
        return [op for op in found.values() if op.status != Status.ERASED]
    if subject is None:
        return queries.unjudged_of_user(replica.db, name_hash(replica.fleet, user or ""))
    names = replica.rules().aliases(subject)
    return [
        op
        for op in queries.unjudged_on_subject(replica.db, names)
        if any(
            replica.rules().subject_hash(name) in names for name in (op.subject, *op.about) if name
        )
    ]


def _one(replica: Replica, claim: Named) -> Op:
    found = [
        op
        for op in unjudged_matches(replica.unjudged, claim)
        if op.status >= Status.ERASED or queries.is_erasable(replica.db, op)
    ]
    return only(found, claim)


def _not_the_author(count: int, *, chosen: bool) -> Denied:
    what = "of these" if chosen else "of the records that only these keep private to a user"
    return Denied(
        f"Other agents wrote {count:,} {what}, and only its author or an admin can erase one.\n"
        "hint: erase on an admin's replica."
    )


def _order_user_erasure(replica: Replica, user: str) -> None:
    name, origin = (name_hash(replica.fleet, text) for text in (user, origins.of_user(user)))
    body = {"kind": "policy", "topic": FORGET, "name": name, "value": origin}
    replica.append(CONTROL, [replica.draft(CONTROL, body)])
    honour_user_erasures(replica, replica.log.cursor().op, replica.world.now())
