"""An invite as one line of text. It is a secret: whoever has it can join."""

import base64
import re
from hashlib import sha256
from typing import NamedTuple

import msgpack

from crdt_memory_integrity.refusal import Reason, Refused

from .addresses import is_address

SECRET_BYTES = 16
_PREFIX = "crdtm"
_FORMAT = 1
_CHECK_BYTES = 4
# Letters and digits only, so that a double click selects it and no shell or URL needs quoting.
_LINE = re.compile(_PREFIX + r"(\d{1,3})x([a-z2-7]{1,1000})", re.ASCII)


class Invite(NamedTuple):
    """The grant's terms, its expiry and its uses stay with the issuer, who alone can redeem it."""

    fleet: bytes
    issuer: bytes
    secret: bytes
    address: str  # Empty if the issuer can be reached only through a relay.


def encode_invite(invite: Invite) -> str:
    packed = msgpack.packb(invite)
    text = base64.b32encode(packed + _check(packed)).decode().rstrip("=").lower()
    return f"{_PREFIX}{_FORMAT}x{text}"


def decode_invite(line: str) -> Invite:
    """Parse an invite, ignoring any white space in it. Raises nothing but `Refused`."""
    compact = "".join(line.split())
    found = _LINE.fullmatch(compact)
    if found is None:
        raise Refused(Reason.MALFORMED, f"an invite is one word that starts with {_PREFIX}")
    if int(found[1]) > _FORMAT:
        raise Refused(Reason.NEWER_FORMAT, "the invite is of a newer format; upgrade crdt-memory")
    damaged = Refused(Reason.MALFORMED, "the invite was changed or cut short")
    try:
        raw = base64.b32decode(found[2].upper() + "=" * (-len(found[2]) % 8))
        fields = msgpack.unpackb(raw[:-_CHECK_BYTES], max_map_len=0, max_ext_len=0)
    except (ValueError, msgpack.UnpackException):
        raise damaged from None
    match fields:
        case [bytes(fleet), bytes(issuer), bytes(secret), str(address)]:
            invite = Invite(fleet, issuer, secret, address)
            sized = (len(fleet), len(issuer), len(secret)) == (32, 32, SECRET_BYTES)
            if sized and (not address or is_address(address)) and encode_invite(invite) == compact:
                return invite
    raise damaged


def _check(packed: bytes) -> bytes:
    return sha256(b"crdt-memory/invite\0" + packed).digest()[:_CHECK_BYTES]
