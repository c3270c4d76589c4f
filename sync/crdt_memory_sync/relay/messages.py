"""What agents say inside sealed frames. Any message may be lost, repeated or overtaken.

Agents that are never online together cannot agree on a version. So a kind that is unknown here is
skipped, as are any fields after the known ones: that is how a later release can say more.
"""

from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum
from hashlib import sha256
from typing import NamedTuple

import msgpack

from crdt_memory_integrity.refusal import Reason, Refused

from .. import fields as f
from ..heads import fingerprint
from ..log import Head, Release
from ..messages import BODIES_MAX, PROOF_PAGES_MAX, Proof

# A message closes once it reaches this size. With a last entry of 512 KiB it is still under NATS's
# 1 MiB, even in the base64 in which the server hands it back.
MESSAGE_BYTES = 96 * 1024
FRAME_BYTES_MAX = 720 * 1024
REPORTED_HEADS_MAX = 8000

Listed = tuple[tuple[bytes, int, bytes], ...]
"""Heads of one space, each as (author, position, hash)."""


class Entries(NamedTuple):
    """Runs of the space's chains, parents first."""

    entries: tuple[bytes, ...]


class Report(NamedTuple):
    """What the sender holds of the space, having read a stream as far as `read_to`."""

    stream: bytes
    read_to: int
    time: int
    heads: Listed
    gaps: tuple[bytes, ...]
    releases: tuple[Release, ...] = ()  # In the control space, its own first. 0.1 sends none.


class Bodies(NamedTuple):
    """Answers a report's gaps."""

    bodies: tuple[tuple[bytes, bytes], ...]  # (op id, payload)


class JoinRequest(NamedTuple):
    """Redeems an invite. It is sealed for one admin."""

    stream: bytes
    read_to: int
    nonce: bytes
    secret: bytes
    name: str


class JoinRefused(NamedTuple):
    """Why the join request with this nonce was turned down."""

    nonce: bytes
    reason: str
    detail: str


class HeadList(NamedTuple):
    """Sorted heads, as their difference from an earlier list."""

    digest: bytes
    base: bytes | None  # That list's digest.
    changed: Listed  # All the heads of each author that differs.


class Occasion(IntEnum):
    CHANGE = 0
    SURVEY = 1  # It is one of a report on every space that the sender knows, control last.
    RECEIPT = 2  # It goes to an author's inbox alone.


class ShortReport(NamedTuple):
    """A `Report`, at level 2."""

    stream: bytes
    read_to: int
    time: int
    heads: HeadList
    gaps: tuple[bytes, ...]
    releases: tuple[Release, ...]
    occasion: int


class Backfill(NamedTuple):
    """The sender's backfill topic has, after this frame, all that any reader lacks of `heads`."""

    after: int
    heads: HeadList | None  # None while there is more to come.


class Welcome(NamedTuple):
    """Grants a join request, at level 2, and names the heads that the joiner is to wait for."""

    heads: tuple[Head, ...]


Content = (Entries | Report | Bodies | Proof | JoinRequest | JoinRefused) | (
    ShortReport | Backfill | Welcome
)


class RelayMessage(NamedTuple):
    sender: bytes
    space: str
    audience: bytes  # A fingerprint of the readers for whom it was sealed.
    content: Content


def audience(readers: Iterable[bytes]) -> bytes:
    return fingerprint(sorted(readers))


def fleet_tag(fleet: bytes) -> str:
    """Names a fleet's stream without giving its id away."""
    return sha256(b"crdt-memory/relay-stream\0" + fleet).hexdigest()[:24]


_HEADS = f.many(f.row(f.HASH, f.NUMBER, f.HASH), REPORTED_HEADS_MAX)
_HEAD_LIST = f.record(HeadList, f.SHORT, f.optional(f.SHORT), _HEADS)
_GAPS = f.many(f.HASH, BODIES_MAX)

# A kind's number is its place here.
_FIELDS: dict[type, tuple[f.Reader, ...]] = {
    Entries: (f.ENTRIES,),
    Report: (f.SHORT, f.NUMBER, f.TIME, _HEADS, _GAPS),
    Bodies: (f.many(f.row(f.HASH, f.BYTES), BODIES_MAX),),
    Proof: (f.below(PROOF_PAGES_MAX), f.below(PROOF_PAGES_MAX + 1), f.ENTRIES),
    JoinRequest: (f.SHORT, f.NUMBER, f.SHORT, f.CREDENTIAL, f.NAME),
    JoinRefused: (f.SHORT, f.REASON, f.TEXT),
    ShortReport: (f.SHORT, f.NUMBER, f.TIME, _HEAD_LIST, _GAPS, f.RELEASES, f.NUMBER),
    Backfill: (f.NUMBER, f.optional(_HEAD_LIST)),
    Welcome: (f.many(f.record(Head, f.NAME, f.HASH, f.NUMBER, f.HASH), REPORTED_HEADS_MAX),),
}
_KINDS = list(_FIELDS)
_KINDS_BY_LEVEL = {1: _KINDS.index(ShortReport), 2: len(_KINDS)}
_MESSAGE = f.row(f.HASH, f.NAME, f.SHORT, f.NUMBER, f.checked(tuple))


def encode(message: RelayMessage) -> bytes:
    content = message.content
    fields = content[:-1] if isinstance(content, Report) and not content.releases else content
    raw: bytes = msgpack.packb((*message[:3], _KINDS.index(type(content)), fields))
    return raw


def decode(raw: bytes, level: int = 1) -> RelayMessage | None:
    """None for a kind that is unknown here. Raises nothing but `Refused`, whatever it is given."""
    try:
        sender, space, readers, kind, content = _MESSAGE(
            f.unpack(raw, items_max=REPORTED_HEADS_MAX)
        )
        if kind >= _KINDS_BY_LEVEL[level]:
            return None
        known = _FIELDS[_KINDS[kind]]
        read = f.record(_KINDS[kind], *known)(content[: len(known)])
        if isinstance(read, Report):
            with suppress(ValueError, IndexError):  # A report is good without them.
                read = read._replace(releases=f.RELEASES(content[len(known)]))
        return RelayMessage(sender, space, readers, read)
    except ValueError:
        raise Refused(Reason.MALFORMED, "a message has a field of the wrong type or size") from None
