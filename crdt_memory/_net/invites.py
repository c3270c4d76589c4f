"""Issuing, redeeming, listing and withdrawing invites. Only a hash of each is stored.

At level 2 an invite is a control op, and each use is a grant that cites it, so any admin can
redeem it. An admin counts the uses that it holds: admins that are cut off from each other can each
spend what is left.
"""

import re
from typing import NamedTuple

from crdt_memory._errors import Invalid, LimitExceeded, NotFound
from crdt_memory._fleet import membership, revocation
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.limits import TIME_MAX
from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.ops import Body
from crdt_memory_integrity.refusal import Refused
from crdt_memory_sync import invite as lines
from crdt_memory_sync.invite import ADMINS_MAX, SECRET_BYTES, Invite
from crdt_memory_sync.log import Problem
from crdt_memory_sync.messages import Contact

from . import local_invites, peers, rejections
from .records import Invitation
from .served_addresses import served_at

_TERMS = ("role", "spaces", "origins", "voice")
_ID = re.compile("[0-9a-fA-F]{8,64}")
_UNKNOWN = Problem("unknown-invite", "this agent did not issue the invite, nor has it heard of it")


class _Held(NamedTuple):
    """An invite of either level."""

    body: Body
    op_id: bytes | None  # None at level 1.
    issuer: bytes
    joined: set[bytes]
    state: str


def issue(
    replica: Replica,
    name: str | None,
    terms: Body,
    uses: int,
    ttl: int,
    addresses: list[str],
    member_ttl: int | None = None,
) -> str:
    """Times are microseconds."""
    secret, me = replica.world.random(SECRET_BYTES), replica.key.public
    with replica.db.write():
        replica.grant_for(CONTROL)
        # Terms that no grant could carry fail now, and not in the joiner's hands.
        replica.draft(CONTROL, {"kind": "grant", "key": me, "name": "-", **terms})
        if member_ttl is not None:
            replica.require_level(2, "`member_ttl`")
        if len(addresses) > 1:
            replica.require_level(2, "An invite with several addresses")
        expires = min(replica.world.now() + ttl, TIME_MAX)
        if replica.authority().level < 2:
            invite = Invite(replica.fleet, me, secret, (addresses or [served_at(replica)])[0])
            local_invites.add(replica.db, _hash_of(invite), name, terms, uses, expires)
        else:
            invite = _line_for_any_admin(replica, secret, addresses)
            body = {"kind": "invite", "hash": _hash_of(invite), "uses": uses, "expires": expires}
            body |= terms | ({"name": name} if name else {})
            body |= {"member_ttl": min(member_ttl, TIME_MAX)} if member_ttl else {}
            replica.append(CONTROL, [replica.draft(CONTROL, body)])
    return lines.encode_invite(invite)


def redeem(replica: Replica, credential: bytes, key: bytes, name: str) -> Problem | None:
    """The grant and the spent use commit together. A key that is a member spends nothing."""
    if len(credential) == SECRET_BYTES:
        hash: bytes | None = local_invites.hash_of(credential)
    else:
        hash = lines.proven_hash(credential, replica.fleet, key)
    with replica.db.read():  # A wrong guess must not cost the write lock.
        if hash is None or _find(replica, hash) is None:
            return _UNKNOWN
    try:
        with replica.db.write():
            held = _find(replica, hash)
            return _redeem(replica, held, key, name) if held else _UNKNOWN
    except (Invalid, LimitExceeded) as error:
        return Problem("malformed", str(error).partition("\n")[0])


def listed(replica: Replica) -> list[Invitation]:
    with replica.db.read():
        found = [_describe(replica, held) for held in _all(replica)]
    return sorted(found, key=lambda one: (one.expires, one.id))


def withdraw(replica: Replica, invite: object, revoke_joined: bool) -> Invitation:
    """Withdrawing again changes nothing, but may revoke those that have been heard of since."""
    with replica.db.write():
        replica.grant_for(CONTROL)
        held = _named(replica, invite)
        hash = held.body["hash"]
        if held.op_id is None:
            local_invites.withdraw(replica.db, hash)
        elif held.state != "withdrawn":
            replica.append(CONTROL, [replica.draft(CONTROL, {"kind": "withdraw", "hash": hash})])
        if revoke_joined:
            revocation.revoke_all(replica, sorted(held.joined))
        return _describe(replica, held._replace(state="withdrawn"))


def parse_invite(line: object) -> Invite:
    try:
        return lines.decode_invite(line if isinstance(line, str) else "")
    except Refused as refused:
        raise Invalid(
            f"That is not a usable invite: {refused.detail}.\n"
            "hint: copy the whole line that `crdt-memory invite` printed."
        ) from None


def _hash_of(invite: Invite) -> bytes:
    local = invite.others is None
    return local_invites.hash_of(invite.secret) if local else lines.invite_hash(invite.secret)


def _line_for_any_admin(replica: Replica, secret: bytes, addresses: list[str]) -> Invite:
    """It names the given addresses, or else this agent's, and then the other admins."""
    control, me = replica.control(), replica.key.public
    if len(addresses) > ADMINS_MAX:
        raise Invalid(f"An invite holds {ADMINS_MAX} addresses at most.\nhint: name fewer.")
    known = {key: at for key, at in peers.contacts(replica) if control.is_admin(key)}
    known |= {key: "" for key in sorted(control.members.keys() - known) if control.is_admin(key)}
    known.pop(me, None)
    first, *further = addresses or [served_at(replica, required=not any(known.values()))]
    others = [Contact(b"", address) for address in further]
    others += [Contact(key, "" if addresses else address) for key, address in known.items()]
    return Invite(replica.fleet, me, secret, first, tuple(others[:ADMINS_MAX]))


def _redeem(replica: Replica, held: _Held, key: bytes, chosen: str) -> Problem | None:
    control, body, me = replica.control(), held.body, replica.key.public
    if key in control.members:
        return None
    if key in held.joined or (held.op_id and key in control.names):
        return Problem("revoked", "this agent was a member, and has left or been revoked since")
    if held.state == "void":
        return Problem("void-invite", "the invite's issuer is no longer an admin")
    if not control.is_admin(me):
        return Problem("void-invite", "the agent that was asked is not an admin")
    if rejections.seems_revoked(replica):
        return Problem("void-invite", "its peers say that this agent is no longer an admin")
    if held.state == "withdrawn":
        return Problem("withdrawn-invite", "the invite was withdrawn")
    if held.state == "expired":
        when = to_datetime(body["expires"]).isoformat(timespec="seconds")
        return Problem("expired-invite", f"the invite expired at {when}")
    if held.state == "spent":
        return Problem("spent-invite", "the invite is spent: it has no uses left")
    terms = {field: body[field] for field in _TERMS if field in body}
    if "member_ttl" in body:
        terms["expires"] = min(replica.world.now() + body["member_ttl"], TIME_MAX)
    if held.op_id:
        terms["invite"] = held.op_id
    else:
        local_invites.spend(replica.db, body["hash"], key)
    membership.admit(replica, key, body.get("name", chosen), terms)
    return None


def _find(replica: Replica, hash: bytes) -> _Held | None:
    authority, control = replica.authority(), replica.control()
    if ops := [op for op in control.invites.values() if op.body["hash"] == hash]:
        op = min(ops, key=lambda op: (control.depths[op.grant], op.id))
        issuer = authority.grants[op.grant]
        joined = {grant.key for grant in authority.uses_of(op.id)}
        held, withdrawn = _Held(op.body, op.id, issuer.key, joined, ""), hash in control.withdrawn
        backed = any(control.in_good_standing(grant.id) for grant in authority.lineage(issuer))
    elif local := local_invites.find(replica.db, hash):
        held = _Held(local.body, None, replica.key.public, local.joined, "")
        withdrawn, backed = local.withdrawn, control.is_admin(replica.key.public)
    else:
        return None
    ended = {
        "withdrawn": withdrawn,
        "void": not backed,
        "expired": replica.world.now() >= held.body["expires"],
        "spent": len(held.joined) >= held.body["uses"],
    }
    return held._replace(state=next((state for state, holds in ended.items() if holds), "open"))


def _hashes(replica: Replica) -> set[bytes]:
    shared = (op.body["hash"] for op in replica.control().invites.values())
    return {*shared, *local_invites.hashes(replica.db)}


def _all(replica: Replica) -> list[_Held]:
    return [held for hash in _hashes(replica) if (held := _find(replica, hash))]


def _named(replica: Replica, invite: object) -> _Held:
    text = invite.id if isinstance(invite, Invitation) else invite
    if isinstance(text, str) and _ID.fullmatch(text):
        wanted = text.lower()
    elif isinstance(text, str) and text.strip().startswith("crdtm"):
        wanted = _hash_of(parse_invite(text)).hex()
    else:
        raise Invalid(
            "That is neither an invite nor the id of one.\n"
            "hint: pass the whole line, or at least 8 digits of an id that `invites` lists."
        )
    found = [hash for hash in _hashes(replica) if hash.hex().startswith(wanted)]
    if len(found) > 1:
        raise Invalid(f"Several invites' ids start with {wanted}.\nhint: give more of the id.")
    if not found or not (held := _find(replica, found[0])):
        raise NotFound(
            f"This replica knows no invite {wanted[:12]}.\nhint: sync first if another admin "
            "issued it. One issued in a level-1 fleet is known to its issuer alone."
        )
    return held


def _describe(replica: Replica, held: _Held) -> Invitation:
    body, voice = held.body, held.body.get("voice")
    return Invitation(
        id=body["hash"].hex(),
        state=held.state,
        issuer=replica.control().names[held.issuer],
        name=body.get("name"),
        role=body["role"],
        spaces=tuple(body.get("spaces", ())),
        voice=voice.hex() if isinstance(voice, bytes) else voice,
        uses_left=0 if held.state == "withdrawn" else max(body["uses"] - len(held.joined), 0),
        joined=tuple(sorted(key.hex() for key in held.joined)),
        expires=to_datetime(body["expires"]),
        member_ttl=body["member_ttl"] / 1e6 if "member_ttl" in body else None,
    )
