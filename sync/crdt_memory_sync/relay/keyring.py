"""Messages as frames, which is all that the relay sees.

A key frame carries one secret, wrapped for each reader. A message frame carries a message, signed
and then sealed with such a secret. Neither shows a sender, a reader or a space.
"""

from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple

from crdt_memory_integrity import keys, sealing
from crdt_memory_integrity.refusal import Reason, Refused

from . import messages
from .messages import Content, RelayMessage

_KEY_FRAME = b"\1K"  # The format's number, then the kind.
_MESSAGE_FRAME = b"\1L"
_LATER_FORMATS = range(2, 32)  # Stray text on the subject starts with none of these.
_HEADER_BYTES = 2 + sealing.SECRET_ID_BYTES
_HINT_BYTES = 8
_SLOT_BYTES = _HINT_BYTES + sealing.WRAPPED_BYTES
_SLOTS_MAX = 4096
_SECRETS_MAX = 8192
_LABEL = b"crdt-memory/relay-letter"


class ReceivedSecret(NamedTuple):
    secret: bytes
    sequence: int  # Of the key frame that brought it.


class Opened(NamedTuple):
    message: RelayMessage
    key_sequence: int  # Once the stream has lost that frame, a newcomer cannot open this one.


class _Own(NamedTuple):
    secret: bytes
    id: bytes
    readers: frozenset[bytes]
    audience: bytes


class Keyring:
    """The secrets that this agent seals with, one for each space, and those it has been sent."""

    def __init__(self, key: keys.SigningKey, fleet: bytes, random: Callable[[int], bytes]) -> None:
        self.received: dict[bytes, ReceivedSecret] = {}  # By id, the least recently used first.
        self.renewals = 0
        self._key = key
        self._opening_key = sealing.opening_key(key)
        self._fleet = fleet
        self._random = random
        self._own: dict[str, _Own] = {}

    def seal(self, space: str, readers: frozenset[bytes], content: Content) -> list[bytes]:
        """The message's frame, after those of a new secret if the space's readers have changed."""
        frames: list[bytes] = []
        if self.current(space, readers) is None:
            self._own[space], frames = self._new_secret(readers)
        return [*frames, self._message_frame(self._own[space], space, content)]

    def seal_for(self, reader: bytes, space: str, content: Content) -> list[bytes]:
        """The frames of a message to one agent, under a secret that is used once."""
        own, frames = self._new_secret(frozenset((reader, self._key.public)))
        return [*frames, self._message_frame(own, space, content)]

    def current(self, space: str, readers: frozenset[bytes]) -> bytes | None:
        """The id of the secret that `seal` would use, or None if it would make a new one."""
        own = self._own.get(space)
        return own.id if own and own.readers == readers else None

    def renew(self) -> None:
        """Seal with new secrets from now on, as some reader may have missed the old."""
        self._own.clear()
        self.renewals += 1

    def expired(self, first: int) -> bool:
        """Whether a secret in use was sent before `first`, where the stream now starts."""
        sent = (self.received.get(own.id) for own in self._own.values())
        return any(one.sequence < first for one in sent if one)

    def open(self, frame: bytes, sequence: int) -> Opened | None:
        """A message whose signature holds, or None if there is none to act on. Or `Refused`."""
        kind, secret_id, rest = frame[:2], frame[2:_HEADER_BYTES], frame[_HEADER_BYTES:]
        if frame and frame[0] in _LATER_FORMATS:
            raise Refused(Reason.NEWER_FORMAT, f"the frame is of format {frame[0]}")
        if kind not in (_KEY_FRAME, _MESSAGE_FRAME) or len(frame) > messages.FRAME_BYTES_MAX:
            raise Refused(Reason.MALFORMED, "this is no frame")
        context = self._fleet + secret_id
        if kind == _KEY_FRAME:
            self._learn(secret_id, rest, sequence)
            return None
        if (received := self.received.pop(secret_id, None)) is None:
            raise Refused(Reason.NOT_HELD, "the frame is sealed for other readers")
        self.received[secret_id] = received
        plain = sealing.unseal(rest, received.secret, context)
        if plain is None:
            raise Refused(Reason.MALFORMED, "the frame was changed or cut short")
        signature, raw = plain[: keys.SIGNATURE_BYTES], plain[keys.SIGNATURE_BYTES :]
        if (message := messages.decode(raw)) is None:
            return None
        if not keys.verify(message.sender, _LABEL, context + raw, signature):
            raise Refused(Reason.BAD_SIGNATURE, "the message is not what its sender signed")
        return Opened(message, received.sequence)

    def _new_secret(self, readers: frozenset[bytes]) -> tuple[_Own, list[bytes]]:
        secret = self._random(sealing.SECRET_BYTES)
        secret_id = sealing.secret_id(secret)
        slots = sorted(  # By hint, so that a slot's place says nothing of its reader.
            self._hint(secret_id, reader) + wrapped
            for reader in readers
            if (wrapped := sealing.wrap(secret, reader, self._fleet + secret_id))
        )
        frames = [
            _KEY_FRAME + secret_id + b"".join(slots[at : at + _SLOTS_MAX])
            for at in range(0, len(slots), _SLOTS_MAX)
        ]
        return _Own(secret, secret_id, readers, messages.audience(readers)), frames

    def _message_frame(self, own: _Own, space: str, content: Content) -> bytes:
        raw = messages.encode(RelayMessage(self._key.public, space, own.audience, content))
        context, nonce = self._fleet + own.id, self._random(sealing.NONCE_BYTES)
        signed = self._key.sign(_LABEL, context + raw) + raw
        frame = _MESSAGE_FRAME + own.id + sealing.seal(signed, own.secret, nonce, context)
        assert len(frame) <= messages.FRAME_BYTES_MAX, "whoever builds a message must page it"
        return frame

    def _learn(self, secret_id: bytes, slots: bytes, sequence: int) -> None:
        hint = self._hint(secret_id, self._key.public)
        mine = (at for at in range(0, len(slots), _SLOT_BYTES) if slots.startswith(hint, at))
        if (at := next(mine, None)) is None:
            return
        wrapped = slots[at + _HINT_BYTES : at + _SLOT_BYTES]
        secret = sealing.unwrap(wrapped, self._opening_key, self._fleet + secret_id)
        if secret is not None and sealing.secret_id(secret) == secret_id:
            self.received[secret_id] = ReceivedSecret(secret, sequence)
            if len(self.received) > _SECRETS_MAX:
                del self.received[next(iter(self.received))]

    def _hint(self, secret_id: bytes, reader: bytes) -> bytes:
        named = b"crdt-memory/relay-hint\0" + self._fleet + secret_id + reader
        return sha256(named).digest()[:_HINT_BYTES]
