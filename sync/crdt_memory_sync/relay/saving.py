"""A courier's memory between runs. Losing it costs one reading of the stream, and nothing else."""

from hashlib import sha256

import msgpack

from .keyring import Keyring, Learnt
from .ledger import Holding, Ledger, Posted

_LABEL = b"crdt-memory/relay-state 1\0"
_CHECK_BYTES = 32


def save(stream: bytes, cursor: int, ledger: Ledger, keyring: Keyring) -> bytes:
    readers = {space: sorted(keys) for space, keys in ledger.readers.items()}
    fields = (stream, cursor, keyring.learnt, readers, ledger.posted, ledger.holdings)
    packed: bytes = msgpack.packb(fields)
    return sha256(_LABEL + packed).digest() + packed


def load(saved: bytes | None, ledger: Ledger, keyring: Keyring) -> tuple[bytes, int]:
    """Returns the stream's id and the cursor. What is damaged or of another format is ignored."""
    if not saved or sha256(_LABEL + saved[_CHECK_BYTES:]).digest() != saved[:_CHECK_BYTES]:
        return b"", 0
    fields = msgpack.unpackb(saved[_CHECK_BYTES:], use_list=False)
    stream, cursor, learnt, readers, posted, holdings = fields
    keyring.learnt = {secret_id: Learnt(*one) for secret_id, one in learnt.items()}
    for space, keys in readers.items():
        ledger.set_readers(space, frozenset(keys))
    for space, audiences in posted.items():
        ledger.posted[space] = {
            audience: {author: Posted(*one) for author, one in chains.items()}
            for audience, chains in audiences.items()
        }
    for space, reports in holdings.items():
        ledger.holdings[space] = {reader: Holding(*one) for reader, one in reports.items()}
    return stream, cursor
