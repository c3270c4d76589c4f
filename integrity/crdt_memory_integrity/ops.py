"""What an op may say. One that fits no schema is kept and relayed, and ignored whole."""

from collections.abc import Iterable
from typing import Any

import msgpack

from . import limits, shapes
from .board_ops import BOARD_SCHEMAS
from .checkpoint_ops import CHECKPOINT_SCHEMA
from .entry import BODY_OFFSET, ERASABLE, PERMANENT
from .names import CONTROL
from .shapes import PROVENANCE, Check, Schema

Body = dict[str, Any]

ROLES = ("admin", "writer", "reader")
LAYERS = ("working", "episodic", "semantic", "procedural")
ACTIONS = ("add", "replace", "end", "deny")
STATED_MARKERS = ("inferred", "assumed", "ambiguous", "confirmed", "constraint")

_ids = shapes.list_of(shapes.digest, limits.TARGETS_MAX)


_STATEMENT: dict[str, Check] = {
    **PROVENANCE,
    "confidence": shapes.probability,
    "markers": shapes.list_of(shapes.one_of(*STATED_MARKERS), len(STATED_MARKERS)),
    "because": shapes.list_of(shapes.digest, limits.PREMISES_MAX),
    "evidence": shapes.text,
    "metadata": shapes.json_object,
    "layer": shapes.one_of(*LAYERS),
    "expires": shapes.instant,
    "credit": shapes.name,
    "credit_tenant": shapes.name,
    "replaces": _ids,
    "supersedes": _ids,
}
_SLOT: dict[str, Check] = {"subject": shapes.name, "predicate": shapes.name}
_MARK = Schema({**PROVENANCE, "targets": _ids}, frozenset({"targets"}))


def _heads(value: Any) -> bool:
    return type(value) is dict and all(map(shapes.name, value)) and all(map(_ids, value.values()))


def _control(fields: dict[str, Check], *required: str) -> Schema:
    return Schema(fields, frozenset(required), permanent=True, control=True)


def _positive(value: Any) -> bool:
    return type(value) is int and value > 0


_TERMS: dict[str, Check] = {
    "name": shapes.name,
    "role": shapes.one_of(*ROLES),
    "spaces": shapes.list_of(shapes.name, limits.TARGETS_MAX),
    "origins": _ids,
    "voice": shapes.voice,
    "expires": shapes.instant,
}
_ENDS_GRANT: dict[str, Check] = {"grant": shapes.digest, "heads": _heads}

SCHEMAS: dict[str, Schema] = {
    "claim": Schema(
        {
            **_STATEMENT,
            **_SLOT,
            "value": shapes.json_value,
            "relation": shapes.flag,
            "denial": shapes.flag,
            "revision": shapes.flag,
            "action": shapes.one_of(*ACTIONS),
            "beside": shapes.flag,
            "valid_from": shapes.instant,
            "valid_to": shapes.instant,
        },
        frozenset({"subject", "predicate", "value"}),
    ),
    "note": Schema(
        {
            **_STATEMENT,
            "text": shapes.text,
            "about": shapes.list_of(shapes.name, 256),
            "thread": shapes.name,
            "speaker": shapes.name,
            "occurred": shapes.instant,
            "key": shapes.name,
        },
        frozenset({"text"}),
    ),
    "experience": Schema(
        {
            **PROVENANCE,
            "request": shapes.text,
            "response": shapes.text,
            "failed": shapes.flag,
            "vouched": shapes.flag,
            "credit_tenant": shapes.name,
        },
        frozenset({"request", "response"}),
    ),
    "open": Schema({**PROVENANCE, **_SLOT, "seen": _ids}, frozenset(_SLOT)),
    "retract": _MARK,
    "archive": _MARK,
    "restore": _MARK,
    "erase": Schema(
        {"targets": _ids, "dead": _ids, "voice": shapes.voice},
        frozenset({"targets"}),
        permanent=True,
    ),
    **BOARD_SCHEMAS,
    "lease": Schema(
        {
            **PROVENANCE,
            "name": shapes.name,
            "token": shapes.digest,
            "held": shapes.flag,
            "since": shapes.instant,
            "expires": shapes.instant,
            "replaces": _ids,
        },
        frozenset({"name", "token"}),
    ),
    "found": _control({"name": shapes.name}, "name"),
    "grant": _control(
        {**_TERMS, "key": shapes.digest, "invite": shapes.digest}, "key", "name", "role"
    ),
    "invite": _control(
        {**_TERMS, "hash": shapes.digest, "uses": _positive, "member_ttl": _positive},
        "hash",
        "role",
        "uses",
        "expires",
    ),
    "withdraw": _control({"hash": shapes.digest}, "hash"),
    "revoke": _control({**_ENDS_GRANT, "until": shapes.instant}, *_ENDS_GRANT),
    "leave": _control(_ENDS_GRANT, *_ENDS_GRANT),
    "rotate": _control(
        {**_ENDS_GRANT, "key": shapes.digest, "proof": shapes.signature},
        *_ENDS_GRANT,
        "key",
        "proof",
    ),
    "upgrade": _control({}),
    "checkpoint": CHECKPOINT_SCHEMA,
    "policy": _control(
        {"topic": shapes.name, "name": shapes.digest, "value": shapes.data, "replaces": _ids},
        "topic",
        "name",
    ),
}

DEPARTURES = ("leave", "rotate")
"""The control ops by which any member ends its own grant."""
VOICED_KINDS = frozenset(
    kind for kind, s in SCHEMAS.items() if "voice" in s.fields and not s.control
)

# What 0.1 does not understand: whole kinds, and (kind, field) pairs.
_LEVEL_2_KINDS = frozenset({*DEPARTURES, "upgrade", "invite", "withdraw", "lease", "checkpoint"})
_LEVEL_2_FIELDS = frozenset(
    {(kind, "voice") for kind in (*VOICED_KINDS, "grant")}
    | {(kind, "credit_tenant") for kind in ("claim", "note", "experience")}
    | {("edit", "tenant_hash"), ("experience", "vouched")}
    | {("grant", "expires"), ("grant", "invite"), ("revoke", "until")}
    | {("claim", "action"), ("claim", "beside")}
)

_CHECKS = {kind: {**schema.fields, "kind": shapes.text} for kind, schema in SCHEMAS.items()}


def encode_payload(body: Body, salt: bytes) -> bytes:
    """The bytes to commit to. This checks nothing: `decode_body` is the judge."""
    flag = PERMANENT if SCHEMAS[body["kind"]].permanent else ERASABLE
    packed: bytes = msgpack.packb(body)
    return flag + salt + packed


def encode_payloads(kind: str, bodies: Iterable[Body], salts: Iterable[bytes]) -> list[bytes]:
    """As `encode_payload`, for many ops of one kind."""
    flag, pack = PERMANENT if SCHEMAS[kind].permanent else ERASABLE, msgpack.Packer().pack
    return [flag + salt + pack(body) for body, salt in zip(bodies, salts, strict=True)]


def unpack_body(payload: bytes) -> Body:
    """The body of a payload that has passed `decode_body` before."""
    body: Body = msgpack.unpackb(payload[BODY_OFFSET:])
    return body


def decode_body(payload: bytes, space: str) -> Body | None:
    """The op's body, or None if it must be ignored. Never raises."""
    try:
        body = msgpack.unpackb(payload[BODY_OFFSET:], max_ext_len=0)
    except (ValueError, TypeError, RecursionError, msgpack.UnpackException):
        return None
    if type(body) is not dict or type(kind := body.get("kind")) is not str:
        return None
    schema = SCHEMAS.get(kind)
    if schema is None or schema.permanent != payload[0] or schema.control != (space == CONTROL):
        return None
    return body if schema.required <= body.keys() and bad_field(body) is None else None


def level_of(body: Body) -> int:
    """The lowest level of a fleet in which the op counts."""
    kind = body["kind"]
    newer = kind in _LEVEL_2_KINDS or any((kind, field) in _LEVEL_2_FIELDS for field in body)
    tenants_own = "tenant" in body and "user" not in body  # 0.1 would show it to everybody.
    return 2 if newer or tenants_own else 1


def bad_field(body: Body) -> str | None:
    """The first field that the schema of the body's kind does not allow."""
    checks = _CHECKS[body["kind"]]
    for field, value in body.items():
        check = checks.get(field)
        if check is None or not check(value):
            return field
    return None
