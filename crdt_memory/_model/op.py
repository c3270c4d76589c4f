"""An op, with its fields typed."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from crdt_memory_integrity import names, origins
from crdt_memory_integrity.control_state import Voice
from crdt_memory_integrity.ops import Body

from .scopes import scope_from, tenant_in, user_in

NO_USER = b""
DEFAULT_CONFIDENCE = 0.8
DEFAULT_LAYERS = {"claim": "semantic", "note": "episodic", "experience": "procedural"}
STATEMENT_KINDS = ("claim", "note", "experience")
SUMMARY_KEY_PREFIX = "reflect:"
ITEM_KEY_PREFIX = "langgraph:"  # The note's metadata has the item, and its text is made from that.

name_hash = lru_cache(maxsize=8192)(names.name_hash)


class Status(IntEnum):
    """What the fold makes of an op, for every reader alike. The digest hashes these numbers."""

    VALID = 0
    VOID = 1  # Revoked, or under an origin that its grant does not name.
    IGNORED = 2  # Fits no schema.
    ERASED = 3
    GAP = 4  # The body is absent, and no valid erasure says why.
    DROPPED = 5  # A checkpoint took the body, and the entry stays for its other ops.


class Op:
    """One op. Whether it counts for a reader is for a `Viewer` to say.

    Its body is its `__dict__`, so the fields below cost nothing to fill, and one that the body
    lacks reads as its default. No name can be empty, so "" means absent. Treat it as frozen.
    """

    __slots__ = (
        "__dict__",
        "author",
        "body",
        "by_admin",
        "cover",
        "id",
        "marked",
        "n",
        "scope",
        "space",
        "status",
        "time",
    )

    kind: str | None = None  # None when the op is ignored, or has no body.

    # Provenance
    origin: str | None = None
    voice: Voice | None = None  # Whom its key speaks for, if not for itself.
    user: str | None = None
    tenant: str | None = None
    credit: str | None = None
    credit_tenant: str | None = None
    shown: Sequence[bytes] = ()

    # Claims and notes
    confidence: float = DEFAULT_CONFIDENCE
    markers: Sequence[str] = ()
    because: Sequence[bytes] = ()
    evidence: str | None = None
    metadata: Mapping[str, Any] | None = None
    layer: str | None = None
    expires: int | None = None
    replaces: Sequence[bytes] = ()
    supersedes: Sequence[bytes] = ()

    # Claims and questions
    subject: str = ""
    predicate: str = ""
    value: Any = None
    relation: bool = False
    denial: bool = False
    revision: bool = False
    action: str = ""  # See `replacement.changes`, as for `beside`.
    beside: bool = False
    valid_from: int | None = None
    valid_to: int | None = None
    seen: Sequence[bytes] = ()

    # Notes
    text: str = ""
    about: Sequence[str] = ()
    thread: str | None = None
    speaker: str | None = None
    occurred: int | None = None
    key: str = ""

    # Experiences
    request: str = ""
    response: str = ""
    failed: bool = False
    vouched: bool = False  # The host that signed it answers for its user.

    # Retractions, archives, restores and erasures
    targets: Sequence[bytes] = ()
    dead: Sequence[bytes] = ()

    # Boards
    board: bytes = b""
    name: str = ""
    edit: bytes = b""
    length: int = 0
    after: Sequence[Any] = ()
    before: bytes = b""
    deletes: Sequence[Sequence[Any]] = ()

    # Leases, which also have a name, an expiry and what they replace
    token: bytes = b""
    held: bool = False
    since: int = 0

    def __init__(
        self,
        n: int,
        id: bytes,
        space: str,
        author: bytes,
        time: int,
        status: int,
        by_admin: bool,
        scope: bytes,
        cover: int,
        marked: int,
        body: Body,
    ) -> None:
        self.n = n  # Its place in this replica's order of arrival; 0 until it is stored.
        self.id = id
        self.space = space
        self.author = author
        self.time = time
        self.status = status
        self.by_admin = by_admin  # Under an admin's grant, though that may be revoked since.
        self.scope = scope
        self.cover = cover  # See `replacement.links.Cover`.
        self.marked = marked  # Nonzero if a retraction, archive or tombstone may name it.
        self.body = self.__dict__ = body

    @property
    def replaced(self) -> list[bytes]:
        """All that it names as replaced, in either field."""
        return [*self.replaces, *self.supersedes]

    @property
    def happened(self) -> int:
        """When what a note tells of occurred or, if it does not say, when it was written."""
        return self.time if self.occurred is None else self.occurred

    @property
    def signer(self) -> Voice:
        """The agent behind it. Keys with one voice are one agent."""
        return self.voice or self.author

    def __repr__(self) -> str:
        return f"<Op {self.kind} {self.id.hex()[:8]}>"


class Party(NamedTuple):
    """Whom an erasure, an export or a quarantine is about, by name hash.

    It is a tenant with all its users, one user of a tenant, or a user's name in every tenant.
    """

    tenant: bytes | None
    user: bytes | None

    @classmethod
    def named(cls, fleet: bytes, tenant: str | None, user: str | None) -> "Party":
        return cls(
            name_hash(fleet, tenant) if tenant else None, name_hash(fleet, user) if user else None
        )

    @property
    def scope(self) -> bytes:
        return scope_from(self.tenant, self.user)

    def is_behind(self, fleet: bytes, op: Op) -> bool:
        """Whether the op was written for it or on its word."""
        return (self.tenant is None or self.tenant == tenant_behind(fleet, op)) and (
            self.user is None or self.user in users_behind(fleet, op)
        )


def scope_of(fleet: bytes, body: Body) -> bytes:
    if "user" in body or "tenant" in body:
        return scope_named(fleet, body.get("tenant"), body.get("user"))
    return scope_from(body.get("tenant_hash"), body.get("scope"))


def scope_named(fleet: bytes, tenant: str | None, user: str | None) -> bytes:
    return Party.named(fleet, tenant, user).scope


def signer_id(fleet: bytes, signer: Voice) -> bytes:
    """A key, or the hash that stands for a voice's label in policy and indexes."""
    return name_hash(fleet, origins.of_agent(signer)) if isinstance(signer, str) else signer


def voice_of(fleet: bytes, op: Op) -> bytes:
    """On whose word it is: the origin's name hash or, for an agent's own word, its signer."""
    return name_hash(fleet, op.origin) if op.origin else signer_id(fleet, op.voice or op.author)


def is_summary(op: Op) -> bool:
    """Whether `reflect` wrote it. Its premises are its parts, whose words it may repeat."""
    return op.key.startswith(SUMMARY_KEY_PREFIX)


def is_update(new: Op, mark: Op) -> bool:
    """Whether one `update` wrote both: a new version, and the old one's retraction."""
    together = (mark.kind, mark.author, mark.time) == ("retract", new.author, new.time)
    return together and list(mark.targets) == list(new.supersedes)


def layer_of(op: Op) -> str:
    return op.layer or DEFAULT_LAYERS.get(op.kind or "", "working")


def users_credited(op: Op) -> list[str]:
    """The users on whose word an op was written, or from whose view it was published."""
    return [user for user in (op.credit, origins.user_in(op.origin or "")) if user]


def users_behind(fleet: bytes, op: Op) -> list[bytes]:
    """Hashes of the users for whom, or on whose word, an op was written."""
    users = [user_in(op.scope), *(name_hash(fleet, user) for user in users_credited(op))]
    return [user for user in users if user]


def tenant_behind(fleet: bytes, op: Op) -> bytes:
    """The hash of the tenant in which an op was written, or from which it was published."""
    return tenant_in(op.scope) or (name_hash(fleet, op.credit_tenant) if op.credit_tenant else b"")
