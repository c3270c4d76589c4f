"""Sealing bytes for chosen agents, who are known only by their Ed25519 keys.

A random secret seals with ChaCha20-Poly1305, and is wrapped for each reader with HPKE (RFC 9180,
base mode). An agent's X25519 key is its Ed25519 key under the standard map of RFC 7748, as in
libsodium and age, so one can seal for an agent that has never been online. Sealing says nothing
of who sealed: callers sign what they seal.
"""

from hashlib import sha256, sha512

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from .keys import SigningKey, is_weak

SECRET_BYTES = 32
SECRET_ID_BYTES = 16
NONCE_BYTES = 12
_TAG_BYTES = 16
WRAPPED_BYTES = 32 + SECRET_BYTES + _TAG_BYTES

_FIELD = 2**255 - 19
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
_WRAP_LABEL = b"crdt-memory/wrap\0"


def sealing_key(agent: bytes) -> X25519PublicKey:
    """The X25519 form of an agent's key, which must not be weak."""
    y = int.from_bytes(agent, "little") & (2**255 - 1)
    u = (1 + y) * pow(1 - y, -1, _FIELD) % _FIELD
    return X25519PublicKey.from_public_bytes(u.to_bytes(32, "little"))


def opening_key(key: SigningKey) -> X25519PrivateKey:
    """The secret half of `sealing_key(key.public)`."""
    return X25519PrivateKey.from_private_bytes(
        sha512(key.private.private_bytes_raw()).digest()[:32]
    )


def secret_id(secret: bytes) -> bytes:
    """A public name that no other secret can claim."""
    return sha256(b"crdt-memory/secret-id\0" + secret).digest()[:SECRET_ID_BYTES]


def wrap(secret: bytes, reader: bytes, context: bytes) -> bytes | None:
    """The secret, for the reader alone. None if its key is one that would keep no secret."""
    if is_weak(reader):
        return None
    try:
        return _SUITE.encrypt(secret, sealing_key(reader), _WRAP_LABEL + context)
    except ValueError:  # A point of small order on the curve's twist.
        return None


def unwrap(wrapped: bytes, key: X25519PrivateKey, context: bytes) -> bytes | None:
    """The secret, or None unless it was wrapped for this key in this context. Never raises."""
    if len(wrapped) != WRAPPED_BYTES:
        return None
    try:
        return _SUITE.decrypt(wrapped, key, _WRAP_LABEL + context)
    except (InvalidTag, ValueError):
        return None


def seal(plain: bytes, secret: bytes, nonce: bytes, context: bytes) -> bytes:
    """`nonce` must be fresh random bytes."""
    return nonce + ChaCha20Poly1305(secret).encrypt(nonce, plain, context)


def unseal(sealed: bytes, secret: bytes, context: bytes) -> bytes | None:
    """The bytes, or None unless they were sealed with this secret and context. Never raises."""
    if len(sealed) < NONCE_BYTES + _TAG_BYTES:
        return None
    try:
        return ChaCha20Poly1305(secret).decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], context)
    except InvalidTag:
        return None
