"""How the model asks for ops. The store answers, and so does a batch for its unstored writes.

A source judges nothing: it gives ops of any status and any user.
"""

import struct
from collections.abc import Iterable
from typing import NamedTuple, Protocol
from zlib import crc32

from .op import Op, name_hash
from .policy import Rules
from .values import lenient_key, spelling

Place = tuple[int, str]
"""The tag of an op's subject, key or board, and its predicate's spelling or ""."""


class SlotKey(NamedTuple):
    """Where one scope's ops of a slot are filed, under one name of the subject."""

    space: str
    scope: bytes
    topic: int
    predicate: str


class OpSource(Protocol):
    """`voice` and `value` are tags, and narrow the answer unless they are None.

    The *timeline* of a slot is its ops for which `timeline_start` gives a date.
    """

    def by_id(self, op_id: bytes) -> Op | None: ...

    def marks_on(self, op: Op) -> list[Op]:
        """The retractions, archives, restores and tombstones that name it."""

    def replacers_of(self, op: Op) -> list[Op]:
        """The ops that name it as replaced."""

    def tips(self, key: SlotKey, voice: int | None, value: int | None) -> list[Op]:
        """The ops that are not buried. Of the timeline, one is enough."""

    def history(
        self, key: SlotKey, voice: int | None, value: int | None, *, timeline: bool = True
    ) -> list[Op]:
        """Every op, or every op outside the timeline."""

    def timeline_voices(self, key: SlotKey) -> list[int]: ...

    def timeline(self, key: SlotKey, voice: int, until: int, count: int) -> list[Op]:
        """The last `count` ops of one voice's timeline that start by `until`, latest first."""


def tag(digest: bytes) -> int:
    """A short index key. Tags can collide, so a reader compares the real names after loading."""
    return int.from_bytes(digest[:8], signed=True)


def topics_of(subject_hashes: Iterable[bytes]) -> list[int]:
    """The `tag` of each."""
    return [topic for (topic,) in struct.iter_unpack(">q24x", b"".join(subject_hashes))]


def value_tag(value: object) -> int:
    """Equal for values that could be equal. Only text is told apart: the fold reads no float."""
    key = lenient_key(value) if type(value) is str else b""
    return crc32(key) if key[:1] == b'"' else 0


def timeline_start(op: Op) -> int | None:
    """The date of a claim that a later date is sure to succeed, unless its slot holds many."""
    return None if op.denial or op.relation or not succeeds_others(op) else op.valid_from


def succeeds_others(op: Op) -> bool:
    """Whether its date can end other voices' claims. Most changes have a narrower reach."""
    return not op.action or (op.action == "replace" and op.revision)


def lease_topic(fleet: bytes, name: str) -> int:
    """Apart from a board or a keyed note of the same name."""
    return tag(name_hash(fleet, name)[8:])


def place_of(rules: Rules, op: Op) -> Place | None:
    if op.subject:
        return tag(rules.subject_hash(op.subject)), spelling(op.predicate)
    if op.kind == "lease":
        return lease_topic(rules.fleet, op.name), ""
    if op.kind == "note" and op.key:
        return tag(name_hash(rules.fleet, op.key)), ""
    return (tag(op.board), "") if op.board else None
