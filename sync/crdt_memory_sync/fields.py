"""Reading the fields of messages and messages. A reader returns a value, or raises `ValueError`."""

import re
from collections.abc import Callable
from typing import Any

import msgpack

from crdt_memory_integrity import shapes
from crdt_memory_integrity.limits import NAME_BYTES_MAX

from .invite import PROOF_BYTES, SECRET_BYTES
from .messages import FINGERPRINT_BYTES, PAGE_ENTRIES_MAX, RELEASES_MAX, TEXT_CHARS_MAX

Reader = Callable[[Any], Any]


def unpack(raw: bytes, *, items_max: int) -> Any:
    """MessagePack without maps or extensions, and with tuples for arrays."""
    try:
        return msgpack.unpackb(
            raw, use_list=False, max_array_len=items_max, max_map_len=0, max_ext_len=0
        )
    except (RecursionError, msgpack.UnpackException):
        raise ValueError from None


def checked(kind: type, fits: Callable[[Any], object] = lambda value: True) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not kind or not fits(value):
            raise ValueError
        return value

    return read


def below(limit: int) -> Reader:
    return checked(int, lambda value: 0 <= value < limit)


def optional(reader: Reader) -> Reader:
    return lambda value: None if value is None else reader(value)


def many(reader: Reader, most: int, least: int = 0) -> Reader:
    items = checked(tuple, lambda value: least <= len(value) <= most)
    return lambda value: tuple(map(reader, items(value)))


def record(kind: Callable[..., Any], *readers: Reader) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not tuple:
            raise ValueError
        return kind(*[reader(field) for reader, field in zip(readers, value, strict=True)])

    return read


def row(*readers: Reader) -> Reader:
    return record(lambda *values: values, *readers)


BYTES = checked(bytes)
HASH = checked(bytes, shapes.digest)
SHORT = checked(bytes, lambda value: len(value) == FINGERPRINT_BYTES)
CREDENTIAL = checked(bytes, lambda value: len(value) in (SECRET_BYTES, PROOF_BYTES))
NUMBER = below(2**62)
NAME = checked(str, lambda value: 0 < len(value.encode()) <= NAME_BYTES_MAX)
REASON = checked(str, re.compile(r"[a-z-]{1,32}").fullmatch)
TEXT = checked(str, lambda value: len(value) <= TEXT_CHARS_MAX and value.isprintable())
ENTRIES = many(BYTES, PAGE_ENTRIES_MAX)
TIME = checked(int, shapes.instant)
_VERSION = checked(str, re.compile(r"[0-9][0-9a-z.]{0,15}").fullmatch)
RELEASES = many(row(HASH, below(256), _VERSION, checked(bytes, shapes.signature)), RELEASES_MAX)
