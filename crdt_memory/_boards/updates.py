"""Encoding Yjs updates (version 1) from checked edits. No other bytes ever reach Yrs.

Every insert is one item, the only one of its client, with a left origin and no right origin. Yjs
then orders the inserts at one place by client id alone, which makes it a replicated growable array.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

ROOT = "text"

_DELETED, _STRING, _HAS_ORIGIN = 1, 4, 0x80

Range = tuple[int, int]
"""From one offset up to another."""


class Item(NamedTuple):
    """Clocks count UTF-16 units, as Yjs does."""

    client: int
    origin: tuple[int, int] | None  # A client and a clock.
    content: str | int  # Characters, or the length of some that are hidden.


def encode_update(items: Sequence[Item], deleted: Mapping[int, Sequence[Range]]) -> bytes:
    """`deleted` holds each client's ranges of clocks, in order and apart."""
    out = bytearray()
    _numbers(out, len(items))
    for client, origin, content in sorted(items, key=lambda item: -item.client):
        _numbers(out, 1, client, 0)
        info = _DELETED if isinstance(content, int) else _STRING
        if origin is None:
            out += bytes((info, 1))  # The 1 says that the parent is a root, given by name.
            _string(out, ROOT)
        else:
            out.append(info | _HAS_ORIGIN)
            _numbers(out, *origin)
        if isinstance(content, int):
            _numbers(out, content)
        else:
            _string(out, content)
    _numbers(out, len(deleted))
    for client, ranges in deleted.items():
        _numbers(out, client, len(ranges))
        for start, end in ranges:
            _numbers(out, start, end - start)
    return bytes(out)


def _numbers(out: bytearray, *numbers: int) -> None:
    for number in numbers:
        while number > 0x7F:
            out.append(0x80 | number & 0x7F)
            number >>= 7
        out.append(number)


def _string(out: bytearray, text: str) -> None:
    encoded = text.encode()
    _numbers(out, len(encoded))
    out += encoded
