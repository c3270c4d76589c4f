"""Where on the stream a frame goes, so that an agent downloads only what is meant for it.

A topic is the end of a NATS subject. At level 1 there is one, which everybody reads. At level 2:

    control      the control space, read by every member
    space.X      another space, read by its readers
    inbox.X      secrets and messages for one agent
    backfill.X   what one agent sends again of one space, read only by those who lack some of it

X is a hash that includes the fleet's id, which the relay does not know.
"""

from hashlib import sha256
from typing import NamedTuple

from crdt_memory_integrity.authority import ControlState
from crdt_memory_integrity.names import CONTROL

LEVEL_1 = "frames"
COMMON = "*"  # That and `control`, in one request.
_EVERY_SPACE = "space.*"
STORED = (LEVEL_1, "control", _EVERY_SPACE, "inbox.*", "backfill.*")
_SPACES_MAX = 32  # Each costs a request in every pass. A reader of more asks for them all at once.


class Frame(NamedTuple):
    topic: str
    data: bytes
    wakes: bool = True  # False if its readers need not look at once.


def of_space(fleet: bytes, space: str) -> str:
    return "control" if space == CONTROL else _named("space", fleet, space.encode())


def inbox(fleet: bytes, key: bytes) -> str:
    return _named("inbox", fleet, key)


def backfill(fleet: bytes, sender: bytes, space: str) -> str:
    return _named("backfill", fleet, sender + space.encode())


def read_by(fleet: bytes, key: bytes, control: ControlState) -> tuple[str, ...]:
    """All that an agent follows at level 2."""
    grants = control.members.get(key, ())
    spaces = sorted({space for grant in grants for space in grant.spaces} - {CONTROL})
    if control.is_admin(key) or len(spaces) > _SPACES_MAX:
        return inbox(fleet, key), COMMON, _EVERY_SPACE
    return inbox(fleet, key), COMMON, *(of_space(fleet, space) for space in spaces)


def is_among(topic: str, followed: tuple[str, ...]) -> bool:
    kind, dot, _ = topic.rpartition(".")
    return topic in followed or f"{kind}{dot}*" in followed


def bell(topic: str) -> str:
    """The subject, which is not stored, on which a topic's readers are woken."""
    return f"bell.{topic}" if "." in topic else "bell"


def _named(kind: str, fleet: bytes, name: bytes) -> str:
    named = b"crdt-memory/relay-" + kind.encode() + b"\0" + fleet + name
    return f"{kind}.{sha256(named).hexdigest()[:16]}"
