"""Granting, and finding members."""

import re
from collections.abc import Collection, Iterable

from crdt_memory._errors import Invalid, NotFound
from crdt_memory._model.op import name_hash, signer_id
from crdt_memory._store import arguments
from crdt_memory._store.queries.levels import unreadable_ops
from crdt_memory._store.replica import Replica
from crdt_memory._store.rights import voice_of_key
from crdt_memory_integrity import keys
from crdt_memory_integrity.names import CONTROL, PRIVATE, exact
from crdt_memory_integrity.ops import ROLES, Body

from . import releases
from .records import Member

_KEY = re.compile("[0-9a-fA-F]{64}")
_KEY_PREFIX_MIN = 8


def grant_terms(
    replica: Replica,
    role: str,
    spaces: Iterable[str],
    origins: Iterable[str] | None,
    voice: str | None = None,
) -> Body:
    """A grant's checked fields, all but its key and name."""
    terms: Body = {"role": arguments.choice("role", role, ROLES)}
    named = [space for space in arguments.space_names(spaces) if space != PRIVATE]
    if role != "admin":
        terms["spaces"] = named
    if origins is not None:
        checked = map(arguments.origin_name, arguments.several("origins", origins))
        terms["origins"] = sorted({name_hash(replica.fleet, origin) for origin in checked})
    if voice is not None:
        label = arguments.name("voice", voice)
        terms["voice"] = bytes.fromhex(label) if _KEY.fullmatch(label) else label
        replica.require_level(2, "A voice")
    return terms


def admit(replica: Replica, key: bytes, name: str, terms: Body) -> Member:
    if keys.is_weak(key):
        raise Invalid("That is not a usable key.\nhint: get it from `crdt-memory key`.")
    body = {"kind": "grant", "key": key, "name": arguments.name("name", name), **terms}
    with replica.db.write():
        replica.grant_for(CONTROL)
        if replica.authority().grants_of(key):  # Or its earlier claims would dispute later ones.
            held = voice_of_key(replica.authority(), key)
            if body.get("voice", held) != held:
                raise Invalid(
                    f"{name!r} has been admitted with another voice, or with none, and a key's "
                    "voice cannot change.\nhint: leave `voice` out, or admit a new key."
                )
            body |= {} if held is None else {"voice": held}
        replica.append(CONTROL, [replica.draft(CONTROL, body)])
        return _members(replica, [key])[0]


def check_granted(replica: Replica, key: bytes, terms: Body) -> None:
    """Raise unless the key was at some time granted just these terms."""
    with replica.db.read():
        if not any(grant.has_terms(terms) for grant in replica.authority().grants_of(key)):
            (member,) = _members(replica, [key])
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
        found = _members(replica, replica.control().names)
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
    found = [key for key in found if not control.is_offline(key)] or found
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


def find_voice(replica: Replica, agent: Member | str) -> bytes:
    """The id of a voice, by its label or by any agent that speaks for it."""
    with replica.db.read():
        authority = replica.authority()
        labels = {grant.voice for grant in authority.grants.values()}
        if isinstance(agent, str) and (label := arguments.name("agent", agent)) in labels:
            return signer_id(replica.fleet, label)
        key = find_agent(replica, agent)
        return signer_id(replica.fleet, voice_of_key(authority, key) or key)


def _members(replica: Replica, wanted: Collection[bytes]) -> list[Member]:
    versions = {key: seen.version for key, seen in releases.seen(replica, wanted).items()}
    unreadable = unreadable_ops(replica.db)
    return [_member(replica, key, versions.get(key), unreadable[key]) for key in wanted]


def _member(replica: Replica, key: bytes, version: str | None, unreadable: int) -> Member:
    control = replica.control()
    current = control.members.get(key)
    grants = current or replica.authority().grants_of(key)
    role = min((grant.role for grant in grants), key=ROLES.index)
    spaces = set() if role == "admin" else {space for grant in grants for space in grant.spaces}
    voice = voice_of_key(replica.authority(), key)
    return Member(
        name=control.names[key],
        key=key.hex(),
        role=role,
        spaces=tuple(sorted(spaces)),
        depth=min((control.depths[g.id] for g in grants if g.id in control.depths), default=0),
        revoked=not current,
        voice=voice.hex() if isinstance(voice, bytes) else voice,
        version=version,
        unreadable=unreadable,
    )
