"""The form in which an index is saved: arrays of numbers, which are searched without being parsed.

A new process so pays for the passages that its query touches, and not for the rest of the scope.
"""

import sys
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import compress
from typing import Any, NamedTuple
from zlib import crc32

import msgpack

# Raise the number with any change to what is saved, or to the rules of what an index holds.
_LAYOUT = f"2 {sys.byteorder}".encode()
_CHECKSUM_BYTES = 4

Saved = dict[str, Any]
"""What msgpack can hold, and arrays."""


def encode(saved: Saved) -> bytes:
    body: bytes = msgpack.packb(saved, default=_array_as_extension)
    return body + _checksum(body)


def decode(blob: bytes) -> Saved | None:
    """None if it is damaged, or has another layout."""
    body = memoryview(blob)[:-_CHECKSUM_BYTES]
    if _checksum(body) != blob[-_CHECKSUM_BYTES:]:
        return None
    saved: Saved = msgpack.unpackb(body, ext_hook=lambda code, data: array(chr(code), data))
    return saved


def compact(numbers: Iterable[int]) -> Sequence[int]:
    """An array of the narrowest type that holds these, none of which is negative."""
    listed = list(numbers)
    bits = max(listed, default=0).bit_length()
    return array(next(code for code in "BHIQ" if bits <= 8 * array(code).itemsize), listed)


class Groups(NamedTuple):
    """Lists of rows, each under a number. The keys rise, and repeat once for each of their rows."""

    keys: Sequence[int] = ()
    rows: Sequence[int] = ()

    def get(self, key: int) -> Sequence[int]:
        start = bisect_left(self.keys, key)
        return self.rows[start : bisect_right(self.keys, key, start)]

    def changed(self, dropped: Set[int], added: Mapping[int, Iterable[int]]) -> "Groups":
        """Without the `dropped` rows, and with the `added` ones at the end of their groups."""
        kept = [row not in dropped for row in self.rows]
        keys, rows = list(compress(self.keys, kept)), list(compress(self.rows, kept))
        for key, more in added.items():
            rows += more
            keys += [key] * (len(rows) - len(keys))
        order = sorted(range(len(keys)), key=keys.__getitem__)
        return Groups(compact(map(keys.__getitem__, order)), compact(map(rows.__getitem__, order)))


def _array_as_extension(numbers: "array[Any]") -> msgpack.ExtType:
    return msgpack.ExtType(ord(numbers.typecode), numbers.tobytes())


def _checksum(body: bytes | memoryview) -> bytes:
    return crc32(body, crc32(_LAYOUT)).to_bytes(_CHECKSUM_BYTES)
