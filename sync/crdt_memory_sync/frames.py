"""Messages as bytes: a MessagePack array of the message's number, then its fields in order.

`decode` is pure, and raises nothing but `Refused`, whatever it is given.
"""

import re

import msgpack

from crdt_memory_integrity.refusal import Reason, Refused

from . import messages as m
from .addresses import is_address
from .fields import (
    BYTES,
    CREDENTIAL,
    ENTRIES,
    HASH,
    NAME,
    NUMBER,
    REASON,
    RELEASES,
    SHORT,
    TEXT,
    TIME,
    Reader,
    below,
    checked,
    many,
    optional,
    record,
    unpack,
)
from .log import Head, Problem

_ADDRESS = checked(str, is_address)
_PREFIX = checked(str, re.compile(r"[0-9a-f]{0,80}").fullmatch)
_HEAD = record(Head, NAME, HASH, NUMBER, HASH)
_RANGE_REPLY = record(
    m.RangeReply, optional(many(_HEAD, m.LISTED_HEADS_MAX)), optional(many(SHORT, 16, 16))
)
_REDEEM = record(m.Redeem, CREDENTIAL, NAME)

# A message's number is its place here.
_FIELDS: dict[type, tuple[Reader, ...]] = {
    m.Hello: (SHORT, checked(bool), SHORT, NUMBER, optional(_ADDRESS), optional(_REDEEM)),
    m.Proof: (NUMBER, NUMBER, ENTRIES),
    m.Bye: (REASON, TEXT),
    m.Have: (many(_HEAD, m.HEADS_MAX), ENTRIES),
    m.Compare: (NUMBER, many(record(m.Range, _PREFIX, SHORT), m.RANGES_MAX, 1), SHORT),
    m.Compared: (NUMBER, many(_RANGE_REPLY, m.RANGES_MAX, 1), SHORT),
    m.Want: (
        NUMBER,
        many(record(m.WantedEntry, HASH, many(HASH, m.LOCATOR_HASHES_MAX)), m.WANTS_MAX),
    ),
    m.Entries: (NUMBER, ENTRIES, NUMBER, optional(HASH)),
    m.Unmet: (many(_HEAD, m.WANTS_MAX), record(Problem, REASON, TEXT)),
    m.WantBodies: (NUMBER, many(HASH, m.BODIES_MAX)),
    m.Bodies: (NUMBER, many(record(m.Body, HASH, BYTES), m.BODIES_MAX), NUMBER),
    m.Peers: (many(record(m.Contact, HASH, _ADDRESS), m.ADDRESSES_MAX),),
    m.Releases: (TIME, RELEASES),
    m.Probe: (SHORT, NAME, many(_HEAD, m.HEADS_MAX)),
    m.Echo: (SHORT, optional(below(3)), many(_HEAD, m.HEADS_MAX)),
}
_NUMBERS = {kind: number for number, kind in enumerate(_FIELDS)}
_READERS = [(kind.__name__, record(kind, *fields)) for kind, fields in _FIELDS.items()]


def encode(message: m.Message) -> bytes:
    frame: bytes = msgpack.packb((_NUMBERS[type(message)], *message))
    assert len(frame) <= m.FRAME_BYTES_MAX, "whoever builds a message must page it"
    return frame


def decode(frame: bytes) -> m.Message:
    check_size(len(frame))
    try:
        fields = unpack(frame, items_max=m.PAGE_ENTRIES_MAX)
    except ValueError:
        raise Refused(Reason.MALFORMED, "a frame is cut short, or is not a message") from None
    if type(fields) is not tuple or not fields or type(fields[0]) is not int or fields[0] < 0:
        raise Refused(Reason.MALFORMED, "a frame does not start with a message's number")
    if fields[0] >= len(_READERS):
        detail = f"there is no message number {fields[0]} in this version; upgrade crdt-memory"
        raise Refused(Reason.NEWER_FORMAT, detail)
    name, read = _READERS[fields[0]]
    try:
        message: m.Message = read(fields[1:])
    except ValueError:
        raise Refused(Reason.MALFORMED, f"a field of {name} has the wrong type or size") from None
    return message


def is_have(frame: bytes) -> bool:
    """A glance, which checks nothing."""
    return frame[1:2] == bytes([_NUMBERS[m.Have]])


def check_size(frame_bytes: int) -> None:
    if frame_bytes > m.FRAME_BYTES_MAX:
        detail = f"a frame of {frame_bytes:,} bytes is not under the limit of 1 MiB"
        raise Refused(Reason.TOO_LARGE, detail)


def sendable(problem: Problem) -> Problem:
    """The problem as one line that is safe in a frame, a log and a terminal."""
    detail = "".join(c if c.isprintable() else " " for c in problem.detail[: m.TEXT_CHARS_MAX])
    return Problem(problem.reason, detail)
