"""Protocol 1 and its invites, written out from docs/wire.md. Released peers speak exactly this."""

import base64
from hashlib import sha256

from msgpack import packb

from crdt_memory_integrity.keys import SigningKey
from crdt_memory_sync import frames, tls
from crdt_memory_sync import messages as m
from crdt_memory_sync.heads import Heads
from crdt_memory_sync.invite import Invite, decode_invite, encode_invite
from crdt_memory_sync.log import Head, Problem

A, B, C = (bytes([n]) * 32 for n in (1, 2, 3))
X, Y, Z = (bytes([n]) * 16 for n in (4, 5, 6))
HEAD, LISTED = Head(space="shared", author=A, position=7, hash=B), ["shared", A, 7, B]


def test_the_messages():
    invite = m.Redeem(secret=Z, name="billing")
    replies = (m.RangeReply(), m.RangeReply(heads=(HEAD,)), m.RangeReply(parts=(Y,) * 16))
    pairs = [
        (
            m.Hello(
                fleet_tag=X, knows_you=True, instance=Y, serial=9, address="h:1", invite=invite
            ),
            [0, X, True, Y, 9, "h:1", [Z, "billing"]],
        ),
        (m.Proof(page=0, pages=2, entries=(b"e",)), [1, 0, 2, [b"e"]]),
        (m.Bye(reason="done", detail="Enough."), [2, "done", "Enough."]),
        (m.Have(heads=(HEAD,), entries=(b"e",)), [3, [LISTED], [b"e"]]),
        (
            m.Compare(request=9, ranges=(m.Range(prefix="a7", fingerprint=X),), gaps=Y),
            [4, 9, [["a7", X]], Y],
        ),
        (
            m.Compared(request=9, replies=replies, gaps=X),
            [5, 9, [[None, None], [[LISTED], None], [None, [Y] * 16]], X],
        ),
        (m.Want(request=9, wanted=(m.WantedEntry(target=A, have=(B,)),)), [6, 9, [[A, [B]]]]),
        (m.Entries(request=9, entries=(b"e",), done=1, resume=A), [7, 9, [b"e"], 1, A]),
        (
            m.Unmet(heads=(HEAD,), problem=Problem(reason="withheld", detail="No.")),
            [8, [LISTED], ["withheld", "No."]],
        ),
        (m.WantBodies(request=9, ids=(A,)), [9, 9, [A]]),
        (
            m.Bodies(request=9, bodies=(m.Body(id=A, payload=b"p"),), done=1),
            [10, 9, [[A, b"p"]], 1],
        ),
        (m.Peers(contacts=(m.Contact(key=A, address="h:1"),)), [11, [[A, "h:1"]]]),
    ]
    for message, fields in pairs:
        assert frames.encode(message) == packb(fields)
        assert frames.decode(packb(fields)) == message


def test_the_openings():
    key, challenge = SigningKey(C), b"crdt-memory sync\1" + A
    mine = b"crdt-memory sync\1" + B + key.public
    signature = key.private.sign(b"crdt-memory/caller\0" + B + challenge + mine)
    assert tls.caller_key(B, challenge, mine + signature) == key.public
    assert (len(challenge), len(mine + signature)) == (tls.CHALLENGE_BYTES, tls.RESPONSE_BYTES)


def test_ranges_and_their_fingerprints():
    heads, listed = Heads(), [Head(space, A, 0, C) for space in ("shared", "@control", "légal")]
    listed = [head._replace(hash=bytes([n]) * 32) for n, head in enumerate(listed)]
    for head in listed:
        heads.replace(head.chain, (head,))
    keyed = sorted(
        (sha256(A + head.space.encode()).digest()[:8].hex() + head.hash.hex(), head.hash)
        for head in listed
    )
    ranges = heads.within(None)
    assert ranges.fingerprint("") == sha256(b"".join(one for _, one in keyed)).digest()[:16]
    for key, one in keyed:
        assert ranges.fingerprint(key) == sha256(one).digest()[:16]


def test_an_invite():
    packed = packb([A, B, X, "desk.example.org:7400"])
    checked = packed + sha256(b"crdt-memory/invite\0" + packed).digest()[:4]
    line = "crdtm1x" + base64.b32encode(checked).decode().rstrip("=").lower()
    invite = Invite(fleet=A, issuer=B, secret=X, address="desk.example.org:7400")
    assert (encode_invite(invite), decode_invite(line)) == (line, invite)
