"""Erasing by claim, subject, user or tenant, across every space and scope of a replica."""

import hashlib
from collections.abc import Callable, Sequence

from crdt_memory._beliefs.lens import only, unjudged_matches
from crdt_memory._beliefs.records import EraseReport, Named
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import Denied, Invalid
from crdt_memory._model.op import Op, Party, Status, name_hash
from crdt_memory._model.policy import FORGET, FORGET_TENANT
from crdt_memory._model.subjects import subjects_of
from crdt_memory._model.walk import walk_ops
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
from crdt_memory._store.schema import Link
from crdt_memory_integrity import origins
from crdt_memory_integrity.names import CONTROL

from . import erase_report


def check_unbatched(viewpoint: Viewpoint, dry_run: bool) -> None:
    if viewpoint.batch is not None and not dry_run:
        raise Invalid(
            "An erasure cannot be undone, so it cannot be part of a batch.\n"
            "hint: erase on the memory itself, once the batch has ended."
        )


def erase(
    replica: Replica,
    claim: Claims | None,
    subject: str | None,
    user: str | None,
    tenant: str | None,
    *,
    derived: bool,
    dry_run: bool,
) -> EraseReport:
    subject = arguments.optional_name("subject", subject)
    user, tenant = arguments.optional_name("user", user), arguments.optional_name("tenant", tenant)
    if [claim, subject, user or tenant].count(None) != 2:
        raise Invalid(
            "An erasure is of claims, of a subject, or of a user or a tenant.\n"
            "hint: give exactly one of `claim`, `subject` and `user`; "
            "or `tenant`, alone or with `user`."
        )
    if tenant:
        replica.require_level(2, "An erasure by tenant")
    party = Party.named(replica.fleet, tenant, user)
    related: list[Op] = []
    with replica.db.read() if dry_run else replica.db.write():
        if subject is None:
            chosen = _chosen(replica, claim, party)
            names = {name} if (name := user or tenant) else None
        else:
            chosen, related = _on_subject(replica, subject)
            names = erase_report.spellings(replica.rules(), subject, chosen + related)
        targets = targets_of(replica, chosen, derived=derived)
        near = _near(replica, party)
        mentions = tuple(erase_report.mentions(replica, targets, names, near, related))
        unreadable = unreadable_erasable_ids(replica.db) if claim is None else []
        spaces = carry_out(replica, chosen, targets, dry_run=dry_run)
        if any(party) and not dry_run and replica.rules().is_admin(replica.key.public):
            _order_erasure(replica, party, user)
            spaces.add(CONTROL)
        unconfirmed = (
            erase_report.ever_sent(replica, spaces)
            if spaces
            else erase_report.still_lacking(replica, party)
        )
    return EraseReport(
        erased=tuple(op.id.hex() for op in targets),
        mentions=mentions,
        unconfirmed=unconfirmed,
        scrubbed=dry_run or replica.scrub(),
        dry_run=dry_run,
        unreadable=tuple(op_id.hex() for op_id in unreadable),
    )


def targets_of(replica: Replica, chosen: Sequence[Op], *, derived: bool) -> list[Op]:
    """The chosen ops and all that must go with them. With `derived`, all that rests on them."""
    if derived:
        linked = replica.unjudged.linked
        chosen = list(walk_ops(chosen, lambda op: linked(op.id, Link.RESTS_ON, op.space)))
    return with_dependents(replica, chosen, replica.world.now())


def carry_out(
    replica: Replica, chosen: Sequence[Op], targets: Sequence[Op], *, dry_run: bool
) -> set[str]:
    """Check that this agent may erase the targets, and sign that. Returns their spaces."""
    erasures = {}
    for space, ops in by_space(targets).items():
        replica.grant_for(space)
        eraser = eraser_for(replica, space, replica.world.now())
        if others := [op for op in ops if not eraser.may_erase(op)]:
            raise _not_the_author(len(others), chosen=others[0] in chosen)
        erasures[space] = eraser.plan(ops, chosen=chosen)
    for space, erasure in () if dry_run else erasures.items():
        write_erasure(replica, space, erasure)
    return set(erasures)


def _chosen(replica: Replica, claim: Claims | None, party: Party) -> list[Op]:
    if claim is not None:
        found = {op.id: op for op in (_one(replica, each) for each in claims_in(claim))}
        return [op for op in found.values() if op.status not in (Status.ERASED, Status.DROPPED)]
    return queries.unjudged_erasable_of(replica.db, replica.fleet, party)


def _on_subject(replica: Replica, subject: str) -> tuple[list[Op], list[Op]]:
    """Under any of its names: the ops about a subject, and other subjects' relations to it."""
    rules, about, relations = replica.rules(), [], []
    hashes = rules.aliases(subject)
    for op in queries.unjudged_on_subject(replica.db, hashes):
        if any(rules.subject_hash(name) in hashes for name in (op.subject, *op.about) if name):
            about.append(op)
        elif any(rules.subject_hash(name) in hashes for name in subjects_of(op)):
            relations.append(op)
    return about, relations


def _near(replica: Replica, party: Party) -> Callable[[Op], bool]:
    """Where a user's name can mean that user. In another tenant it is somebody else's."""
    if not (party.tenant and party.user):
        return lambda _: True
    return lambda op: not op.scope or Party(party.tenant, None).is_behind(replica.fleet, op)


def _one(replica: Replica, claim: Named) -> Op:
    found = [
        op
        for op in unjudged_matches(replica.unjudged, claim)
        if op.status >= Status.ERASED or queries.is_erasable(replica.db, op)
    ]
    return only(found, claim)


def _not_the_author(count: int, *, chosen: bool) -> Denied:
    what = (
        "of these"
        if chosen
        else "of the records that only these keep private to a user, or that derive from them"
    )
    return Denied(
        f"Other agents wrote {count:,} {what}, and only its author or an admin can erase one.\n"
        "hint: erase on an admin's replica."
    )


def _order_erasure(replica: Replica, party: Party, user: str | None) -> None:
    if party.tenant:
        names = [name for name in party if name]
        name = hashlib.sha256(b"".join(names)).digest()
        order = {"topic": FORGET_TENANT, "name": name, "value": names}
    else:
        origin = name_hash(replica.fleet, origins.of_user(user or ""))
        order = {"topic": FORGET, "name": party.scope, "value": origin}
    replica.append(CONTROL, [replica.draft(CONTROL, {"kind": "policy", **order})])
    honour_user_erasures(replica, replica.log.cursor().op, replica.world.now())
