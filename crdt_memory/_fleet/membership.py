"""Granting and revoking."""

import re
from collections.abc import Iterable
from math import inf

from crdt_memory._beliefs.lens import only, unjudged_matches
from crdt_memory._beliefs.records import Claim
from crdt_memory._errors import Denied, Invalid, NotFound
from crdt_memory._model.op import Status, name_hash
from crdt_memory._store import arguments
from crdt_memory._store.delta import decode_version
from crdt_memory._store.feed import LogChanges
from crdt_memory._store.log import Head
from crdt_memory._store.queries.fleet import chains_of, first_entry_of
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import keys
from crdt_memory_integrity.names import CONTROL, PRIVATE, exact
from crdt_memory_integrity.ops import ROLES, Body

from .records import Member, RevokeReport

_KEY = re.compile("[0-9a-fA-F]{64}")
_KEY_PREFIX_MIN = 8
_BRANCHES_KEPT = 256


def grant_terms(
    replica: Replica, role: str, spaces: Iterable[str], origins: Iterable[str] | None
) -> Body:
    """A grant's checked fields, all but its key and name."""
    terms: Body = {"role": arguments.choice("role", role, ROLES)}
    named = [space for space in arguments.space_names(spaces) if space != PRIVATE]
    if role != "admin":
        terms["spaces"] = named
    if origins is not None:
        checked = map(arguments.origin_name, arguments.several("origins", origins))
        terms["origins"] = sorted({name_hash(replica.fleet, origin) for origin in checked})
    return terms


def admit(replica: Replica, key: bytes, name: str, terms: Body) -> Member:
    if keys.is_weak(key):
        raise Invalid("That is not a usable key.\nhint: get it from `crdt-memory key`.")
    body = {"kind": "grant", "key": key, "name": arguments.name("name", name), **terms}
    with replica.db.write():
        replica.append(CONTROL, [replica.draft(CONTROL, body)])
        return _member(replica, key)


def check_granted(replica: Replica, key: bytes, terms: Body) -> None:
    """Raise unless the key was at some time granted just these terms."""
    with replica.db.read():
        if not any(grant.has_terms(terms) for grant in replica.authority().grants_of(key)):
            member = _member(replica, key)
            raise Invalid(
                f"{member.name!r} exists, as {member.role} on other terms. Nothing was changed.\n"
                "hint: open it as it is; or `admit` it for more, or `revoke` it first for less."
            )


def parse_key(key: object) -> bytes:
    try:
        parsed = bytes.fromhex(key) if isinstance(key, str) else b""
    except ValueError:
        parsed = b""
    if len(parsed) != keys.KEY_BYTES:
        raise Invalid("A key is 64 hexadecimal digits.\nhint: get it from `crdt-memory key`.")
    return parsed


def members(replica: Replica) -> list[Member]:
    with replica.db.read():
        found = [_member(replica, key) for key in replica.control().names]
    return sorted(found, key=lambda member: (member.depth, member.name, member.key))


def find_agent(replica: Replica, agent: Member | str) -> bytes:
    """The key of the agent with this name, key or start of a key. Members come first."""
    wanted = arguments.name("agent", getattr(agent, "key", agent))
    control = replica.control()
    # A key comes before a name, or an agent could be named after another's key.
    if _KEY.fullmatch(wanted) and bytes.fromhex(wanted) in control.names:
        return bytes.fromhex(wanted)
    found = [key for key, name in control.names.items() if exact(name) == wanted]
    if not found and len(wanted) >= _KEY_PREFIX_MIN:
        found = [key for key in control.names if key.hex().startswith(wanted.lower())]
    found = [key for key in found if key in control.members] or found
    if not found:
        known = ", ".join(sorted(repr(control.names[key]) for key in control.members)[:20])
        raise NotFound(
            f"This replica knows no agent {wanted!r}.\n"
            f"hint: sync first if it is new. The members here include {known}."
        )
    if len(found) > 1:
        choices = ", ".join(sorted(key.hex()[:12] for key in found))
        raise Invalid(f"Several agents are called {wanted!r}.\nhint: use one's key: {choices}.")
    return found[0]


class _DryRun(Exception):
    """Rolls the transaction back."""


def revoke(
    replica: Replica, agent: Member | str, after: bytes | Claim | str | None, dry_run: bool
) -> RevokeReport:
    try:
        with replica.db.write():
            before, start = replica.control(), replica.log.cursor()
            key = find_agent(replica, agent)
            heads = _last_accepted(replica, key, after)
            bodies = [
                {"kind": "revoke", "grant": g, "heads": heads} for g in _revocable(replica, key)
            ]
            replica.append(CONTROL, [replica.draft(CONTROL, body) for body in bodies])
            changed = replica.unjudged.numbered(
                LogChanges(replica.db, start, replica.log.cursor()).changed
            )
            removed = before.members.keys() - replica.control().members.keys()
            report = RevokeReport(
                removed=tuple(sorted(before.names[member] for member in removed)),
                voided=tuple(op.id.hex() for op in changed if op.status == Status.VOID),
                dry_run=dry_run,
            )
            if dry_run:
                raise _DryRun
    except _DryRun:
        pass
    return report


def _member(replica: Replica, key: bytes) -> Member:
    control = replica.control()
    current = control.members.get(key)
    grants = current or replica.authority().grants_of(key)
    role = min((grant.role for grant in grants), key=ROLES.index)
    spaces = set() if role == "admin" else {space for grant in grants for space in grant.spaces}
    return Member(
        name=control.names[key],
        key=key.hex(),
        role=role,
        spaces=tuple(sorted(spaces)),
        depth=min((control.depths[g.id] for g in grants if g.id in control.depths), default=0),
        revoked=not current,
    )


def _revocable(replica: Replica, key: bytes) -> list[bytes]:
    control = replica.control()
    mine = control.depths[replica.grant_for(CONTROL).id]
    if any(control.depths[grant.id] <= mine for grant in control.members.get(key, ())):
        raise Denied(
            f"{control.names[key]!r} was granted no further from the founder than this agent.\n"
            "hint: only an admin nearer the founder can revoke it. None can revoke the founder."
        )
    grants = replica.authority().grants_of(key)
    return sorted(g.id for g in grants if control.depths.get(g.id, inf) > mine)


def _last_accepted(
    replica: Replica, key: bytes, after: bytes | Claim | str | None
) -> dict[str, list[bytes]]:
    log = replica.log
    spaces = [space for space, _ in chains_of(replica.db, [key])]
    if after is None:
        return {space: _longest(log.heads(space, key)) for space in spaces}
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
    op = only([op for op in unjudged_matches(replica.unjudged, after) if op.author == key], after)
    last = log.entry(first_entry_of(replica.db, op.n))
    heads = {space: _written_by(replica, space, key, last.header.time) for space in spaces}
    return heads if op.space == PRIVATE else {**heads, op.space: [last.hash]}


def _longest(heads: list[Head]) -> list[bytes]:
    """A key must not escape revocation by forking more often than one op can list."""
    heads.sort(key=lambda head: (-head.position, head.hash))
    return [head.hash for head in heads[:_BRANCHES_KEPT]]


def _written_by(replica: Replica, space: str, key: bytes, time: int) -> list[bytes]:
    """The ends of the runs, from the start of a chain, of entries dated no later than this."""
    entries = replica.log.ancestry(space, key).entries
    kept: set[bytes] = set()
    parents: set[bytes | None] = set()
    for entry_hash, (_, header) in sorted(entries.items(), key=lambda item: item[1][0]):
        if header.time <= time and (header.parent is None or header.parent in kept):
            kept.add(entry_hash)
            parents.add(header.parent)
    return sorted(kept - parents)[:_BRANCHES_KEPT]
