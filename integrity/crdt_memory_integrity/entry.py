"""The signed link of a log, and its one valid encoding.

An entry signs commitments to its ops, not the ops themselves, so a body can be dropped while
the chain still verifies. Hashes are always of the bytes as signed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, NamedTuple

import msgpack

from . import keys, limits, shapes
from .names import CONTROL
from .refusal import Reason, Refused

FORMAT = 2
"""The highest format read. An entry is signed in the format that is its fleet's level."""
SALT_BYTES = 16

# A payload is: flag, salt, body. Its commitment repeats the flag, so that a replica knows
# whether a body may be absent without having seen it.
ERASABLE = b"\0"
PERMANENT = b"\1"
BODY_OFFSET = 1 + SALT_BYTES
COMMITMENT_BYTES = 1 + shapes.HASH_BYTES

_LABEL = b"crdt-memory/entry"
_OP_LABEL = b"crdt-memory/op\0"


class Header(NamedTuple):
    """What an author signs, in the order of the encoding."""

    format: int
    fleet: bytes
    space: str
    author: bytes
    grant: bytes
    position: int
    parent: bytes | None  # None only at position 0.
    time: int
    ops_hash: bytes


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One signed link in an author's log for one space."""

    header: Header
    header_bytes: bytes
    hash: bytes
    signature: bytes
    commitments: Sequence[bytes]
    payloads: Sequence[bytes | None]  # None where the body is erased or withheld.

    def op_ids(self) -> list[bytes]:
        return op_ids(self.header.author, self.header.space, self.commitments)

    def encode(self) -> bytes:
        pairs = zip(self.payloads, self.commitments, strict=True)
        ops = [[commitment] if payload is None else payload for payload, commitment in pairs]
        return _pack([self.header_bytes, self.signature, ops])

    def encode_within_limit(self) -> bytes:
        """An entry can outgrow the limit as its gaps fill. Then it travels on with gaps."""
        raw = self.encode()
        return raw if len(raw) <= limits.ENTRY_BYTES_MAX else self.stripped().encode()

    def stripped(self) -> "Entry":
        """As it would be with every op erased that can be."""
        if self.header.space == CONTROL:
            return self
        return replace(self, payloads=[one if one and one[0] else None for one in self.payloads])


def commit(payload: bytes) -> bytes:
    return payload[:1] + sha256(b"crdt-memory/body\0" + payload).digest()


def op_id(author: bytes, space: str, commitment: bytes) -> bytes:
    """The receiver computes ids, so that no author can claim another's."""
    return sha256(_OP_LABEL + author + space.encode() + commitment).digest()


def op_ids(author: bytes, space: str, commitments: Sequence[bytes]) -> list[bytes]:
    prefix = _OP_LABEL + author + space.encode()
    return [sha256(prefix + commitment).digest() for commitment in commitments]


def hash_header(header_bytes: bytes) -> bytes:
    return sha256(_LABEL + b"\0" + header_bytes).digest()


def split_commitments(joined: bytes) -> list[bytes]:
    return [joined[at : at + COMMITMENT_BYTES] for at in range(0, len(joined), COMMITMENT_BYTES)]


def sign_entry(
    key: keys.SigningKey,
    payloads: Sequence[bytes],
    *,
    fleet: bytes,
    space: str,
    grant: bytes,
    position: int,
    parent: bytes | None,
    time: int,
    format: int = FORMAT,
) -> Entry:
    """Sign these payloads as they are. Keeping within the limits is up to the caller."""
    commitments = [commit(payload) for payload in payloads]
    ops_hash = _hash_ops(commitments)
    header = Header(format, fleet, space, key.public, grant, position, parent, time, ops_hash)
    header_bytes = _pack(header)
    return Entry(
        header=header,
        header_bytes=header_bytes,
        hash=hash_header(header_bytes),
        signature=key.sign(_LABEL, header_bytes),
        commitments=commitments,
        payloads=payloads,
    )


def decode_entry(raw: bytes, fleet: bytes | None) -> Entry:
    """Check all that one entry can show by itself, or raise `Refused`.

    With `fleet=None`, an entry of any fleet passes.
    """
    if len(raw) > limits.ENTRY_BYTES_MAX:
        raise _too_large(f"an entry of {len(raw):,} bytes is over the limit of 512 KiB")
    match _unpack(raw, "entry"):
        case [bytes(header_bytes), bytes(signature), list(ops)] if ops:
            header = decode_header(header_bytes)
        case _:
            raise _malformed("an entry must be a header, a signature and at least one op")
    if fleet is not None and header.fleet != fleet:
        raise Refused(Reason.FOREIGN_FLEET, f"the entry is of fleet {header.fleet.hex()[:12]}")
    if keys.is_weak(header.author):
        raise Refused(Reason.WEAK_KEY, "the author's key is one for which anyone can sign")
    if not keys.verify(header.author, _LABEL, header_bytes, signature):
        raise Refused(Reason.BAD_SIGNATURE, "the header is not what its author signed")
    commitments, payloads = _decode_ops(ops, header.space)
    if _hash_ops(commitments) != header.ops_hash:
        raise Refused(Reason.ALTERED_OPS, "the ops are not those that their author signed")
    entry = Entry(
        header=header,
        header_bytes=header_bytes,
        hash=hash_header(header_bytes),
        signature=signature,
        commitments=commitments,
        payloads=payloads,
    )
    # A commitment can be longer than the payload it stands for, and erasure must strand no entry.
    near_limit = len(raw) + len(ops) * COMMITMENT_BYTES > limits.ENTRY_BYTES_MAX
    if near_limit and len(entry.stripped().encode()) > limits.ENTRY_BYTES_MAX:
        raise _too_large("the entry would be over the limit of 512 KiB once its ops were erased")
    return entry


def is_signed(header_bytes: bytes, signature: bytes) -> bool:
    """Whether these bytes are a header that its author signed."""
    try:
        return keys.verify(decode_header(header_bytes).author, _LABEL, header_bytes, signature)
    except Refused:
        return False


def encode_header(*fields: Any) -> bytes:
    """From a `Header`'s fields, with the joined commitments in place of their hash.

    It checks nothing: fields that were damaged give bytes that nobody signed.
    """
    joined = fields[-1]
    return _pack((*fields[:-1], _hash_ops([joined]) if type(joined) is bytes else None))


def decode_header(raw: bytes) -> Header:
    """Parse a header, or raise `Refused`. This does not check its signature."""
    fields = _unpack(raw, "header")
    if type(fields) is list and fields and type(fields[0]) is int and fields[0] > FORMAT:
        raise Refused(
            Reason.NEWER_FORMAT,
            f"the entry has format {fields[0]}, newer than {FORMAT}; upgrade crdt-memory",
        )
    if type(fields) is not list or len(fields) != len(Header._fields):
        raise _malformed("a header must have nine fields")
    header = Header(*fields)
    if not _well_formed(header):
        raise _malformed("a header field has the wrong type or size")
    return header


def _well_formed(header: Header) -> bool:
    return (
        all(type(number) is int for number in (header.format, header.position))
        and all(map(shapes.digest, (header.fleet, header.author, header.grant, header.ops_hash)))
        and header.format >= 1
        and shapes.name(header.space)
        and 0 <= header.position < 2**62
        and (shapes.digest(header.parent) if header.position else header.parent is None)
        and shapes.instant(header.time)
    )


def _decode_ops(ops: list[Any], space: str) -> tuple[list[bytes], list[bytes | None]]:
    if len(ops) > limits.ENTRY_OPS_MAX:
        raise _too_large(f"an entry of {len(ops):,} ops is over the limit of 1,000")
    commitments: list[bytes] = []
    payloads: list[bytes | None] = []
    for op in ops:
        if type(op) is bytes:
            check_payload(op)
            commitments.append(commit(op))
            payloads.append(op)
            continue
        match op:
            case [bytes(commitment)] if len(commitment) == COMMITMENT_BYTES:
                if commitment[:1] != ERASABLE or space == CONTROL:
                    raise Refused(Reason.MISSING_BODY, "an op that cannot be erased has no body")
                commitments.append(commitment)
                payloads.append(None)
            case _:
                raise _malformed("an op must be a payload or a commitment")
    return commitments, payloads


def check_payload(payload: bytes) -> None:
    """Raise `Refused` unless these bytes can be an op's flag, salt and body."""
    if len(payload) <= BODY_OFFSET or payload[0] > 1:
        raise _malformed("a payload must be a flag, a salt and a body")
    if (size := len(payload) - BODY_OFFSET) > limits.OP_BYTES_MAX:
        raise _too_large(f"an op of {size:,} bytes is over the limit of 256 KiB")


def _hash_ops(commitments: Sequence[bytes]) -> bytes:
    return sha256(b"crdt-memory/ops\0" + b"".join(commitments)).digest()


def _pack(value: object) -> bytes:
    packed: bytes = msgpack.packb(value)
    return packed


def _unpack(raw: bytes, what: str) -> Any:
    try:
        value = msgpack.unpackb(raw, max_map_len=0, max_ext_len=0)
        canonical = _pack(value) == raw
    except (ValueError, RecursionError, msgpack.UnpackException):
        raise _malformed(f"the {what} is cut short or is not MessagePack") from None
    if not canonical:
        raise _malformed(f"the {what} is not in its shortest encoding")
    return value


def _malformed(detail: str) -> Refused:
    return Refused(Reason.MALFORMED, detail)


def _too_large(detail: str) -> Refused:
    return Refused(Reason.TOO_LARGE, detail)
