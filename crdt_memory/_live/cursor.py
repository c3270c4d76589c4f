"""A watcher's place in one replica's feed, and the sealed text that stands for it.

The place counts every user's ops, so it is encrypted: a reader must not learn from two cursors how
much others wrote in between. The seal also shows when a cursor belongs to another replica.

Programs keep cursors across releases. One whose layout a release does not know leads to a `reset`.
"""

import struct
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from crdt_memory._errors import Invalid
from crdt_memory._store.feed import Cursor
from crdt_memory._store.queries.watching import ids_before
from crdt_memory._store.replica import Replica

_VERSION = 1
# The version, a position and its witness. With the tag, 57 bytes: base64 needs no padding.
_LAYOUT = struct.Struct(">Bqqq8s8s")
_OPS_WITNESSED = 16


class Position(NamedTuple):
    """The log's own cursor, and a fingerprint of the policy that was in force."""

    generation: int
    op: int
    change: int
    policy: bytes

    @property
    def cursor(self) -> Cursor:
        return Cursor(self.generation, self.op, self.change)


_LOST = Position(-1, 0, 0, b"")  # Of no generation.


class Cursors:
    """One replica's positions, to and from text. Use it inside a transaction."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._cipher = AESSIV(replica.cursor_seal())

    def end(self) -> Position:
        """The end of the feed, as of this transaction."""
        return Position(*self._replica.log.cursor(), self._replica.rules().fingerprint[:8])

    def seal(self, position: Position) -> str:
        plain = _LAYOUT.pack(_VERSION, *position, self._witness(position))
        # The letter keeps a cursor from starting with "-", which a shell would read as an option.
        return "c" + urlsafe_b64encode(self._cipher.encrypt(plain, None)).decode()

    def unseal(self, cursor: object) -> Position:
        plain = self._decrypt(cursor)
        if plain[0] != _VERSION:
            return _LOST
        _, *fields, witness = _LAYOUT.unpack(plain)
        position = Position(*fields)
        return position if witness == self._witness(position) else _LOST

    def _decrypt(self, cursor: object) -> bytes:
        if isinstance(cursor, str):
            with suppress(ValueError, InvalidTag):
                return self._cipher.decrypt(urlsafe_b64decode(cursor.strip()[1:]), None)
        raise Invalid(
            f"{cursor!r:.40} is not a cursor of this replica.\n"
            "hint: pass the `cursor` of a change or watch from the same replica, or 'start'."
        )

    def _witness(self, position: Position) -> bytes:
        """A hash of what led up to a position: a restored backup gives its numbers to other ops."""
        ids = ids_before(self._replica.db, position.cursor, _OPS_WITNESSED)
        return sha256(b"".join(sorted(ids))).digest()[:8]
