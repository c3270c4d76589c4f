"""Sealing, and the frames that are built from it."""

import os

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nacl import bindings

from crdt_memory_integrity import sealing
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_integrity.limits import ENTRY_BYTES_MAX
from crdt_memory_integrity.refusal import Reason, Refused
from crdt_memory_sync.relay import messages
from crdt_memory_sync.relay.keyring import Keyring
from crdt_memory_sync.relay.messages import Entries, Report

ANN, BOB, EVE = (SigningKey(bytes([n]) * 32) for n in (1, 2, 3))
FLEET, SECRET = bytes(32), bytes(range(32))
READERS = frozenset((ANN.public, BOB.public))


def ring(key, fleet=FLEET):
    return Keyring(key, fleet, os.urandom)


def opened(keyring, frames):
    return [keyring.open(frame.data, 1) for frame in frames][-1].message


@given(st.binary(min_size=32, max_size=32))
def test_the_sealing_key_is_the_one_that_libsodium_derives(seed):
    key = SigningKey(seed)
    expected = bindings.crypto_sign_ed25519_pk_to_curve25519(key.public)
    assert sealing.sealing_key(key.public).public_bytes_raw() == expected
    assert sealing.opening_key(key).public_key().public_bytes_raw() == expected


def test_a_wrapped_secret_opens_for_its_reader_and_context_only():
    wrapped = sealing.wrap(SECRET, BOB.public, b"here")
    assert sealing.unwrap(wrapped, sealing.opening_key(BOB), b"here") == SECRET
    assert sealing.unwrap(wrapped, sealing.opening_key(BOB), b"there") is None
    assert sealing.unwrap(wrapped, sealing.opening_key(EVE), b"here") is None
    assert sealing.unwrap(bytes(len(wrapped)), sealing.opening_key(BOB), b"here") is None


@pytest.mark.parametrize("weak", [bytes(32), (1).to_bytes(32, "little"), b"\xff" * 32, b"short"])
def test_nothing_is_wrapped_for_a_weak_key(weak):
    assert sealing.wrap(SECRET, weak, b"") is None


def test_no_changed_or_cut_frame_opens():
    key_frame, frame = ring(ANN).seal("shared", READERS, Entries((b"entry",)))
    bob = ring(BOB)
    assert opened(bob, [key_frame, frame]).content == Entries((b"entry",))
    frame = frame.data
    for at in range(len(frame)):
        for spoilt in (frame[:at], frame[:at] + bytes([frame[at] ^ 1]) + frame[at + 1 :]):
            with pytest.raises(Refused):
                bob.open(spoilt, 2)


@pytest.mark.parametrize("keyring", [ring(EVE), ring(BOB, fleet=b"\1" * 32)])
def test_frames_do_not_open_for_another_agent_or_fleet(keyring):
    with pytest.raises(Refused):
        opened(keyring, ring(ANN).seal("shared", READERS, Entries(())))


def test_a_reader_cannot_pose_as_the_sender():
    poser = SigningKey(bytes([2]) * 32)
    poser.public = ANN.public
    with pytest.raises(Refused) as refusal:
        opened(ring(BOB), ring(poser).seal("shared", READERS, Entries(())))
    assert refusal.value.reason == Reason.BAD_SIGNATURE


def test_a_secret_is_kept_until_the_readers_change():
    ann = ring(ANN)
    counts = [len(ann.seal("shared", one, Entries(()))) for one in (READERS, READERS)]
    assert counts == [2, 1]
    assert len(ann.seal("shared", READERS - {BOB.public}, Entries(()))) == 2


def test_the_largest_messages_fit_in_a_nats_message_even_as_base64():
    entries = Entries((*[bytes(messages.MESSAGE_BYTES // 1024)] * 1023, bytes(ENTRY_BYTES_MAX)))
    heads = ((FLEET, 2**61, FLEET),) * messages.REPORTED_HEADS_MAX
    for content in (entries, Report(bytes(16), 2**61, 0, heads, (FLEET,) * 1024)):
        frames = ring(ANN).seal("s" * 1024, READERS, content)
        assert opened(ring(BOB), frames).content == content
    assert messages.FRAME_BYTES_MAX * 4 / 3 + 4096 < 2**20


VALUES = st.recursive(
    st.none() | st.integers(-1, 70) | st.text(max_size=3) | st.sampled_from([bytes(16), FLEET]),
    lambda inner: st.lists(inner, max_size=5),
)


@given(st.integers(-1, 7), VALUES)
def test_a_message_is_either_refused_or_read_as_it_was_written(kind, content):
    raw = msgpack.packb([FLEET, "shared", bytes(16), kind, content])
    try:
        message = messages.decode(raw)
    except Refused as refused:
        assert refused.reason == Reason.MALFORMED
    else:
        known = message and [FLEET, "shared", bytes(16), kind, content[: len(message.content)]]
        assert kind > 5 if message is None else messages.encode(message) == msgpack.packb(known)
