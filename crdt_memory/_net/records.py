"""What the network verbs return."""

from dataclasses import dataclass
from datetime import datetime

from crdt_memory._store.records import Refusal, Report


@dataclass(frozen=True, slots=True, kw_only=True)
class SyncReport(Report):
    """One exchange with one peer. Counts are of entries."""

    peer: str
    taken: int
    sent: int
    refused: tuple[Refusal, ...] = ()  # Why some entries did not cross, in either direction.

    @property
    def ok(self) -> bool:
        return not self.refused


@dataclass(frozen=True, slots=True, kw_only=True)
class Invitation:
    """One invite, as this replica knows it. It holds nothing with which to join."""

    id: str
    state: str  # open, spent, expired, withdrawn, or void if its issuer is no longer an admin.
    issuer: str
    name: str | None  # None if each joiner picks its own.
    role: str
    spaces: tuple[str, ...]
    voice: str | None
    uses_left: int
    joined: tuple[str, ...]  # The keys that used it.
    expires: datetime
    member_ttl: float | None  # Seconds.


@dataclass(frozen=True, slots=True, kw_only=True)
class Drift:
    """How one peer stands, as far as this replica knows. Counts are of entries."""

    name: str  # Or its address, if no member has ever answered there.
    key: str | None
    address: str | None
    connected: bool
    ahead: int | None  # What it had that this replica lacked. None if they never compared.
    behind: int | None  # What this replica has that it is not known to have.
    last_heard: datetime | None
    error: Refusal | None  # What last went wrong, unless a later connection went well.
    refused: int  # How many of its entries have failed a check here.
    clock_skew: float | None = None  # Seconds that its clock is ahead (or behind), if over 60.
