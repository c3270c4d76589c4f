"""The relay's format 1, written out from docs/wire.md. Released agents read exactly this."""

import os
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from msgpack import packb
from nacl.bindings import crypto_sign_ed25519_pk_to_curve25519

from crdt_memory._net.log import ReplicaLog
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_integrity.refusal import Refused
from crdt_memory_sync.messages import Proof
from crdt_memory_sync.relay import messages, saved_state
from crdt_memory_sync.relay.delivery import DeliveryTracker, Published, ReportedHeads
from crdt_memory_sync.relay.keyring import Keyring, ReceivedSecret

SENDER, READER = SigningKey(b"s" * 32), SigningKey(b"r" * 32)
FLEET, SECRET, A, B = (bytes([n]) * 32 for n in range(4))
X, Y, Z = (bytes([n]) * 16 for n in (4, 5, 6))
AUDIENCE = sha256(b"".join(sorted([SENDER.public, READER.public]))).digest()[:16]


def hashed(label, *parts):
    return sha256(b"crdt-memory/" + label + b"\0" + b"".join(parts)).digest()


def frames(kind, fields):
    secret_id, nonce = hashed(b"secret-id", SECRET)[:16], bytes(12)
    context = FLEET + secret_id
    reader = X25519PublicKey.from_public_bytes(crypto_sign_ed25519_pk_to_curve25519(READER.public))
    suite = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
    wrapped = suite.encrypt(SECRET, reader, b"crdt-memory/wrap\0" + context)
    slot = hashed(b"relay-hint", context, READER.public)[:8] + wrapped
    message = packb([SENDER.public, "shared", AUDIENCE, kind, fields])
    signature = SENDER.private.sign(b"crdt-memory/relay-letter\0" + context + message)
    sealed = ChaCha20Poly1305(SECRET).encrypt(nonce, signature + message, context)
    return b"\1K" + secret_id + bytes(88) + slot, b"\1L" + secret_id + nonce + sealed


def read(*sent):
    keyring = Keyring(READER, FLEET, os.urandom)
    return [keyring.open(frame, 1) for frame in sent][-1]


@pytest.mark.parametrize(
    ("kind", "fields", "content"),
    [
        (0, [[b"e"]], messages.Entries(entries=(b"e",))),
        (
            1,
            [X, 9, 1000, [[A, 7, B]], [A]],
            messages.Report(stream=X, read_to=9, time=1000, heads=((A, 7, B),), gaps=(A,)),
        ),
        (2, [[[A, b"p"]]], messages.Bodies(bodies=((A, b"p"),))),
        (3, [0, 2, [b"e"]], Proof(page=0, pages=2, entries=(b"e",))),
        (
            4,
            [X, 9, Y, Z, "n"],
            messages.JoinRequest(stream=X, read_to=9, nonce=Y, secret=Z, name="n"),
        ),
        (5, [X, "revoked", "No."], messages.JoinRefused(nonce=X, reason="revoked", detail="No.")),
    ],
    ids=["entries", "report", "bodies", "proof", "join request", "join refused"],
)
def test_each_message_opens_with_or_without_fields_that_a_later_release_adds(kind, fields, content):
    for sent in (fields, [*fields, 2, ["more"]]):
        message = read(*frames(kind, sent)).message
        assert message == (SENDER.public, "shared", AUDIENCE, content)
        assert type(message.content) is type(content)


def test_a_later_kind_is_skipped_and_a_later_format_is_told_from_stray_text():
    assert read(*frames(6, ["anything"])) is None
    for frame, reason in ((b"\2L", "newer-format"), (b"hello", "malformed"), (b"", "malformed")):
        with pytest.raises(Refused, match=reason):
            read(frame)


def test_the_names_of_a_stream_and_an_audience():
    assert messages.fleet_tag(FLEET) == hashed(b"relay-stream", FLEET).hex()[:24]
    assert messages.audience({SENDER.public, READER.public}) == AUDIENCE


def test_saved_state_is_read_under_its_own_label_and_ignored_under_any_other(founder):
    published, holdings = {Y: {A: [[B], 3, [[4, 7, B]]]}}, {A: [9, 1000, {A: [[7, B]]}]}
    packed = packb([X, 9, {Z: [SECRET, 2]}, {"s": [A]}, {"s": published}, {"s": holdings}])
    delivery, keyring = (
        DeliveryTracker(ReplicaLog(founder._replica)),
        Keyring(READER, FLEET, os.urandom),
    )
    assert saved_state.load(hashed(b"relay-state 2", packed) + packed, delivery, keyring) == (
        b"",
        0,
    )
    assert saved_state.load(hashed(b"relay-state 1", packed) + packed, delivery, keyring) == (X, 9)
    assert keyring.received == {Z: ReceivedSecret(secret=SECRET, sequence=2)}
    assert delivery.readers == {"s": {A}}
    assert delivery.published == {"s": {Y: {A: Published(tips=(B,), first=3, marks=((4, 7, B),))}}}
    assert delivery.holdings == {
        "s": {A: ReportedHeads(read_to=9, time=1000, heads={A: ((7, B),)})}
    }
