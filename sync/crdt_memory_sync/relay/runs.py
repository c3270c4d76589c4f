"""Where received entries lie in their chains, from their headers alone."""

from collections.abc import Iterator
from typing import NamedTuple

import msgpack

from crdt_memory_integrity.entry import decode_header, hash_header
from crdt_memory_integrity.refusal import Reason, Refused

from ..log import Head


class Seen(NamedTuple):
    head: Head
    parent: bytes | None
    raw: bytes


class Run(NamedTuple):
    """Consecutive entries of one chain."""

    parent: bytes | None
    first: bytes
    last: Head


def peek(raw: bytes) -> Seen:
    """An entry's place in its chain, or `Refused`. Nothing is verified."""
    try:
        header_bytes = msgpack.unpackb(raw, max_map_len=0, max_ext_len=0)[0]
        header = decode_header(header_bytes)
    except (ValueError, TypeError, LookupError, RecursionError, msgpack.UnpackException):
        raise Refused(Reason.MALFORMED, "this is no entry") from None
    head = Head(header.space, header.author, header.position, hash_header(header_bytes))
    return Seen(head, header.parent, raw)


def unbroken(seen: list[Seen]) -> Iterator[Run]:
    start = 0
    for at, one in enumerate(seen):
        if at + 1 == len(seen) or seen[at + 1].parent != one.head.hash:
            yield Run(seen[start].parent, seen[start].head.hash, one.head)
            start = at + 1
