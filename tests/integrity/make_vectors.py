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


def entry(ops, *, signed=None, signature=None, label="entry", **changes):
    signed = signed or header(ops, **changes)
    return packb([signed, signature or KEY.sign(f"crdt-memory/{label}\0".encode() + signed), ops])


def accepted(name, op, status):
    return {
        "name": name,
        "entry": entry([op]).hex(),
        "hash": hashed("entry", header([op])).hex(),
        "op": hashed("op", FLEET + b"shared" + commitment(op)).hex(),
        "status": status,
    }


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
        "refused": [
            {"name": name, "entry": raw.hex(), "reason": reason}
            for name, (raw, reason) in refused.items()
        ],
    }


if __name__ == "__main__":
    PATH.write_text(json.dumps(vectors(), indent=1) + "\n")
