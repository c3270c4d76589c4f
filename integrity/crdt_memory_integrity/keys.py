"""Ed25519 keys. An agent is its 32-byte public key."""

from functools import lru_cache

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

KEY_BYTES = 32
SIGNATURE_BYTES = 64

_FIELD = 2**255 - 19
_ORDER_8_Y = 2707385501144840649318225287225658788936804267575313519463743609750303402022
_SMALL_ORDER_Y = frozenset({0, 1, _FIELD - 1, _ORDER_8_Y, _FIELD - _ORDER_8_Y})


class SigningKey:
    """An agent's secret. Every signature covers a label, so none can serve a second purpose."""

    __slots__ = ("private", "public")

    def __init__(self, seed: bytes) -> None:
        self.private = Ed25519PrivateKey.from_private_bytes(seed)
        self.public = self.private.public_key().public_bytes_raw()

    def sign(self, label: bytes, message: bytes) -> bytes:
        return self.private.sign(label + b"\0" + message)


def is_weak(public: bytes) -> bool:
    """Whether this is a small-order point, for which anyone can sign, or no canonical key."""
    y = int.from_bytes(public, "little") & (2**255 - 1)
    return len(public) != KEY_BYTES or y >= _FIELD or y in _SMALL_ORDER_Y


def verify(public: bytes, label: bytes, message: bytes, signature: bytes) -> bool:
    """Whether the holder of `public` signed this message under this label. Never raises."""
    key = _load(public)
    if key is None:
        return False
    try:
        key.verify(signature, label + b"\0" + message)
    except InvalidSignature:
        return False
    return True


@lru_cache(maxsize=1024)
def _load(public: bytes) -> Ed25519PublicKey | None:
    return None if is_weak(public) else Ed25519PublicKey.from_public_bytes(public)
