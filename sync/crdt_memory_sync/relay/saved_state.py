"""The protocol's state between runs. Losing it only costs one reading of the stream."""

from hashlib import sha256
from typing import Any

import msgpack

from .delivery import DeliveryTracker, Published, ReportedHeads
from .keyring import Keyring, ReceivedSecret

_LABEL = b"crdt-memory/relay-state 1\0"
_CHECK_BYTES = 32


def save(
    stream: bytes, cursor: int, delivery: DeliveryTracker, keyring: Keyring, more: dict[str, Any]
) -> bytes:
    readers = {space: sorted(keys) for space, keys in delivery.readers.items()}
    received = dict(keyring.received)
    fields = (stream, cursor, received, readers, delivery.published, delivery.holdings)
    packed: bytes = msgpack.packb((*fields, more))
    return sha256(_LABEL + packed).digest() + packed


def load(
    saved: bytes | None,
    delivery: DeliveryTracker,
    keyring: Keyring,
    more: dict[str, Any] | None = None,
) -> tuple[bytes, int]:
    """Returns the stream's id and the cursor. What is damaged or of another format is ignored.

    `more` is filled with what was saved under that name, of which 0.1 has nothing.
    """
    if not saved or sha256(_LABEL + saved[_CHECK_BYTES:]).digest() != saved[:_CHECK_BYTES]:
        return b"", 0
    fields = msgpack.unpackb(saved[_CHECK_BYTES:], use_list=False)
    stream, cursor, received, readers, published, holdings, *rest = fields
    if rest and more is not None:
        more.update(rest[0])
    for secret_id, one in received.items():
        keyring.received.put(secret_id, ReceivedSecret(*one))
    for space, keys in readers.items():
        delivery.set_readers(space, frozenset(keys))
    for space, audiences in published.items():
        delivery.published[space] = {
            audience: {author: Published(*one) for author, one in chains.items()}
            for audience, chains in audiences.items()
        }
    for space, reports in holdings.items():
        delivery.holdings[space] = {reader: ReportedHeads(*one) for reader, one in reports.items()}
    return stream, cursor
