"""What the guard reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from crdt_memory._store.records import Report


@dataclass(frozen=True, slots=True, kw_only=True)
class Alert:
    """One kind of sign, in what one user, origin or agent wrote to one space.

    `kind` is shrinking, foreign-identifier, substitution, instruction, burst, fork, volume, or the
    name of a plug-in. The id stays the same as evidence grows, and is the same on every replica.
    """

    id: str
    kind: str
    reason: str
    space: str
    user: str | None
    tenant: str | None = None
    origin: str  # Of the earliest evidence.
    agent: str  # Who signed the earliest evidence.
    agents: tuple[str, ...]  # All who signed some.
    claims: tuple[str, ...]  # The evidence's ids, oldest first.
    since: datetime
    dismissed: bool = False
    proof: tuple[tuple[bytes, bytes], ...] = ()  # A fork's two headers, with their signatures.


@dataclass(frozen=True, slots=True, kw_only=True)
class Order:
    """A quarantine order in force. It hides what matches all that it names.

    Orders name a user, tenant or origin by hash. One with no write on this replica reads `#hash`.
    """

    id: str
    claims: tuple[str, ...]
    user: str | None
    tenant: str | None = None
    origin: str | None
    agent: str | None
    since: datetime | None
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class QuarantineReport(Report):
    """What an order hides, and who had seen it, as far as this replica holds."""

    id: str | None  # The order's, for `release`. None in a dry run.
    hidden: tuple[str, ...]  # Ids of what it hides that was not hidden already.
    exposed: tuple[str, ...]  # Users, and agents as `agent:NAME`, who wrote after seeing some.
    influenced: tuple[str, ...]  # Ids of those writes. They stay visible.
    dry_run: bool

    @property
    def ok(self) -> bool:
        return True


@dataclass(frozen=True, slots=True, kw_only=True)
class Trial(Report):
    """A task's score without a claim and with it. It is `ok` if the claim did no harm."""

    claim: str
    before: float
    after: float

    @property
    def gain(self) -> float:
        return self.after - self.before

    @property
    def ok(self) -> bool:
        return self.after >= self.before


@dataclass(frozen=True, slots=True, kw_only=True)
class ActionCheck(Report):
    """Where a tool call's identifiers came from. It is `ok` if each is accounted for."""

    unexplained: tuple[str, ...]
    # For each of the others, "request" or the id of a trusted claim that gives it.
    sources: Mapping[str, str] = field(hash=False)
    # For every identifier, its first place in the arguments, such as `order.items[0]`.
    paths: Mapping[str, str] = field(hash=False)

    @property
    def ok(self) -> bool:
        return not self.unexplained
