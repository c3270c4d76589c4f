"""Who may write what: the fold of the control space.

Two questions are kept apart. *Admission* asks whether an entry's grant covers it. That depends
only on bytes that never change, so it can be final. *Validity* asks whether the entry has
survived every revocation. That changes as entries arrive, and is settled from the founder down:
a grant is revoked only from a shallower one, so no decision waits on a deeper one.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from . import origins
from .entry import Entry, Header
from .names import CONTROL, PRIVATE, name_hash
from .ops import Body, decode_body
from .refusal import Reason, Refused


@dataclass(frozen=True, slots=True, kw_only=True)
class Grant:
    """What one key may do. The founder's has the fleet's id, which is the founder's key."""

    id: bytes
    key: bytes
    name: str
    role: str
    spaces: frozenset[str] = frozenset()
    origins: frozenset[bytes] | None = None  # Hashes; None allows any.

    @classmethod
    def from_op(cls, op_id: bytes, body: Body) -> Self:
        return cls(
            id=op_id,
            key=body["key"],
            name=body["name"],
            role=body["role"],
            spaces=frozenset(body.get("spaces", ())),
            origins=frozenset(body["origins"]) if "origins" in body else None,
        )

    def has_terms(self, terms: Body) -> bool:
        """Whether it allows just what a grant op with this role, spaces and origins would."""
        return self == self.from_op(self.id, {**terms, "key": self.key, "name": self.name})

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


class Setting(NamedTuple):
    """One valid policy op. Sorting puts the winner first."""

    depth: int
    id: bytes
    value: Any  # None withdraws the setting.
    author: bytes
    time: int


class _Link(NamedTuple):
    hash: bytes
    header: Header
    ops: list[tuple[bytes, Body]]


@dataclass(slots=True)
class ControlState:
    """What the control entries held so far add up to. Treat it as read-only."""

    depths: dict[bytes, int] = field(default_factory=dict)
    """Each grant that a valid entry issued, revoked or not."""
    issued_in: dict[bytes, bytes] = field(default_factory=dict)
    """The hash of the entry that issued each of those, but the founder's."""
    revocations: dict[bytes, list[Mapping[str, Sequence[bytes]]]] = field(default_factory=dict)
    """By grant: the heads, by space, that each of its valid revocations accepts."""
    last_accepted: set[bytes] = field(default_factory=set)
    """All of those heads."""
    members: dict[bytes, list[Grant]] = field(default_factory=dict)
    """By key: its unrevoked grants, shallowest first."""
    names: dict[bytes, str] = field(default_factory=dict)
    """By key: its label, also after it is revoked."""
    policy: dict[str, dict[bytes, list[Setting]]] = field(default_factory=dict)
    """By topic and name: the ops that none replaces, the winner first."""

    def reads(self, key: bytes, space: str) -> bool:
        return any(grant.reads(space) for grant in self.members.get(key, ()))


class Authority:
    """The control space of one fleet. Feed it admitted entries in any order."""

    def __init__(self, fleet: bytes) -> None:
        self.fleet = fleet
        self.grants = {fleet: Grant(id=fleet, key=fleet, name=fleet.hex()[:8], role="admin")}
        self.has_revocations = False  # Until some op revokes, every admitted entry is valid.
        self._links: dict[bytes, _Link] = {}
        self._by_grant: defaultdict[bytes, list[_Link]] = defaultdict(list)
        self._state: ControlState | None = None

    def copy(self) -> "Authority":
        """One that can be added to while other threads read this one."""
        other = copy(self)
        other.grants, other._links = dict(self.grants), dict(self._links)
        other._by_grant = defaultdict(list, {g: list(ls) for g, ls in self._by_grant.items()})
        return other

    def admits(self, header: Header) -> bool:
        """False while the entry's grant is unknown. Raises `Refused` if it can never cover it."""
        grant = self.grants.get(header.grant)
        if grant is None:
            return False
        if grant.key != header.author:
            raise Refused(Reason.NOT_GRANTED, "the entry cites a grant made to another key")
        if not grant.writes(header.space):
            raise Refused(
                Reason.NOT_GRANTED, f"{grant.name!r} may not write to the space {header.space!r}"
            )
        return True

    def add(self, entry: Entry) -> None:
        """Take in a control entry that `admits` has passed."""
        if entry.hash in self._links:
            return
        link = _Link(entry.hash, entry.header, [])
        for op_id, payload in zip(entry.op_ids(), entry.payloads, strict=True):
            if payload is not None and (body := decode_body(payload, CONTROL)):
                link.ops.append((op_id, body))
                if body["kind"] == "grant":
                    self.grants[op_id] = Grant.from_op(op_id, body)
                self.has_revocations |= body["kind"] == "revoke"
        self._links[entry.hash] = link
        self._by_grant[entry.header.grant].append(link)
        self._state = None

    def state(self) -> ControlState:
        """Decide every grant, revocation and policy. The same object until `add` is called."""
        if self._state is None:
            self._state = self._settle()
        return self._state

    def chain(self, key: bytes) -> list[bytes]:
        """Hashes of the control entries that prove a key to be a member, parents first."""
        control = self.state()
        needed: list[bytes] = []
        seen: set[bytes] = set()
        stack = [(control.issued_in.get(g.id), False) for g in control.members.get(key, ())[:1]]
        while stack:
            entry_hash, ready = stack.pop()
            if entry_hash is None:
                continue
            if ready:
                needed.append(entry_hash)
            elif entry_hash not in seen:
                seen.add(entry_hash)
                header = self._links[entry_hash].header
                stack.append((entry_hash, True))
                stack += [(header.parent, False), (control.issued_in.get(header.grant), False)]
        return needed

    def _settle(self) -> ControlState:
        result = ControlState(depths={self.fleet: 0})
        policy: list[tuple[Setting, Body]] = []
        founder_names = []
        level, depth = [self.fleet], 0
        while level:
            links = [link for grant in level for link in self._surviving(grant, result)]
            level = []
            # Time orders nothing but the copies of one op, to give it one date.
            links.sort(key=lambda link: (link.header.time, link.hash))
            for link in links:
                for op_id, body in link.ops:
                    if body["kind"] == "grant" and op_id not in result.depths:
                        result.depths[op_id] = depth + 1
                        result.issued_in[op_id] = link.hash
                        level.append(op_id)
                    elif body["kind"] == "revoke":
                        # Depths are assigned in order, so a grant without one is deeper.
                        if result.depths.get(body["grant"], depth + 1) > depth:
                            result.revocations.setdefault(body["grant"], []).append(body["heads"])
                    elif body["kind"] == "policy":
                        author, time = link.header.author, link.header.time
                        policy.append(
                            (Setting(depth, op_id, body.get("value"), author, time), body)
                        )
                    elif body["kind"] == "found" and depth == 0:
                        founder_names.append(body["name"])
            depth += 1
        for revocations in result.revocations.values():
            for heads in revocations:
                result.last_accepted.update(*heads.values())
        self._list_members(result)
        if founder_names:
            result.names[self.fleet] = min(founder_names)
        result.policy = _settle_policy(policy)
        return result

    def _surviving(self, grant: bytes, result: ControlState) -> list[_Link]:
        links = self._by_grant.get(grant, [])
        for heads in result.revocations.get(grant, ()):
            accepted = self._ancestors(heads.get(CONTROL, ()))
            links = [link for link in links if link.hash in accepted]
        return links

    def _ancestors(self, heads: Iterable[bytes]) -> set[bytes]:
        found: set[bytes] = set()
        for head in heads:
            link = self._links.get(head)
            while link is not None and link.hash not in found:
                found.add(link.hash)
                link = self._links.get(link.header.parent or b"")
        return found

    def _list_members(self, result: ControlState) -> None:
        def rank(grant: Grant) -> tuple[bool, bool, int, bytes]:
            void, revoked = grant.id not in result.depths, grant.id in result.revocations
            return void, revoked, result.depths.get(grant.id, 0), grant.id

        for grant in sorted(self.grants.values(), key=rank):
            result.names.setdefault(grant.key, grant.name)
            if grant.id in result.depths and grant.id not in result.revocations:
                result.members.setdefault(grant.key, []).append(grant)


def _settle_policy(ops: list[tuple[Setting, Body]]) -> dict[str, dict[bytes, list[Setting]]]:
    gone = {(b["topic"], b["name"], old) for _, b in ops for old in b.get("replaces", ())}
    policy: dict[str, dict[bytes, list[Setting]]] = {}
    for setting, body in sorted(ops, key=lambda pair: (pair[0].depth, pair[0].id)):
        key = (body["topic"], body["name"], setting.id)
        if key not in gone:
            gone.add(key)  # An op found in several entries counts once.
            policy.setdefault(body["topic"], {}).setdefault(body["name"], []).append(setting)
    return policy
