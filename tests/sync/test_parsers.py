"""Frames, invites and addresses: whatever comes in, a value or a refusal comes out."""

from contextlib import suppress

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crdt_memory_integrity import limits
from crdt_memory_integrity.refusal import Refused
from crdt_memory_sync import frames
from crdt_memory_sync import messages as m
from crdt_memory_sync.addresses import as_seen_from_here, is_address, split_address
from crdt_memory_sync.invite import Invite, decode_invite, encode_invite
from crdt_memory_sync.log import Head, Problem
from tests.sync.wire import Wire

HASH, SHORT = bytes(range(32)), bytes(16)
HEAD = Head("shared", HASH, 3, HASH)
MESSAGES = [
    m.Hello(SHORT, True, SHORT, 1, "[::1]:7400", m.Redeem(SHORT, "billing")),
    m.Proof(0, 1, (b"entry",)),
    m.Bye("done", "enough"),
    m.Have((HEAD,), (b"entry",)),
    m.Compare(1, (m.Range("a7", SHORT),), SHORT),
    m.Compared(
        1, (m.RangeReply(), m.RangeReply(heads=(HEAD,)), m.RangeReply(parts=(SHORT,) * 16)), SHORT
    ),
    m.Want(1, (m.WantedEntry(HASH, (HASH,)),)),
    m.Entries(1, (b"entry",), 0, HASH),
    m.Unmet((HEAD,), Problem("withheld", "nothing came")),
    m.WantBodies(1, (HASH,)),
    m.Bodies(1, (m.Body(HASH, b"payload"),), 1),
    m.Peers((m.Contact(HASH, "agent.internal:7400"),)),
    m.Releases(1000, ((HASH, 2, "0.2", bytes(64)),)),
    m.Probe(SHORT, "shared", (HEAD,)),
    m.Echo(SHORT, 1, (HEAD,)),
]
INVITE = Invite(HASH, HASH, SHORT, "127.0.0.1:7400")


def reason(parse, text):
    with pytest.raises(Refused) as refused:
        parse(text)
    return refused.value.reason


def test_every_message_survives_the_trip():
    assert tuple(map(type, MESSAGES)) == m.Message.__args__
    for message in MESSAGES:
        frame = frames.encode(message)
        assert frames.decode(frame) == message and type(frames.decode(frame)) is type(message)


def test_every_cut_frame_is_refused():
    for frame in map(frames.encode, MESSAGES):
        assert {reason(frames.decode, frame[:cut]) for cut in range(len(frame))} == {"malformed"}


@pytest.mark.parametrize(
    ("frame", "why"),
    [
        (bytes(1024 * 1024), "too-large"),
        (msgpack.packb([99]), "newer-format"),
        (b"\x91" * 100_000, "malformed"),
        (b"\xdd\xff\xff\xff\xff", "malformed"),
        (b"\xc6\xff\xff\xff\xff", "malformed"),
        (msgpack.packb([True, 0, 1, []]), "malformed"),
        (msgpack.packb([2, "done", "\x1b[2J"]), "malformed"),
        (msgpack.packb([3, [HEAD] * (m.HEADS_MAX + 1), []]), "malformed"),
        (msgpack.packb([3, [HEAD._replace(position=-1)], []]), "malformed"),
        (msgpack.packb([3, [HEAD._replace(space="x" * 1025)], []]), "malformed"),
        (msgpack.packb([11, [[HASH, "no port"]]]), "malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_frames_are_refused_by_name(frame, why):
    assert reason(frames.decode, frame) == why


def test_the_largest_messages_that_can_be_built_fit_in_a_frame():
    head = Head("x" * limits.NAME_BYTES_MAX, HASH, 2**61, HASH)
    small = (bytes((m.PAGE_BYTES - 1) // (m.PAGE_ENTRIES_MAX - 1)),) * (m.PAGE_ENTRIES_MAX - 1)
    listed = m.RangeReply(heads=(head,) * m.LISTED_HEADS_MAX)
    for message in (
        m.Have((head,) * m.HEADS_MAX, (bytes(1024),) * 64),
        m.Entries(1, (*small, bytes(limits.ENTRY_BYTES_MAX)), 0, HASH),
        m.Compared(1, (listed,) * (m.HEADS_MAX // m.LISTED_HEADS_MAX + 1), SHORT),
        m.Want(1, (m.WantedEntry(HASH, (HASH,) * m.LOCATOR_HASHES_MAX),) * m.WANTS_MAX),
    ):
        assert frames.decode(frames.encode(message)) == message


def test_no_changed_byte_of_any_message_upsets_a_node():
    wire = Wire()
    other = wire.spawn("other")
    wire.start("founder")
    wire.start("other", "founder")
    node, upset = wire.nodes["founder"], 0
    for frame in map(frames.encode, MESSAGES):
        for at in range(len(frame)):
            changed = frame[:at] + bytes([frame[at] ^ 1]) + frame[at + 1 :]
            if not node.state.open_links():
                upset += 1
                wire.start("other", "founder")
                wire.run(0.1)
            node.receive(node.state.open_links()[-1].number, changed, wire.now)
    other.believe("acme", "plan", "pro")
    wire.run(40)
    assert upset and wire.agree() and wire.founder.verify().ok


@given(st.binary(max_size=200), st.text(max_size=200))
def test_noise_raises_nothing_but_a_refusal(noise, text):
    with suppress(Refused):
        assert frames.decode(frames.encode(message := frames.decode(noise))) == message
    assert reason(decode_invite, text) == reason(decode_invite, "crdtm1x" + text) == "malformed"


def test_an_invite_is_one_word_and_survives_being_wrapped_in_an_email():
    line = encode_invite(INVITE)
    assert line.isalnum() and line.isascii()
    assert decode_invite(f"  {line[:70]}\r\n {line[70:]}\n") == INVITE


def test_a_changed_or_cut_invite_is_refused():
    line = encode_invite(INVITE)
    for at in range(len("crdtm1x"), len(line)):
        typo = line[:at] + ("b" if line[at] == "a" else "a") + line[at + 1 :]
        assert reason(decode_invite, typo) == reason(decode_invite, line[:at]) == "malformed"
    assert reason(decode_invite, line.replace("crdtm1", "crdtm3")) == "newer-format"


def test_addresses():
    assert split_address("[fe80::1%eth0]:80") == ("fe80::1%eth0", 80)
    for bad in ("", "host", ":80", "host:0", "host:65536", "::1:80", "a b:80", "a..b:1", "h:80\n"):
        assert not is_address(bad), bad
    assert not any(map(is_address, ["[..]:80", "[12]:80", "[:::]:80", "[10.0.0.5]:80"]))
    assert as_seen_from_here("[0::0]:7400", "2001:db8::7") == "[2001:db8::7]:7400"
    assert as_seen_from_here("127.example.org:7400", "192.0.2.7") == "127.example.org:7400"
    assert as_seen_from_here("0.0.0.0:7400", "192.0.2.7") == "192.0.2.7:7400"
    assert as_seen_from_here("127.0.0.1:7400", "192.0.2.7") is None
    assert as_seen_from_here("127.0.0.1:7400", "127.0.0.1") == "127.0.0.1:7400"
