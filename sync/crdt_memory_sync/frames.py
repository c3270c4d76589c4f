"""Messages as bytes: a MessagePack array of the message's number, then its fields in order.

`decode` is pure, and raises nothing but `Refused`, whatever it is given.
"""

import re
from collections.abc import Callable
from typing import Any

import msgpack

from crdt_memory_integrity.limits import NAME_BYTES_MAX
from crdt_memory_integrity.refusal import Reason, Refused

from . import messages as m
from .addresses import is_address
from .log import Head, Problem

Reader = Callable[[Any], Any]
"""Returns a field's value, or raises `ValueError`."""


def _checked(kind: type, fits: Callable[[Any], object] = lambda value: True) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not kind or not fits(value):
            raise ValueError
        return value

    return read


def _sized(size: int) -> Reader:
    return _checked(bytes, lambda value: len(value) == size)


def _optional(reader: Reader) -> Reader:
    return lambda value: None if value is None else reader(value)


def _many(reader: Reader, most: int, least: int = 0) -> Reader:
    items = _checked(tuple, lambda value: least <= len(value) <= most)
    return lambda value: tuple(map(reader, items(value)))


def _record(kind: Callable[..., Any], *readers: Reader) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not tuple:
            raise ValueError
        return kind(*[reader(field) for reader, field in zip(readers, value, strict=True)])

    return read


_BYTES = _checked(bytes)
_HASH = _sized(32)
_SHORT = _sized(m.FINGERPRINT_BYTES)
_NUMBER = _checked(int, lambda value: 0 <= value < 2**62)
_NAME = _checked(str, lambda value: 0 < len(value.encode()) <= NAME_BYTES_MAX)
_REASON = _checked(str, re.compile(r"[a-z-]{1,32}").fullmatch)
_TEXT = _checked(str, lambda value: len(value) <= m.TEXT_CHARS_MAX and value.isprintable())
_ADDRESS = _checked(str, is_address)
_PREFIX = _checked(str, re.compile(r"[0-9a-f]{0,80}").fullmatch)
_HEAD = _record(Head, _NAME, _HASH, _NUMBER, _HASH)
_ENTRIES = _many(_BYTES, m.PAGE_ENTRIES_MAX)
_VERDICT = _record(
    m.Verdict, _optional(_many(_HEAD, m.LISTED_HEADS_MAX)), _optional(_many(_SHORT, 16, 16))
)
_REDEEM = _record(m.Redeem, _SHORT, _NAME)

# A message's number is its place here.
_FIELDS: dict[type, tuple[Reader, ...]] = {
    m.Hello: (_SHORT, _checked(bool), _SHORT, _NUMBER, _optional(_ADDRESS), _optional(_REDEEM)),
    m.Proof: (_NUMBER, _NUMBER, _ENTRIES),
    m.Bye: (_REASON, _TEXT),
    m.Have: (_many(_HEAD, m.HEADS_MAX), _ENTRIES),
    m.Compare: (_NUMBER, _many(_record(m.Range, _PREFIX, _SHORT), m.RANGES_MAX, 1), _SHORT),
    m.Compared: (_NUMBER, _many(_VERDICT, m.RANGES_MAX, 1), _SHORT),
    m.Want: (_NUMBER, _many(_record(m.Wish, _HASH, _many(_HASH, m.LANDMARKS_MAX)), m.WANTS_MAX)),
    m.Entries: (_NUMBER, _ENTRIES, _NUMBER, _optional(_HASH)),
    m.Unmet: (_many(_HEAD, m.WANTS_MAX), _record(Problem, _REASON, _TEXT)),
    m.WantBodies: (_NUMBER, _many(_HASH, m.BODIES_MAX)),
    m.Bodies: (_NUMBER, _many(_record(m.Body, _HASH, _BYTES), m.BODIES_MAX), _NUMBER),
    m.Peers: (_many(_record(m.Contact, _HASH, _ADDRESS), m.ADDRESSES_MAX),),
}
_NUMBERS = {kind: number for number, kind in enumerate(_FIELDS)}
_READERS = [(kind.__name__, _record(kind, *fields)) for kind, fields in _FIELDS.items()]


def encode(message: m.Message) -> bytes:
    frame: bytes = msgpack.packb((_NUMBERS[type(message)], *message))
    assert len(frame) <= m.FRAME_BYTES_MAX, "whoever builds a message must page it"
    return frame


def decode(frame: bytes) -> m.Message:
    check_size(len(frame))
    try:
        fields = msgpack.unpackb(
            frame, use_list=False, max_array_len=m.PAGE_ENTRIES_MAX, max_map_len=0, max_ext_len=0
        )
    except (ValueError, RecursionError, msgpack.UnpackException):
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
