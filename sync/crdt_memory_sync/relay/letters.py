"""What agents say inside sealed frames. Any letter may be lost, repeated or overtaken."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any, NamedTuple

import msgpack

from crdt_memory_integrity import shapes
from crdt_memory_integrity.refusal import Reason, Refused
from crdt_memory_integrity.shapes import Check

from ..heads import fingerprint
from ..messages import BODIES_MAX, PAGE_ENTRIES_MAX, PROOF_PAGES_MAX, Proof

# A letter closes once it reaches this size. With a last entry of 512 KiB it is still under NATS's
# 1 MiB, even in the base64 in which the server hands it back.
LETTER_BYTES = 96 * 1024
FRAME_BYTES_MAX = 720 * 1024
REPORTED_HEADS_MAX = 8000
TAG_BYTES = 16


class Entries(NamedTuple):
    """Runs of the space's chains, parents first."""

    entries: tuple[bytes, ...]


class Report(NamedTuple):
    """What the sender holds of the space, having read a stream as far as `read_to`."""

    stream: bytes
    read_to: int
    time: int
    heads: tuple[tuple[bytes, int, bytes], ...]  # (author, position, hash)
    gaps: tuple[bytes, ...]


class Bodies(NamedTuple):
    """Answers a report's gaps."""

    bodies: tuple[tuple[bytes, bytes], ...]  # (op id, payload)


class Knock(NamedTuple):
    """Redeems an invite. It is sealed for the issuer alone."""

    stream: bytes
    read_to: int
    nonce: bytes
    secret: bytes
    name: str


class Rebuff(NamedTuple):
    """Why the knock with this nonce was turned down."""

    nonce: bytes
    reason: str
    detail: str


Content = Entries | Report | Bodies | Proof | Knock | Rebuff


class Letter(NamedTuple):
    sender: bytes
    space: str
    audience: bytes  # A fingerprint of the readers for whom it was sealed.
    content: Content


def audience(readers: Iterable[bytes]) -> bytes:
    return fingerprint(sorted(readers))


def fleet_tag(fleet: bytes) -> str:
    """Names a fleet's stream without giving its id away."""
    return sha256(b"crdt-memory/relay-stream\0" + fleet).hexdigest()[:24]


def _bytes(value: Any) -> bool:
    return type(value) is bytes


def _tag(value: Any) -> bool:
    return type(value) is bytes and len(value) == TAG_BYTES


def _below(limit: int) -> Check:
    return lambda value: type(value) is int and 0 <= value < limit


def _many(check: Check, most: int) -> Check:
    return lambda value: type(value) is tuple and len(value) <= most and all(map(check, value))


def _row(*checks: Check) -> Check:
    return lambda value: (
        type(value) is tuple
        and len(value) == len(checks)
        and all(check(field) for check, field in zip(checks, value, strict=True))
    )


_NUMBER = _below(2**62)
_ENTRIES = _many(_bytes, PAGE_ENTRIES_MAX)
_HEADS = _many(_row(shapes.digest, _NUMBER, shapes.digest), REPORTED_HEADS_MAX)

# A kind's number is its place here.
_FIELDS: dict[Any, Check] = {
    Entries: _row(_ENTRIES),
    Report: _row(_tag, _NUMBER, shapes.instant, _HEADS, _many(shapes.digest, BODIES_MAX)),
    Bodies: _row(_many(_row(shapes.digest, _bytes), BODIES_MAX)),
    Proof: _row(_below(PROOF_PAGES_MAX), _below(PROOF_PAGES_MAX + 1), _ENTRIES),
    Knock: _row(_tag, _NUMBER, _tag, _tag, shapes.name),
    Rebuff: _row(_tag, shapes.name, shapes.name),
}
_KINDS = list(_FIELDS)
_LETTER = _row(shapes.digest, shapes.name, _tag, _below(len(_KINDS)), lambda fields: True)


def encode(letter: Letter) -> bytes:
    raw: bytes = msgpack.packb((*letter[:3], _KINDS.index(type(letter.content)), letter.content))
    return raw


def decode(raw: bytes) -> Letter:
    """Raises nothing but `Refused`, whatever it is given."""
    try:
        fields = msgpack.unpackb(raw, use_list=False, max_map_len=0, max_ext_len=0)
    except (ValueError, RecursionError, msgpack.UnpackException):
        fields = None
    if not _LETTER(fields) or not _FIELDS[_KINDS[fields[3]]](fields[4]):
        raise Refused(Reason.MALFORMED, "a letter has a field of the wrong type or size")
    sender, space, readers, kind, content = fields
    return Letter(sender, space, readers, _KINDS[kind](*content))
