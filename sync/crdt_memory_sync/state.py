"""What the parts of the protocol share: settings, actions, and one agent's state."""

import logging
from dataclasses import dataclass
from math import inf
from random import Random

from crdt_memory_integrity.authority import ControlState
from crdt_memory_integrity.names import CONTROL, PRIVATE

from .frames import sendable
from .heads import Heads, fingerprint
from .link import PeerLink
from .log import Log, Problem, Spaces
from .messages import FINGERPRINT_BYTES, Bye, Message

logger = logging.getLogger("crdt_memory.sync")
logger.addHandler(logging.NullHandler())  # What is shown is up to the program.

INSTANCE_MARK = b"crdt\0\2"
"""Starts the `Hello.instance` of every release after 0.1."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """Times are seconds. No setting changes what replicas come to hold, only how soon."""

    dials: int = 4  # Peers to call, besides the seeds. With none, only seeds are called.
    dials_per_space: int = 2
    dials_max: int = 16
    callers_max: int = 128
    strangers_max: int = 64
    links_per_key_max: int = 16
    reply_seconds: float = 2
    compare_seconds: float = 5
    handshake_seconds: float = 10
    silence_seconds: float = 30
    rotate_seconds: float = 30
    backoff_seconds_max: float = 30
    record_seconds: float = 0.25


@dataclass(frozen=True, slots=True)
class Dial:
    """Connect, then call `connected` or `disconnected` with this link's number."""

    link_id: int
    address: str


@dataclass(frozen=True, slots=True)
class Send:
    link_id: int
    message: Message


@dataclass(frozen=True, slots=True)
class Close:
    """Hang up. The protocol has already forgotten the link."""

    link_id: int


Action = Dial | Send | Close


class State:
    def __init__(self, log: Log, random: Random, settings: Settings, address: str | None) -> None:
        self.log = log
        self.key = log.key
        self.random = random
        self.settings = settings
        self.address = address
        self.instance = INSTANCE_MARK + random.randbytes(FINGERPRINT_BYTES)[len(INSTANCE_MARK) :]
        self.now = -inf
        self.control = ControlState()
        self.level = 1
        self.heads = Heads()
        self.links: dict[int, PeerLink] = {}
        self.ended: list[PeerLink] = []  # Closed during this step.
        self.actions: list[Action] = []
        self.status_changed = False  # Some peer's status has changed since it was recorded.
        self.throttled_until: dict[bytes, float] = {}  # By member, so redialling does not help.
        self._serial = 0
        self._gaps: dict[Spaces, bytes] = {}

    def serial(self) -> int:
        self._serial += 1
        return self._serial

    def jitter(self, seconds: float) -> float:
        """A moment about this far off, so that agents do not act in step."""
        return self.now + seconds * self.random.uniform(0.75, 1.25)

    def open_links(self) -> list[PeerLink]:
        return [link for link in self.links.values() if link.open]

    def add_link(self, *, dialled: str | None = None, key: bytes = b"") -> PeerLink:
        link = PeerLink(self.serial(), since=self.now, heard=self.now, dialled=dialled, key=key)
        self.links[link.number] = link
        return link

    def send(self, link: PeerLink, message: Message) -> None:
        if not link.closed:
            self.actions.append(Send(link.number, message))

    def close(self, link: PeerLink, reason: str, detail: str) -> None:
        """Hang up, telling the peer why."""
        problem = sendable(Problem(reason, detail))
        if link.connected:
            self.send(link, Bye(*problem))
        self.drop(link, problem)

    def drop(self, link: PeerLink, problem: Problem) -> None:
        if link.closed:
            return
        link.ending = problem
        if problem.reason not in ROUTINE or not link.open:
            link.problem = problem
        del self.links[link.number]
        self.ended.append(link)
        self.actions.append(Close(link.number))
        # Anyone can be a stranger, so strangers cannot raise warnings.
        level = logging.WARNING if link.open or link.dialled else logging.INFO
        level = logging.DEBUG if problem.reason in ROUTINE + TRANSIENT else level
        logger.log(level, "closed the link with %s: %s", self.describe(link), problem)

    def note(self, link: PeerLink, problem: Problem) -> None:
        """Remember a fault that does not end the link."""
        if problem != link.problem:
            logger.warning("syncing with %s: %s", self.describe(link), problem)
        link.problem = problem
        self.status_changed = True

    def describe(self, link: PeerLink) -> str:
        name = self.control.names.get(link.key)
        return repr(name) if name else link.dialled or link.host or link.key.hex()[:8]

    def is_member(self, key: bytes) -> bool:
        return key in self.control.members

    def readable(self, key: bytes) -> Spaces:
        grants = self.control.members.get(key, ())
        if any(grant.role == "admin" for grant in grants):
            return None
        return frozenset({CONTROL}).union(*(grant.spaces for grant in grants)) - {PRIVATE}

    def shared_with(self, key: bytes) -> Spaces:
        mine, theirs = self.readable(self.key), self.readable(key)
        if mine is None or theirs is None:
            return theirs if mine is None else mine
        return mine & theirs

    def gaps_fingerprint(self, spaces: Spaces) -> bytes:
        if spaces not in self._gaps:
            self._gaps[spaces] = fingerprint(self.log.gaps(spaces))
        return self._gaps[spaces]

    def forget_gaps(self) -> None:
        self._gaps.clear()


ROUTINE = ("done", "duplicate", "self", "busy")
"""Reasons to close a link that are nobody's fault."""

TRANSIENT = ("unreachable", "hung-up", "timeout")
"""Reasons that redialling may cure."""
