"""An invite as one line of text. It is a secret: whoever has it can join.

A line of format 1 is redeemed by showing its secret, so it goes to the issuer's key alone. The
secret of format 2 is never shown. It seeds a signing key, with which the joiner signs its own key.
That is of no use to whoever else answers, so any address may be tried.
"""

import base64
import re
from hashlib import sha256
from typing import NamedTuple

import msgpack

from crdt_memory_integrity import keys
from crdt_memory_integrity.refusal import Reason, Refused

from .addresses import is_address
from .messages import Contact

SECRET_BYTES = 16
PROOF_BYTES = keys.KEY_BYTES + keys.SIGNATURE_BYTES
ADMINS_MAX = 8
_PROOF_LABEL = b"crdt-memory/join"
_PREFIX = "crdtm"
_FORMAT = 2
_CHECK_BYTES = 4
# Letters and digits only, so that a double click selects it and no shell or URL needs quoting.
_LINE = re.compile(_PREFIX + r"(\d{1,3})x([a-z2-7]{1,6000})", re.ASCII)


class Invite(NamedTuple):
    """The grant's terms, its expiry and its uses are not in the line: the admins hold them."""

    fleet: bytes
    issuer: bytes
    secret: bytes
    address: str  # Empty if the issuer can be reached only through a relay.
    others: tuple[Contact, ...] | None = None  # Admins, by key, address or both. None in format 1.


def credential(invite: Invite, joiner: bytes) -> bytes:
    """What a joiner shows to redeem the invite."""
    if invite.others is None:
        return invite.secret
    key = _signing_key(invite.secret)
    return key.public + key.sign(_PROOF_LABEL, invite.fleet + joiner)


def invite_hash(secret: bytes) -> bytes:
    """What the control space calls an invite of format 2."""
    return _hash(_signing_key(secret).public)


def proven_hash(proof: bytes, fleet: bytes, joiner: bytes) -> bytes | None:
    """The hash of the invite that a credential of format 2 shows this joiner to hold."""
    key, signature = proof[: keys.KEY_BYTES], proof[keys.KEY_BYTES :]
    good = len(proof) == PROOF_BYTES and keys.verify(key, _PROOF_LABEL, fleet + joiner, signature)
    return _hash(key) if good else None


def encode_invite(invite: Invite) -> str:
    format, fields = (1, invite[:-1]) if invite.others is None else (2, invite)
    packed = msgpack.packb(fields)
    text = base64.b32encode(packed + _check(packed)).decode().rstrip("=").lower()
    return f"{_PREFIX}{format}x{text}"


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
        case [bytes(fleet), bytes(issuer), bytes(secret), str(address), *rest]:
            invite = Invite(fleet, issuer, secret, address, _contacts(rest[0]) if rest else None)
            sized = (len(fleet), len(issuer), len(secret)) == (32, 32, SECRET_BYTES)
            if sized and (not address or is_address(address)) and encode_invite(invite) == compact:
                return invite
    raise damaged


def _contacts(field: object) -> tuple[Contact, ...]:
    """Those that are well formed. Leaving one out fails the caller's check of the whole line."""
    found = []
    for item in field[:ADMINS_MAX] if isinstance(field, list) else ():
        match item:
            case [bytes(key), str(at)] if len(key) in (0, 32) and (not at or is_address(at)):
                found.append(Contact(key, at))
    return tuple(found)


def _signing_key(secret: bytes) -> keys.SigningKey:
    return keys.SigningKey(sha256(b"crdt-memory/invite-key\0" + secret).digest())


def _hash(public: bytes) -> bytes:
    return sha256(b"crdt-memory/invite-hash\0" + public).digest()


def _check(packed: bytes) -> bytes:
    return sha256(b"crdt-memory/invite\0" + packed).digest()[:_CHECK_BYTES]
