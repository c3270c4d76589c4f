"""What two agents say to each other. Any message may be lost, repeated or overtaken."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from .log import Head, Problem, Release

T = TypeVar("T")

FRAME_BYTES_MAX = 1024 * 1024 - 1
# A page closes once it reaches this size, so even a last entry of 512 KiB fits in the frame.
PAGE_BYTES = 400 * 1024
PAGE_ENTRIES_MAX = 1024
PUSH_BYTES_MAX = 64 * 1024
PUSH_ENTRIES_MAX = 64
HEADS_MAX = 512
WANTS_MAX = 256
LOCATOR_HASHES_MAX = 64
RANGES_MAX = 64
LISTED_HEADS_MAX = 32
BODIES_MAX = 1024
ADDRESSES_MAX = 64
RELEASES_MAX = 256
PROOF_PAGES_MAX = 64
TEXT_CHARS_MAX = 1024
FINGERPRINT_BYTES = 16
DIGITS = "0123456789abcdef"


def pages(items: Iterable[T], size_of: Callable[[T], int], limit: int) -> Iterator[tuple[T, ...]]:
    """Each page ends with the item that takes it to `limit` bytes."""
    page: list[T] = []
    size = 0
    for item in items:
        page.append(item)
        size += size_of(item)
        if size >= limit or len(page) == PAGE_ENTRIES_MAX:
            yield tuple(page)
            page, size = [], 0
    if page:
        yield tuple(page)


class Redeem(NamedTuple):
    secret: bytes
    name: str


class Hello(NamedTuple):
    """Opens a link. The caller repeats it until it is answered."""

    fleet_tag: bytes
    knows_you: bool
    instance: bytes  # Tells a restart or a clone of one key from a second link to one process.
    serial: int  # The sender's number for this link.
    address: str | None
    invite: Redeem | None


class Proof(NamedTuple):
    """One page of the grant chain that makes the sender a member."""

    page: int
    pages: int
    entries: tuple[bytes, ...]


class Bye(NamedTuple):
    """Why the sender is closing the link."""

    reason: str
    detail: str


class Have(NamedTuple):
    """Announces heads, which also acknowledges them. An author includes its new entries."""

    heads: tuple[Head, ...]
    entries: tuple[bytes, ...] = ()


class Range(NamedTuple):
    """The fingerprint of the heads whose sort keys start with these hexadecimal digits."""

    prefix: str
    fingerprint: bytes


class Compare(NamedTuple):
    request: int
    ranges: tuple[Range, ...]
    gaps: bytes  # A fingerprint of the ops whose bodies the sender lacks.


class RangeReply(NamedTuple):
    """The answer about one range. It is equal if both fields are None."""

    heads: tuple[Head, ...] | None = None  # All of them, if they are few.
    parts: tuple[bytes, ...] | None = None  # Or else the fingerprints of its sixteen parts.


class Compared(NamedTuple):
    """Replies about as many of the first ranges as fit."""

    request: int
    replies: tuple[RangeReply, ...]
    gaps: bytes


class WantedEntry(NamedTuple):
    """Asks for an entry, and its ancestors back to any that `have` implies."""

    target: bytes
    have: tuple[bytes, ...]


class Want(NamedTuple):
    request: int
    wanted: tuple[WantedEntry, ...]


class Entries(NamedTuple):
    """Answers the first `done` wanted entries in full, and the next as far as `resume`."""

    request: int
    entries: tuple[bytes, ...]
    done: int
    resume: bytes | None


class Unmet(NamedTuple):
    """Heads that were offered and asked for, and could not be stored."""

    heads: tuple[Head, ...]
    problem: Problem


class WantBodies(NamedTuple):
    request: int
    ids: tuple[bytes, ...]


class Body(NamedTuple):
    id: bytes
    payload: bytes


class Bodies(NamedTuple):
    """The bodies that the sender has, of the first `done` ids."""

    request: int
    bodies: tuple[Body, ...]
    done: int


class Contact(NamedTuple):
    key: bytes
    address: str


class Peers(NamedTuple):
    """Where some other members listen."""

    contacts: tuple[Contact, ...]


class Releases(NamedTuple):
    """The sender's clock, and what it and other members run. 0.1 is never sent this."""

    time: int
    releases: tuple[Release, ...]


class Probe(NamedTuple):
    """Asks for an `Echo`, once the receiver holds all that those beyond it hold of a space."""

    id: bytes
    space: str
    heads: tuple[Head, ...]  # Those of the space that the receiver is not known to hold.


class Echo(NamedTuple):
    id: bytes
    reach: int | None  # See `probes.Reach`. None while the sender is still at work.
    heads: tuple[Head, ...]


Message = (
    Hello
    | Proof
    | Bye
    | Have
    | Compare
    | Compared
    | Want
    | Entries
    | Unmet
    | WantBodies
    | Bodies
    | Peers
    | Releases
    | Probe
    | Echo
)
