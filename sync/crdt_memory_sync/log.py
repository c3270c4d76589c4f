"""All that the protocol needs from a replica's storage."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from crdt_memory_integrity.authority import ControlState

Chain = tuple[str, bytes]
"""One author's log in one space."""

Spaces = frozenset[str] | None
"""Some spaces, or None for all but `private`."""


class Head(NamedTuple):
    """An entry that no other follows. A chain has several only if it has forked."""

    space: str
    author: bytes
    position: int
    hash: bytes

    @property
    def chain(self) -> Chain:
        return self.space, self.author


class Problem(NamedTuple):
    """Why something was refused: a stable name, and the cause in words."""

    reason: str
    detail: str

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


HUNG_UP = Problem("hung-up", "the connection was closed")

Release = tuple[bytes, int, str, bytes]
"""A member's key, the highest level that it can work at, its version, and its signature."""


def outdated(name: str | None, level: int) -> Problem:
    """Both sides' users read this, and 0.1 adds nothing to it."""
    who = repr(name) if name else "the newcomer"
    return Problem(
        "newer-format",
        f"{who} runs crdt-memory 0.1, and the fleet has been upgraded to level {level}; "
        "upgrade crdt-memory there, and it will sync again with nothing lost",
    )


class Changes(NamedTuple):
    """What became of a log since it was last polled."""

    control: ControlState  # The same object until the control space changes.
    heads: dict[Chain, tuple[Head, ...]]  # All the heads of each chain that grew.
    own: dict[str, tuple[bytes, ...]]  # By space: this agent's new entries, if they are few.
    complete: bool  # `heads` names every chain: this is the first poll, or follows a rebuild.
    level: int  # The fleet's.


class Page(NamedTuple):
    """Consecutive entries of one chain, parents first."""

    entries: list[bytes]
    resume: bytes | None  # The hash of the last of them, if more follow.


class Confirmed:
    """By space: this agent's latest entries that one peer is known to hold."""

    def __init__(self) -> None:
        self.hashes: dict[str, tuple[bytes, ...]] = {}
        self.unstored: set[str] = set()  # The spaces that changed. `Log.record` empties it.

    def put(self, space: str, hashes: tuple[bytes, ...]) -> None:
        self.hashes[space] = hashes
        self.unstored.add(space)


class PeerStatus(NamedTuple):
    """How one peer compared with this replica when it was last heard."""

    key: bytes | None  # None if nobody has answered at the address yet.
    address: str | None
    connected: bool | None = None  # None for a single sync, which says nothing of other links.
    silence: float | None = None  # Seconds since it was heard, or None if this attempt failed.
    ahead: int | None = None  # Entries that it has and this replica lacks. None if not compared.
    behind: int | None = None
    holds: Confirmed | None = None
    problem: Problem | None = None
    refused: int = 0  # Entries from it that failed a check, since the last record.
    outdated: bool = False  # It runs 0.1.
    clock_skew: float | None = None  # Seconds by which its clock is ahead, if measured.


class Log(Protocol):
    """A replica. Calls may block, and give lists in an order that depends only on its history."""

    @property
    def key(self) -> bytes: ...

    @property
    def fleet(self) -> bytes: ...

    @property
    def release(self) -> Release:
        """This agent's own."""

    def now(self) -> int:
        """Microseconds since 1970, only for comparing clocks."""

    def releases(self, after: int | None, count: int) -> tuple[list[Release], int]:
        """Other members', learnt after a cursor (None is the present), and the next cursor."""

    def learn_releases(self, stated: Sequence[Release]) -> None:
        """Keep those that are genuine and new."""

    def poll(self) -> Changes | None:
        """What any thread or process has changed since the last call. Cheap if nothing."""

    def held(self, hashes: Sequence[bytes]) -> set[bytes]:
        """Those of the entries that are in the log."""

    def bridged_over(self, heads: Sequence[Head]) -> set[bytes]:
        """As `dropped`, where parents are not known: those named that a held entry follows.

        A link with a false parent drops nothing, and only the entry itself can show that.
        """

    def dropped(self, parents: Mapping[Head, bytes | None]) -> set[bytes]:
        """The hashes of those that a checkpoint drops, given their parents: as good as held."""

    def locator(self, chain: Chain) -> list[bytes]:
        """A chain's heads and ever sparser ancestors, to find where two copies diverge."""

    def space_of(self, entry_hash: bytes) -> str | None:
        """An entry's space, or None if it is not held."""

    def page(self, target: bytes, have: Sequence[bytes], count: int, size: int) -> Page:
        """The first entries on the way to `target` that a holder of `have` lacks.

        It ends after `count` entries, or with the one that takes it to `size` bytes.
        """

    def ingest(self, entries: Sequence[bytes]) -> tuple[int, list[Problem]]:
        """Verify and store entries. Returns how many were new, and why any were refused."""

    def gaps(self, spaces: Spaces) -> list[bytes]:
        """Ids of the ops whose bodies should be here and are not, sorted.

        An entry that a void checkpoint dropped has such an id too, and is its own payload.
        """

    def body(self, op_id: bytes) -> tuple[str, bytes] | None:
        """An op's space and payload, if both are held."""

    def fill(self, bodies: Sequence[tuple[bytes, bytes]]) -> int:
        """Close gaps with (op id, payload) pairs. Returns how many were right."""

    def proof(self) -> list[bytes]:
        """The control entries that show this agent to be a member, parents first."""

    def accept_proof(self, key: bytes, entries: Sequence[bytes]) -> None:
        """Store these entries if they make the key a member, and none of them otherwise."""

    def redeem(self, secret: bytes, key: bytes, name: str) -> Problem | None:
        """Grant a key what an invite offers, or say why not."""

    def record(self, statuses: Sequence[PeerStatus]) -> None:
        """Keep these where other processes can read them."""
