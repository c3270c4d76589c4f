"""What one agent remembers about one connection. Every table here is bounded."""

from dataclasses import dataclass, field
from math import inf

from crdt_memory_integrity.names import PRIVATE

from .heads import Ranges
from .log import Chain, Confirmed, Head, Problem, Spaces
from .messages import Hello, Redeem, WantedEntry


@dataclass(slots=True)
class Offer:
    """A head that the peer has and this replica lacks."""

    head: Head
    tries: int = 0
    wait: float = 0  # The last back-off.
    retry_at: float = -inf
    problem: Problem | None = None  # Why asking did no good. It is still retried, ever slower.


@dataclass(slots=True)
class Request:
    """The one request for entries that a link may have in flight."""

    number: int
    offers: list[Offer]
    wanted: list[WantedEntry]  # Those that are still to be answered.
    deadline: float
    reserved_until: float  # Till then no other peer is asked for the same chains.
    delivering: bool = False  # Its last page was mostly new.
    problem: Problem | None = None


@dataclass(slots=True)
class Comparison:
    """The initiator's progress through the ranges that differ."""

    due: float = inf  # When to start the next, or to ask again.
    request: int = -1
    asked: list[str] = field(default_factory=list)
    asked_of: Ranges | None = None  # The ranges whose fingerprints were sent.
    waiting: list[str] = field(default_factory=list)
    finished: int = 0
    equal: bool = False  # The last one found no difference.


@dataclass(slots=True)
class GapScan:
    """A pass over this replica's gaps, asking the peer for each."""

    request: int = -1
    asked: list[bytes] = field(default_factory=list)
    gaps: tuple[bytes, bytes] | None = None  # Both sides' fingerprints when it began.
    same_entries: bool = False  # Whether both held the same entries then.
    again_at: float = -inf


@dataclass(slots=True, eq=False)
class PeerLink:
    """One connection to a peer. Drivers know it only by its number, as `link_id`."""

    number: int
    since: float
    heard: float
    dialled: str | None = None  # The address, if this side is the caller.
    key: bytes = b""  # Expected while dialling; proven once `connected`.
    host: str | None = None
    connected: bool = False
    open: bool = False  # Each side knows the other to be a member.
    ending: Problem | None = None  # Why it was closed.

    invite: Redeem | None = None
    hello: Hello | None = None
    hello_at: float = inf
    proof: dict[int, tuple[bytes, ...]] = field(default_factory=dict)
    proof_bytes: int = 0
    proved_at: float = -inf
    address: str | None = None  # Where the peer listens.

    outdated: bool = False  # The peer runs 0.1.
    releases_told: int | None = None  # A cursor of `Log.releases`.
    clock_at: float = -inf  # When to tell it the time again.
    clock_skew: float | None = None  # Seconds by which its clock is ahead.

    spaces: Spaces = frozenset()  # Those that both sides may read.
    lacks: dict[Head, int] = field(default_factory=dict)
    """This replica's heads that the peer is not known to hold, and by how many entries."""
    confirmed: Confirmed = field(default_factory=Confirmed)
    rejected: dict[Chain, Problem] = field(default_factory=dict)
    """This replica's chains that the peer could not store."""

    unannounced: list[Head] = field(default_factory=list)  # Not yet announced.
    pushes: list[bytes] = field(default_factory=list)  # This agent's entries, to go with them.
    announce_at: float = -inf  # The earliest for the next. See `announce.due`.
    announced_at: float = -inf
    urgent: bool = False  # One of those heads is the peer's, this agent's, or of the control space.
    asked_at: float = -inf  # When a request for entries, by either side, was last answered.

    offers: dict[Chain, dict[bytes, Offer]] = field(default_factory=dict)
    offer_count: int = 0
    request: Request | None = None
    fetch_at: float = inf
    failures: int = 0  # Requests in a row that it did not meet.
    comparison: Comparison = field(default_factory=Comparison)
    gap_scan: GapScan = field(default_factory=GapScan)
    unfinished: bool = False  # Something happened that calls for one more comparison.
    share_at: float = inf

    taken: int = 0
    sent: int = 0
    filled: int = 0
    refused: int = 0
    refused_recorded: int = 0
    problem: Problem | None = None

    @property
    def closed(self) -> bool:
        return self.ending is not None

    def awaits(self, offer: Offer) -> bool:
        return self.offers.get(offer.head.chain, {}).get(offer.head.hash) is offer

    def shares(self, space: str) -> bool:
        """Whether anything about this space, its name included, may cross this link."""
        return space != PRIVATE and (self.spaces is None or space in self.spaces)
