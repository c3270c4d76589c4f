"""Writes docs/vectors.json. Built from docs/format.md with no code of the product's.

python tests/integrity/make_vectors.py
"""

import json
from hashlib import sha256
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgpack import packb

PATH = Path(__file__).parents[2] / "docs" / "vectors.json"
SEED = bytes(range(32))
KEY = Ed25519PrivateKey.from_private_bytes(SEED)
FLEET = KEY.public_key().public_bytes_raw()
CLAIM = {"kind": "claim", "subject": "acme", "predicate": "plan", "value": "pro"}


def hashed(label, data):
    return sha256(f"crdt-memory/{label}\0".encode() + data).digest()


def payload(body, flag=0):
    return bytes([flag]) + bytes(16) + (body if isinstance(body, bytes) else packb(body))


def commitment(op):
    return op[0] if isinstance(op, list) else op[:1] + hashed("body", op)


def header(ops, **changes):
    fields = {
        "format": 1,
        "fleet": FLEET,
        "space": "shared",
        "author": FLEET,
        "grant": FLEET,
        "position": 0,
        "parent": None,
        "time": 1_800_000_000_000_000,
        "ops": hashed("ops", b"".join(map(commitment, ops))),
    }
    return packb(list({**fields, **changes}.values()))


def entry(ops, *, signed=None, signature=None, label="entry", key=KEY, **changes):
    signed = signed or header(ops, **changes)
    return packb([signed, signature or key.sign(f"crdt-memory/{label}\0".encode() + signed), ops])


def public(key):
    return key.public_key().public_bytes_raw()


def accepted(name, op, status):
    return {
        "name": name,
        "entry": entry([op]).hex(),
        "hash": hashed("entry", header([op])).hex(),
        "op": hashed("op", FLEET + b"shared" + commitment(op)).hex(),
        "status": status,
    }


class Signed:
    """An entry of format 2 with one op, under the grant that another such entry issued."""

    def __init__(self, body, key=KEY, under=None, after=None, **changes):
        control = body["kind"] != "claim"
        op, space = payload(body, int(control)), "@control" if control else "shared"
        self.position = after.position + 1 if after else 0
        fields = {"format": 2, "space": space, "author": public(key), "position": self.position}
        fields |= {"grant": under.op if under else FLEET, "parent": after and after.hash, **changes}
        self.raw = entry([op], key=key, **fields)
        self.parent = after.hash if after else bytes(32)
        self.hash = hashed("entry", header([op], **fields))
        self.op = hashed("op", public(key) + space.encode() + commitment(op))


def history(name, members, *steps):
    """Each step is an entry, and its op's status at the end, "absent", or a reason to refuse it."""
    return {
        "name": name,
        "entries": [{"entry": s.raw.hex(), "op": s.op.hex(), "outcome": end} for s, end in steps],
        "members": sorted(public(key).hex() for key in (KEY, *members)),
    }


def histories():
    old, new, thief = (Ed25519PrivateKey.from_private_bytes(bytes([n]) * 32) for n in (1, 2, 3))
    terms = {"kind": "grant", "key": public(old), "name": "w", "role": "writer"}
    terms["spaces"] = ["shared"]
    grant, voiced = Signed(terms), Signed({**terms, "voice": "desk"})
    early = Signed(CLAIM, old, grant, time=10)
    late = Signed({**CLAIM, "value": "free"}, old, grant, early, time=11)
    ends = {"grant": grant.op, "heads": {"shared": [early.hash]}}

    def rotation(key, prover, **changes):
        proof = prover.sign(b"crdt-memory/rotate\0" + FLEET + grant.op)
        body = {"kind": "rotate", **ends, "key": public(key), "proof": proof, **changes}
        return Signed(body, old, grant)

    def revocation(**fields):
        return Signed({"kind": "revoke", **ends, **fields}, after=grant), "valid"

    leave, rotate = {"kind": "leave", **ends}, rotation(new, new)
    start, as_old = [(grant, "valid"), (early, "valid")], {**CLAIM, "voice": public(old)}
    invite = Signed(
        {"kind": "invite", "hash": bytes(32), "role": "writer", "uses": 1, "expires": 0}
    )
    return [
        history(
            "an op must repeat its grant's voice, in format 2",
            [old],
            (voiced, "valid"),
            (Signed({**CLAIM, "voice": "desk"}, old, voiced), "valid"),
            (Signed(CLAIM, old, voiced), "void"),
            (Signed({**CLAIM, "voice": "other"}, old, voiced), "void"),
            (Signed({**CLAIM, "value": 1, "voice": "desk"}, old, voiced, format=1), "void"),
        ),
        history("a voice in format 1", [], (Signed({**terms, "voice": "desk"}, format=1), "void")),
        history("leaving", [], *start, (late, "void"), (Signed(leave, old, grant), "valid")),
        history(
            "a writer's other control entries",
            [old],
            *start,
            (Signed(leave, old, grant, format=1), "not-granted"),
            (Signed({**leave, "grant": FLEET}, old, grant), "not-granted"),
            (Signed({"kind": "upgrade"}, old, grant), "not-granted"),
        ),
        history(
            "a rotated key speaks for the old one",
            [new],
            *start,
            (late, "void"),
            (rotate, "valid"),
            (Signed(as_old, new, rotate), "valid"),
            (Signed(CLAIM, new, rotate), "void"),
        ),
        history("a bad proof", [old], *start, (rotation(new, old), "valid"), (late, "valid")),
        history(
            "two departures both count",
            [new, thief],
            *start,
            (rotate, "valid"),
            (rotation(thief, thief, heads={}), "valid"),
        ),
        history(
            "a rotation that a revocation does not accept",
            [],
            *start,
            (rotate, "void"),
            (Signed(as_old, new, rotate), "void"),
            revocation(),
        ),
        history("an expiry", [], *start, (late, "void"), revocation(heads={}, until=10)),
        history(
            "a use of an invite",
            [old],
            (invite, "valid"),
            (Signed({**terms, "invite": invite.op}, after=invite), "valid"),
        ),
        history("a use of no invite", [], (Signed({**terms, "invite": invite.op}), "valid")),
    ]


def checkpoint_histories():
    writer, admin = (Ed25519PrivateKey.from_private_bytes(bytes([n]) * 32) for n in (1, 2))
    terms = {"kind": "grant", "name": "w", "spaces": ["shared"]}
    grant = Signed({**terms, "key": public(writer), "role": "writer"})
    second = Signed({**terms, "key": public(admin), "role": "admin"}, after=grant)
    chain = []
    for value in range(4):
        chain.append(Signed({**CLAIM, "value": value}, writer, grant, chain[-1] if chain else None))
    first, a, b, last = chain
    fork = Signed({**CLAIM, "value": "fork"}, writer, grant, a)
    start, members = [(grant, "valid"), (second, "valid"), (first, "valid")], [writer, admin]

    def dropping(*run, parent=None, **fields):
        named = [parent or run[0].parent, *(each.hash for each in run)]
        runs = [[run[0].position, len(run)], b"".join(each[:8] for each in named)]
        body = {"kind": "checkpoint", "space": "shared", "entries": {public(writer): runs}}
        return {**body, **(fields or {"before": 0})}

    def ends(outcome):
        return [(a, outcome), (b, outcome), (last, "valid")]

    whole, part = Signed(dropping(a, b), admin, second), Signed(dropping(a, parts=[]), after=second)
    body = {"kind": "checkpoint", "space": "shared", "before": 0}
    body["ops"] = {public(writer): [[a.position, a.hash[:8], [0]]]}
    short = dropping(a, b) | {"entries": {public(writer): [[1, 2], bytes(16)]}}
    rollback = {"kind": "revoke", "grant": grant.op, "heads": {"shared": [a.hash]}}
    return [
        history("a checkpoint", members, *start, *ends("absent"), (whole, "valid")),
        history(
            "a fork from under a bridge",
            members,
            *start,
            *ends("absent"),
            (whole, "valid"),
            (fork, "valid"),
        ),
        history(
            "rival checkpoints",
            members,
            *start,
            *ends("absent"),
            (Signed(dropping(a), after=second), "valid"),
            (Signed(dropping(b), admin, second), "valid"),
        ),
        history(
            "a dropped body",
            members,
            *start,
            (a, "dropped"),
            (Signed(body, after=second), "valid"),
        ),
        history("a part alone", members, *start, *ends("valid"), (part, "valid")),
        history(
            "a checkpoint in parts",
            members,
            *start,
            *ends("absent"),
            (part, "valid"),
            (Signed(dropping(b, before=0, parts=[part.op]), after=part), "valid"),
        ),
        history(
            "a checkpoint with a false parent",
            members,
            *start,
            *ends("valid"),
            (Signed(dropping(a, parent=last.hash), after=second), "valid"),
        ),
        history(
            "a checkpoint with too few fingerprints",
            members,
            *start,
            *ends("valid"),
            (Signed(short, after=second), "ignored"),
        ),
        history(
            "a writer's checkpoint",
            members,
            *start,
            *ends("valid"),
            (Signed(dropping(a, b), writer, grant), "not-granted"),
        ),
        history(
            "a revoked admin's checkpoint",
            [writer],
            *start,
            (Signed({"kind": "revoke", "grant": second.op, "heads": {}}, after=second), "valid"),
            (whole, "void"),
            *ends("valid"),
        ),
        history(
            "a false link beside a void checkpoint's true one",
            [writer],
            *start,
            (lie := Signed(dropping(a, parent=last.hash), after=second), "valid"),
            (Signed({"kind": "revoke", "grant": second.op, "heads": {}}, after=lie), "valid"),
            (Signed(dropping(a), admin, second), "void"),
            *((b, "valid"), (last, "valid")),
        ),
        history(
            "a false parent at position 0",
            members,
            *start[:2],
            (Signed(dropping(first, parent=last.hash), after=second), "valid"),
            (a, "absent"),
        ),
        history(
            "a revocation whose head is dropped",
            [admin],
            *start,
            *((a, "absent"), (b, "absent"), (last, "void")),
            (whole, "valid"),
            (Signed(rollback, after=second), "valid"),
        ),
    ]


def vectors():
    op = payload(CLAIM)
    good, identity = entry([op]), (1).to_bytes(32, "little")
    nested = "x"
    for _ in range(33):
        nested = [nested]
    refused = {
        "empty": (b"", "malformed"),
        "cut short": (good[:-1], "malformed"),
        "a byte too many": (good + b"\0", "malformed"),
        "longer encoding of the entry": (b"\xdc\0\3" + good[1:], "malformed"),
        "longer encoding of the header": (
            entry([op], signed=b"\xdc\0\x09" + header([op])[1:]),
            "malformed",
        ),
        "no ops": (entry([]), "malformed"),
        "tenth header field": (entry([op], extra=0), "malformed"),
        "format 0": (entry([op], format=0), "malformed"),
        "format true": (entry([op], format=True), "malformed"),
        "empty space": (entry([op], space=""), "malformed"),
        "negative position": (entry([op], position=-1), "malformed"),
        "parent at position 0": (entry([op], parent=bytes(32)), "malformed"),
        "no parent at position 1": (entry([op], position=1), "malformed"),
        "time as a float": (entry([op], time=1.5), "malformed"),
        "time after the year 9999": (entry([op], time=2**62), "malformed"),
        "payload with no body": (entry([payload(b"")]), "malformed"),
        "payload flag 2": (entry([payload(CLAIM, 2)]), "malformed"),
        "short commitment": (entry([[bytes(32)]]), "malformed"),
        "format 3": (entry([op], format=3), "newer-format"),
        "another fleet": (entry([op], fleet=bytes(range(1, 33))), "foreign-fleet"),
        "identity key": (entry([op], author=identity, signature=identity + bytes(32)), "weak-key"),
        "order-4 key": (entry([op], author=bytes(32)), "weak-key"),
        "zero signature": (entry([op], signature=bytes(64)), "bad-signature"),
        "signed under another label": (entry([op], label="other"), "bad-signature"),
        "changed value": (
            entry([payload({**CLAIM, "value": "free"})], signed=header([op])),
            "altered-ops",
        ),
        "added op": (entry([op, op], signed=header([op])), "altered-ops"),
        "permanent op with no body": (entry([[commitment(payload(CLAIM, 1))]]), "missing-body"),
        "control op with no body": (entry([[commitment(op)]], space="@control"), "missing-body"),
        "private space": (entry([op], space="private"), "not-held"),
    }
    ignored = {
        "unknown kind": payload({"kind": "dream"}),
        "unknown field": payload({**CLAIM, "mood": "calm"}),
        "missing field": payload({"kind": "claim", "subject": "acme"}),
        "body that is not MessagePack": payload(b"\xc1"),
        "confidence over 1": payload({**CLAIM, "confidence": 1.5}),
        "value that is not a number": payload({**CLAIM, "value": float("nan")}),
        "value nested 33 deep": payload({**CLAIM, "value": nested}),
        "another agent's origin": payload({**CLAIM, "origin": "agent:billing"}),
        "claim flagged permanent": payload(CLAIM, 1),
        "grant outside the control space": payload(
            {"kind": "grant", "key": FLEET, "name": "x", "role": "admin"}, 1
        ),
    }
    return {
        "seed": SEED.hex(),
        "fleet": FLEET.hex(),
        "accepted": [
            accepted("a claim", op, "valid"),
            accepted("the same claim with no body", [commitment(op)], "gap"),
            *(accepted(name, bad, "ignored") for name, bad in ignored.items()),
        ],
        "histories": histories() + checkpoint_histories(),
        "refused": [
            {"name": name, "entry": raw.hex(), "reason": reason}
            for name, (raw, reason) in refused.items()
        ],
    }


if __name__ == "__main__":
    PATH.write_text(json.dumps(vectors(), indent=1) + "\n")
