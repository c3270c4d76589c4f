"""How names are compared, and how they are mentioned where text may not go."""

import re
import unicodedata
from collections.abc import Iterable
from hashlib import sha256
from itertools import groupby
from typing import Literal

CONTROL = "@control"
"""The space that every member holds. No space of a user's may start with `@`."""

PRIVATE = "private"
"""The space that never leaves a replica."""

SHARED = "shared"

_NAME_LABEL = b"crdt-memory/name\0"
# Every character that decomposes to combining marks alone is in this class.
_MANY_MARKS = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){64,}")


def normalize(form: Literal["NFC", "NFD", "NFKC"], text: str) -> str:
    """As `unicodedata.normalize`, which takes quadratic time over a run of unsorted marks."""
    apart: Literal["NFD", "NFKD"] = "NFKD" if form == "NFKC" else "NFD"

    def in_order(run: re.Match[str]) -> str:
        pieces = "".join(unicodedata.normalize(apart, character) for character in run[0])
        groups = groupby(pieces, lambda character: unicodedata.combining(character) > 0)
        return "".join("".join(sorted(group, key=unicodedata.combining)) for _, group in groups)

    return unicodedata.normalize(form, _MANY_MARKS.sub(in_order, text))


def exact(name: str) -> str:
    """The form in which subjects, users, origins and spaces are compared."""
    return name if name.isascii() else normalize("NFC", name)


def loose(text: str) -> str:
    """The form in which predicates and text values are compared."""
    if text.isascii():
        return text.strip().lower()
    return normalize("NFC", normalize("NFD", text).casefold()).strip()


def name_hash(fleet: bytes, name: str) -> bytes:
    """Stands for a user, origin, subject or board in ops that can never be erased."""
    return sha256(_NAME_LABEL + fleet + exact(name).encode()).digest()


def name_hashes(fleet: bytes, many: Iterable[str]) -> list[bytes]:
    prefix = _NAME_LABEL + fleet
    return [sha256(prefix + name.encode()).digest() for name in map(exact, many)]
