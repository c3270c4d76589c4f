"""Messages as frames, which is all that the relay sees.

A key frame carries a secret, wrapped for readers. A message frame carries a message, signed and
then sealed with such a secret. Neither shows a sender, a reader or a space.

A secret serves one set of readers, and is never wrapped for anyone else. So a revoked reader opens
nothing later, and a new one nothing earlier. At level 1 each sender makes its own, and wraps it
for all in one frame. At level 2 each reader gets its copy in its inbox, and seals with it too.
"""

from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple

from crdt_memory_integrity import keys, sealing
from crdt_memory_integrity.refusal import Reason, Refused

from ..lru import Lru
from . import messages, topics
from .messages import Content, RelayMessage
from .topics import Frame

_KEY_FRAMES = {1: b"\1K", 2: b"\2S"}  # By level: the format's number, then the kind.
_MESSAGE_FRAMES = {1: b"\1L", 2: b"\2M"}
_KINDS = {*_KEY_FRAMES.values(), *_MESSAGE_FRAMES.values()}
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
    secret_id: bytes
    level: int


class _Own(NamedTuple):
    secret: bytes
    id: bytes
    readers: frozenset[bytes]
    audience: bytes
    adopted: bool = False  # Another agent, or an earlier run, made it.


class Keyring:
    """The secrets that this agent seals with, one for each space, and those it has been sent."""

    def __init__(self, key: keys.SigningKey, fleet: bytes, random: Callable[[int], bytes]) -> None:
        self.received: Lru[bytes, ReceivedSecret] = Lru(_SECRETS_MAX)  # By id.
        self.renewals = 0
        self.level = 1
        self._key = key
        self._opening_key = sealing.opening_key(key)
        self._fleet = fleet
        self._random = random
        self._own: dict[str, _Own] = {}
        self._missed_up_to: dict[str, int] = {}  # By space: no secret sent by then is used.

    def raise_level(self, level: int) -> None:
        if level > self.level:
            self.level = level
            self._own.clear()

    def seal(
        self, space: str, readers: frozenset[bytes], content: Content, topic: str | None = None
    ) -> list[Frame]:
        """The message's frame, after those of a new secret if the space's readers have changed."""
        frames: list[Frame] = []
        if self.current(space, readers) is None:
            self._own[space], frames = self._new_secret(readers)
        topic = topic or topics.of_space(self._fleet, space)
        return [*frames, self._message_frame(self._own[space], space, content, topic)]

    def seal_for(self, reader: bytes, space: str, content: Content) -> list[Frame]:
        """The frames of a message to one agent, under a secret that is used once."""
        readers = (reader, self._key.public) if self.level < 2 else (reader,)
        own, frames = self._new_secret(frozenset(readers))
        inbox = topics.inbox(self._fleet, reader)
        return [*frames, self._message_frame(own, space, content, inbox)]

    def adopt(self, space: str, readers: frozenset[bytes], secret_id: bytes) -> bool:
        """Seal with a secret that one of these readers has used for just them, if it is newer."""
        offered, used = self.received.get(secret_id), self.current(space, readers)
        if offered is None or offered.sequence <= self._missed_up_to.get(space, 0):
            return False
        if used and used in self.received and self.received[used].sequence >= offered.sequence:
            return False
        self._own[space] = _Own(
            offered.secret, secret_id, readers, messages.audience(readers), True
        )
        return True

    def current(self, space: str, readers: frozenset[bytes]) -> bytes | None:
        """The id of the secret that `seal` would use, or None if it would make a new one."""
        own = self._own.get(space)
        return own.id if own and own.readers == readers else None

    def renew(self) -> None:
        """Stop using the secrets that this agent made, as some reader may have missed them."""
        self._own = {space: own for space, own in self._own.items() if own.adopted}
        self.renewals += 1

    def retire(self, space: str, sequence: int) -> None:
        """A reader that has read this far may have missed any secret of the space's."""
        self._missed_up_to[space] = max(sequence, self._missed_up_to.get(space, 0))
        if space in self._own and self._sent_before(self._own[space], sequence + 1):
            del self._own[space]

    def expire(self, first: int) -> bool:
        """Stop using secrets sent before `first`, where the stream starts. True if any was."""
        expired = [space for space, own in self._own.items() if self._sent_before(own, first)]
        for space in expired:
            del self._own[space]
        return bool(expired)

    def forget_stream(self) -> None:
        for known in (self.received, self._own, self._missed_up_to):
            known.clear()

    def open(self, frame: bytes, sequence: int) -> Opened | None:
        """A message whose signature holds, or None if there is none to act on. Or `Refused`."""
        kind, secret_id, rest = frame[:2], frame[2:_HEADER_BYTES], frame[_HEADER_BYTES:]
        if kind not in _KINDS and frame and frame[0] in _LATER_FORMATS:
            raise Refused(Reason.NEWER_FORMAT, f"the frame is of format {frame[0]}")
        if kind not in _KINDS or len(frame) > messages.FRAME_BYTES_MAX:
            raise Refused(Reason.MALFORMED, "this is no frame")
        context = self._fleet + secret_id
        if kind in _KEY_FRAMES.values():
            self._learn(secret_id, rest, sequence)
            return None
        if (received := self.received.get(secret_id)) is None:
            raise Refused(Reason.NOT_HELD, "the frame is sealed for other readers")
        plain = sealing.unseal(rest, received.secret, context)
        if plain is None:
            raise Refused(Reason.MALFORMED, "the frame was changed or cut short")
        signature, raw = plain[: keys.SIGNATURE_BYTES], plain[keys.SIGNATURE_BYTES :]
        if (message := messages.decode(raw, frame[0])) is None:
            return None
        if not keys.verify(message.sender, _LABEL, context + raw, signature):
            raise Refused(Reason.BAD_SIGNATURE, "the message is not what its sender signed")
        return Opened(message, received.sequence, secret_id, frame[0])

    def _sent_before(self, own: _Own, sequence: int) -> bool:
        return own.id in self.received and self.received[own.id].sequence < sequence

    def _new_secret(self, readers: frozenset[bytes]) -> tuple[_Own, list[Frame]]:
        secret = self._random(sealing.SECRET_BYTES)
        secret_id = sealing.secret_id(secret)
        slots = sorted(  # By hint, so that a slot's place says nothing of its reader.
            (self._hint(secret_id, reader) + wrapped, reader)
            for reader in readers
            if (wrapped := sealing.wrap(secret, reader, self._fleet + secret_id))
        )
        if self.level < 2:
            groups = (slots[at : at + _SLOTS_MAX] for at in range(0, len(slots), _SLOTS_MAX))
            bodies = [(topics.LEVEL_1, b"".join(slot for slot, _ in group)) for group in groups]
        else:
            bodies = [(topics.inbox(self._fleet, reader), slot) for slot, reader in slots]
        header = _KEY_FRAMES[self.level] + secret_id
        frames = [Frame(topic, header + body, wakes=False) for topic, body in bodies]
        return _Own(secret, secret_id, readers, messages.audience(readers)), frames

    def _message_frame(self, own: _Own, space: str, content: Content, topic: str) -> Frame:
        raw = messages.encode(RelayMessage(self._key.public, space, own.audience, content))
        context, nonce = self._fleet + own.id, self._random(sealing.NONCE_BYTES)
        signed = self._key.sign(_LABEL, context + raw) + raw
        header = _MESSAGE_FRAMES[self.level] + own.id
        frame = header + sealing.seal(signed, own.secret, nonce, context)
        assert len(frame) <= messages.FRAME_BYTES_MAX, "whoever builds a message must page it"
        return Frame(topics.LEVEL_1 if self.level < 2 else topic, frame)

    def _learn(self, secret_id: bytes, slots: bytes, sequence: int) -> None:
        hint = self._hint(secret_id, self._key.public)
        mine = (at for at in range(0, len(slots), _SLOT_BYTES) if slots.startswith(hint, at))
        if (at := next(mine, None)) is None:
            return
        wrapped = slots[at + _HINT_BYTES : at + _SLOT_BYTES]
        secret = sealing.unwrap(wrapped, self._opening_key, self._fleet + secret_id)
        if secret is not None and sealing.secret_id(secret) == secret_id:
            self.received.put(secret_id, ReceivedSecret(secret, sequence))

    def _hint(self, secret_id: bytes, reader: bytes) -> bytes:
        named = b"crdt-memory/relay-hint\0" + self._fleet + secret_id + reader
        return sha256(named).digest()[:_HINT_BYTES]
