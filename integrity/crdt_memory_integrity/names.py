"""How names are compared, and how they are mentioned where text may not go."""

from hashlib import sha256
from unicodedata import normalize

CONTROL = "@control"
"""The space that every member holds. No space of a user's may start with `@`."""

PRIVATE = "private"
"""The space that never leaves a replica."""

SHARED = "shared"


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
    return sha256(b"crdt-memory/name\0" + fleet + exact(name).encode()).digest()
