"""Ending a grant from above: by revocation, or when it expires.

A revocation names the *heads* of the member's chains that it accepts. Those and their ancestors
stay valid, and every other entry under the grant is void, whatever date it claims::

    0 - 1 - 2 - 3       revoked with the head 1: 2 and 3 are void, and so is 2', signed later
         `- 2'

By default the heads are those that this replica holds, and a rollback names earlier ones. An expiry
also has `until`, which keeps the writes dated before it that have yet to arrive. A key that was
rotated has several grants, its *lineage*, and all of them end.
"""

import logging
from contextlib import suppress
from math import inf

from crdt_memory._beliefs.lens import only, unjudged_matches
from crdt_memory._beliefs.records import Claim
from crdt_memory._errors import Denied, Invalid, LimitExceeded
from crdt_memory._model.op import Op, Status
from crdt_memory._store.delta import decode_version
from crdt_memory._store.feed import LogChanges
from crdt_memory._store.horizon import horizon
from crdt_memory._store.log import Head
from crdt_memory._store.queries import replication
from crdt_memory._store.queries.fleet import chains_of, first_entry_of
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.authority import ControlState, Grant
from crdt_memory_integrity.checkpoints import Checkpoints
from crdt_memory_integrity.control_state import Cutoff
from crdt_memory_integrity.names import CONTROL, PRIVATE
from crdt_memory_integrity.ops import Body

from .membership import find_agent
from .records import Member, RevokeReport

_BRANCHES_KEPT = 256
_LOG = logging.getLogger("crdt_memory")


def revoke(
    replica: Replica,
    agent: Member | str,
    after: bytes | Claim | str | None,
    dry_run: bool,
    until: int | None = None,
) -> RevokeReport:
    """With `until`, writes dated no later stay valid, even those that this replica lacks."""
    dated = {} if until is None else {"until": until}
    with replica.db.dry_run() if dry_run else replica.db.write():
        before, start = replica.control(), replica.log.cursor()
        checkpoints = replica.authority().checkpoints()
        key = find_agent(replica, agent)
        bodies = [
            {"kind": "revoke", "grant": grant.id, "heads": heads, **dated}
            for each, grants in _revocable(replica, key).items()
            for heads in [_last_accepted(replica, each, after, key)]
            for grant in grants
        ]
        replica.append(CONTROL, [replica.draft(CONTROL, body) for body in bodies])
        # Voiding a checkpoint starts a new generation, in which ops keep their numbers.
        end = replica.log.cursor()._replace(generation=start.generation)
        changed = replica.unjudged.numbered(LogChanges(replica.db, start, end).changed)
        voided = [op for op in changed if op.status == Status.VOID]
        touched, left = replica.authority().keys_to_rejudge(before), replica.control().members
        removed = [key for key in touched if key in before.members and key not in left]
        report = RevokeReport(
            removed=tuple(sorted(before.names[member] for member in removed)),
            voided=tuple(op.id.hex() for op in voided),
            dry_run=dry_run,
            behind_checkpoint=_behind_checkpoint(replica, checkpoints, bodies, voided),
        )
    for space in () if dry_run else report.behind_checkpoint:
        _LOG.warning(
            "The rollback reaches behind a checkpoint in %r: values that it dropped do not come "
            "back by themselves. Write them again, or take them from a backup.",
            space,
        )
    return report


def revoke_all(replica: Replica, keys: list[bytes]) -> None:
    """Revoke those of the agents that are still members, under any key. Call it in a write."""
    control = replica.control()
    bodies = {
        grant.id: {"kind": "revoke", "grant": grant.id, "heads": current_heads(replica, each)}
        for key in keys
        if any(control.in_good_standing(grant.id) for grant in _lineage(replica, key))
        for each, grants in _revocable(replica, key).items()
        for grant in grants
    }
    replica.append(CONTROL, [replica.draft(CONTROL, body) for body in bodies.values()])


def end_due_grants(replica: Replica) -> int:
    """Revoke the grants that have expired, and confirm departures. Returns how many.

    Both keep all that the member wrote. A confirmed departure is final: a copy of the old key can
    no longer sign another.
    """
    with replica.db.read():
        if not _due(replica):
            return 0
    with replica.db.write():
        drafts = []
        for body in _due(replica):
            with suppress(LimitExceeded):  # One member's absurd heads must not hold up the rest.
                drafts.append(replica.draft(CONTROL, body))
        replica.append(CONTROL, drafts)
    return len(drafts)


class GrantExpiry:
    """Calls `end_due_grants` only if the members have changed, or the first of them is due."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._checked: ControlState | None = None
        self._next = inf

    def run(self) -> None:
        control, now = self._replica.control(), self._replica.world.now()
        if control is self._checked and now < self._next:
            return
        end_due_grants(self._replica)
        ends = (grant.expires for grants in control.members.values() for grant in grants)
        self._checked = control
        self._next = min((end for end in ends if end is not None and end > now), default=inf)


def current_heads(replica: Replica, key: bytes) -> dict[str, list[bytes]]:
    """The ends of a key's chains, as this replica holds them."""
    spaces = [space for space, _ in chains_of(replica.db, [key])]
    return {space: _longest(replica.log.heads(space, key)) for space in spaces}


def _behind_checkpoint(
    replica: Replica, before: Checkpoints, revocations: list[Body], voided: list[Op]
) -> tuple[str, ...]:
    """Where it voids a checkpoint, a dropped op, or one so old that its targets may be gone."""
    undone = before.counting - replica.authority().checkpoints().counting
    spaces = {before.held[op_id]["space"] for op_id in undone}
    horizons = {space: horizon(replica, space) for space in {op.space for op in voided}}
    spaces.update(
        op.space for op in voided if (since := horizons[op.space]) is not None and op.time <= since
    )
    for body in revocations:
        key = replica.authority().grants[body["grant"]].key
        for space, _ in chains_of(replica.db, [key]):
            kept = replication.entries(replica.db, body["heads"].get(space, ()))
            bridges = before.of(space, key)
            if bridges and bridges.last > max((each.position for each in kept), default=-1):
                spaces.add(space)
    return tuple(sorted(spaces))


def _due(replica: Replica) -> list[Body]:
    control, now = replica.control(), replica.world.now()
    if not control.is_admin(replica.key.public):
        return []
    mine = control.depths[replica.grant_for(CONTROL).id]
    confirmed: list[Body] = [
        {"kind": "revoke", "grant": grant, "heads": _confirmed_heads(replica, grant, cutoff)}
        for grant, cutoff in control.departures.items()
        if len(control.revocations[grant]) == 1 and control.depths[grant] > mine
    ]
    expired: list[Body] = [
        {"kind": "revoke", "grant": g.id, "heads": current_heads(replica, key), "until": now}
        for key, grants in control.members.items()
        for g in grants
        if control.depths[g.id] > mine
        if (g.expires is not None and g.expires <= now) or _outlives_its_twin(replica, g)
    ]
    return confirmed + expired


def _confirmed_heads(replica: Replica, grant: bytes, departure: Cutoff) -> dict[str, list[bytes]]:
    """Those of the departure, and those held: it may be a thief's, that disowns honest writes.

    The departure voids those itself, and can be rolled back. A revocation cannot.
    """
    held = current_heads(replica, replica.authority().grants[grant].key)
    return {
        space: sorted({*held.get(space, ()), *departure.heads.get(space, ())[:_BRANCHES_KEPT]})
        for space in sorted({*held, *departure.heads})
    }


def _outlives_its_twin(replica: Replica, grant: Grant) -> bool:
    """A joiner whose first try was cut short may hold two admins' grants, and know of only one."""
    twins = replica.authority().grants_of(grant.key) if grant.invite else ()
    ended = replica.control().revocations
    return any(twin.invite == grant.invite and twin.id in ended for twin in twins)


def _lineage(replica: Replica, key: bytes) -> list[Grant]:
    """An agent's grants under all of its keys: a thief may have rotated the one it stole."""
    authority, keys = replica.authority(), {key}
    found: dict[bytes, Grant] = {}
    while keys:  # A later key may have been granted more, which starts another lineage.
        for own in authority.grants_of(keys.pop()):
            for grant in authority.lineage(own) if own.id not in found else ():
                found[grant.id] = grant
                keys.add(grant.key)
    return list(found.values())


def _revocable(replica: Replica, key: bytes) -> dict[bytes, list[Grant]]:
    """By key."""
    control = replica.control()
    mine = control.depths[replica.grant_for(CONTROL).id]
    grants = sorted(_lineage(replica, key), key=lambda grant: grant.id)
    if any(control.in_good_standing(g.id) and control.depths[g.id] <= mine for g in grants):
        raise Denied(
            f"{control.names[key]!r} was granted no further from the founder than this agent.\n"
            "hint: only an admin nearer the founder can revoke it. None can revoke the founder."
        )
    found: dict[bytes, list[Grant]] = {}
    for grant in grants:
        if control.depths.get(grant.id, inf) > mine:
            found.setdefault(grant.key, []).append(grant)
    return found


def _last_accepted(
    replica: Replica, key: bytes, after: bytes | Claim | str | None, named: bytes
) -> dict[str, list[bytes]]:
    """For one key of the agent that was `named`."""
    log = replica.log
    spaces = [space for space, _ in chains_of(replica.db, [key])]
    if after is None:
        return current_heads(replica, key)
    if isinstance(after, bytes):
        held = decode_version(replica, after).held
        heads = {space: chains[key] for space, chains in held.items() if key in chains}
        # Without those entries, no agent that the key had admitted could prove it to this one.
        if any(log.number(head) is None for head in heads.get(CONTROL, ())):
            raise Invalid(
                "That version has grants or policy of this agent that this replica lacks.\n"
                "hint: sync first, or pass a version that was taken here."
            )
        return heads
    keys = {grant.key for grant in _lineage(replica, named)}
    op = only([op for op in unjudged_matches(replica.unjudged, after) if op.author in keys], after)
    last = log.entry(first_entry_of(replica.db, op.n))
    heads = {space: _written_by(replica, space, key, last.header.time) for space in spaces}
    return heads if op.space == PRIVATE or op.author != key else {**heads, op.space: [last.hash]}


def _longest(heads: list[Head]) -> list[bytes]:
    """A key must not escape revocation by forking more often than one op can list."""
    heads.sort(key=lambda head: (-head.position, head.hash))
    return [head.hash for head in heads[:_BRANCHES_KEPT]]


def _written_by(replica: Replica, space: str, key: bytes, time: int) -> list[bytes]:
    """The ends of the runs, from the start of a chain, of entries dated no later than this."""
    ancestry = replica.log.ancestry(space, key, replica.authority().checkpoints())
    kept: set[bytes] = set()
    parents: set[bytes] = set()
    for entry_hash, (_, header) in sorted(ancestry.entries.items(), key=lambda e: e[1][1].position):
        if header.time <= time and kept.issuperset(earlier := ancestry.parents(entry_hash)):
            kept.add(entry_hash)
            parents.update(earlier)
    return sorted(kept - parents)[:_BRANCHES_KEPT]
