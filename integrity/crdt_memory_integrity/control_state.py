"""What the control space holds and adds up to: grants, revocations, invites and policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from . import origins
from .entry import Header
from .names import CONTROL, PRIVATE, name_hash
from .ops import DEPARTURES, VOICED_KINDS, Body, level_of

ROTATION_LABEL = b"crdt-memory/rotate"
"""A new key signs the fleet's id and the old grant's, so that none is made a successor unasked."""

OFFLINE = "offline"
"""The policy topic by which the founder says that its key is in a recovery file."""

Voice = str | bytes


@dataclass(frozen=True, slots=True, kw_only=True)
class Grant:
    """What one key may do. The founder's has the fleet's id, which is the founder's key."""

    id: bytes
    key: bytes
    name: str
    role: str
    spaces: frozenset[str] = frozenset()
    origins: frozenset[bytes] | None = None  # Hashes; None allows any.
    voice: Voice | None = None  # Whom the key speaks for, if not for itself.
    expires: int | None = None  # When a serving admin is to revoke it.
    succeeds: bytes | None = None  # The grant that it was rotated from.
    invite: bytes | None = None  # The id of the invite op that it is a use of.

    @classmethod
    def from_op(cls, op_id: bytes, body: Body) -> Self:
        return cls(
            id=op_id,
            key=body["key"],
            name=body["name"],
            role=body["role"],
            spaces=frozenset(body.get("spaces", ())),
            origins=frozenset(body["origins"]) if "origins" in body else None,
            voice=body.get("voice"),
            expires=body.get("expires"),
            invite=body.get("invite"),
        )

    def rotated(self, op_id: bytes, key: bytes) -> Self:
        return replace(self, id=op_id, key=key, voice=self.voice or self.key, succeeds=self.id)

    def has_terms(self, terms: Body) -> bool:
        """Whether it allows just what a grant op with this role, spaces and origins would."""
        given = self.from_op(self.id, {**terms, "key": self.key, "name": self.name})
        voice = given.voice or (self.voice if type(self.voice) is bytes else None)
        return self == replace(
            given, voice=voice, expires=self.expires, succeeds=self.succeeds, invite=self.invite
        )

    def reads(self, space: str) -> bool:
        """Whether entries of this space may be sent to the holder."""
        if space == PRIVATE:
            return False
        return space == CONTROL or self.role == "admin" or space in self.spaces

    def writes(self, space: str) -> bool:
        if space == PRIVATE or self.role == "admin":
            return True
        return self.role == "writer" and space != CONTROL and space in self.spaces

    def relays(self, fleet: bytes, origin: str | None, user: str | None) -> bool:
        """Whether the holder may write under this origin. `tool:*` grants every tool."""
        if origin is None or self.origins is None or origins.is_users_own(origin, user):
            return True
        return any(name_hash(fleet, name) in self.origins for name in origins.patterns(origin))

    def allows(self, fleet: bytes, body: Body, level: int) -> bool:
        """Whether an op counts in an entry of this format, written under this grant."""
        kind = body["kind"]
        if level < 2 and level_of(body) > level:
            return False
        if kind in VOICED_KINDS:
            return body.get("voice") == self.voice and self.relays(
                fleet, body.get("origin"), body.get("user")
            )
        return kind not in DEPARTURES or bool(body["grant"] == self.id)


class Cutoff(NamedTuple):
    """Where a grant ends: the last entries accepted under it, by space."""

    heads: Mapping[str, Sequence[bytes]]
    until: int | None = None  # Outside the control space, entries dated no later are accepted too.


class Setting(NamedTuple):
    """One valid policy op. Sorting puts the winner first."""

    depth: int
    id: bytes
    value: Any  # None withdraws the setting.
    author: bytes
    time: int


class PolicyOp(NamedTuple):
    """A policy op, valid or not, with the entry that carries it and that entry's grant."""

    id: bytes
    value: Any
    replaces: Sequence[bytes]
    entry: bytes
    grant: bytes


class InviteOp(NamedTuple):
    """A valid invite op, with the entry that carries it and that entry's grant."""

    id: bytes
    body: Body
    entry: bytes
    grant: bytes


class ControlEntry(NamedTuple):
    hash: bytes
    header: Header
    ops: list[tuple[bytes, Body]]


class _Rotations:
    __slots__ = ()
    predecessors: dict[bytes, list[bytes]]

    def keys_of(self, key: bytes) -> list[bytes]:
        """The keys that a key was rotated from, oldest first, and then itself."""
        keys = [key]
        for each in keys:
            keys += [old for old in self.predecessors.get(each, ()) if old not in keys]
        return keys[::-1]


@dataclass(slots=True)
class ControlSummary(_Rotations):
    """All that reading memory needs of the control space. Treat it as read-only."""

    policy: dict[str, dict[bytes, list[Setting]]] = field(default_factory=dict)
    names: dict[bytes, str] = field(default_factory=dict)
    predecessors: dict[bytes, list[bytes]] = field(default_factory=dict)
    admins: set[bytes] = field(default_factory=set)
    has_revocations: bool = False
    level: int = 1

    def is_admin(self, key: bytes) -> bool:
        return key in self.admins


@dataclass(slots=True)
class ControlState(_Rotations):
    """What the control entries held so far add up to. Treat it as read-only."""

    depths: dict[bytes, int] = field(default_factory=dict)
    """Each grant that a valid entry issued, revoked or not."""
    issued_in: dict[bytes, bytes] = field(default_factory=dict)
    """The hash of the entry that issued each of those, but the founder's."""
    revocations: dict[bytes, list[Cutoff]] = field(default_factory=dict)
    """By grant: its valid revocations, and its departure. An entry must pass each of them."""
    departures: dict[bytes, Cutoff] = field(default_factory=dict)
    """By grant: where its own holder ended it, by leaving or by rotating its key."""
    predecessors: dict[bytes, list[bytes]] = field(default_factory=dict)
    """By key: those that it was rotated from. A thief can rotate several to one."""
    last_accepted: set[bytes] = field(default_factory=set)
    """All of those heads."""
    invites: dict[bytes, InviteOp] = field(default_factory=dict)
    """By op id, whether or not they can still be used."""
    withdrawn: frozenset[bytes] = frozenset()
    """The hashes of the invites that a valid op withdraws."""
    checkpoints: frozenset[bytes] = frozenset()
    """The ids of the valid `checkpoint` ops."""
    members: dict[bytes, list[Grant]] = field(default_factory=dict)
    """By key: its unrevoked grants, shallowest first."""
    names: dict[bytes, str] = field(default_factory=dict)
    """By key: its label, also after it is revoked."""
    policy: dict[str, dict[bytes, list[Setting]]] = field(default_factory=dict)
    """By topic and name: the ops that none replaces, the winner first. It stays the same object
    for as long as it stays equal, and the level does."""
    level: int = 1

    @property
    def has_revocations(self) -> bool:
        return bool(self.revocations)

    def is_admin(self, key: bytes) -> bool:
        return any(grant.role == "admin" for grant in self.members.get(key, ()))

    def is_offline(self, key: bytes) -> bool:
        """Whether it is a founder's key that no replica runs under, so none waits for it."""
        said = self.policy.get(OFFLINE, {}).get(key, ())
        return any(op.author == key and op.depth == 0 and op.value is True for op in said)

    def in_good_standing(self, grant: bytes) -> bool:
        """Whether a grant exists and is not revoked, so that every entry under it is valid."""
        return grant in self.depths and grant not in self.revocations

    def reads(self, key: bytes, space: str) -> bool:
        return any(grant.reads(space) for grant in self.members.get(key, ()))
