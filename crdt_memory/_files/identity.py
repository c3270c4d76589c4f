"""When a row and a stored op say the same thing, so that writing the row would add nothing."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from typing import Any

from crdt_memory._model.op import DEFAULT_CONFIDENCE, DEFAULT_LAYERS, Op
from crdt_memory._model.replacement.changes import ADD
from crdt_memory._store import arguments
from crdt_memory_integrity import names
from crdt_memory_integrity.control_state import Voice
from crdt_memory_integrity.ops import Body

from .rows import FLAGS, ClaimRow, Row

_COMMON = ("kind", "user", "tenant", "origin", "evidence")
_CLAIM = ("subject", "value", "denial", "relation", "valid_from", "valid_to")
_NOTE = ("text", "thread", "speaker", "occurred", "key")
_PLACE = ("file", "section", "title")  # The metadata that says where a passage or a turn was found.
# 0.1 stored an expiry through a float of seconds, which put it less than this far out.
_EXPIRY_ERROR_MICROS = 64


def of_row(row: Row) -> bytes:
    """The fingerprint of the op that this agent would write for a row."""
    return _fingerprint({name: value for name, value in _fields(row) if value is not None}, b"")


def of_op(op: Op, me: Voice) -> list[bytes]:
    """The fingerprints of the rows that repeat an op. None repeats another agent's own word."""
    speaker = b"" if op.origin or op.signer == me else op.author
    found = [_fingerprint(op.body, speaker)]
    if op.expires is not None:
        for near in (op.expires - _EXPIRY_ERROR_MICROS, op.expires + _EXPIRY_ERROR_MICROS):
            if _millis(near) != _millis(op.expires):
                found.append(_fingerprint({**op.body, "expires": near}, speaker))
    if op.layer == "working":  # It has an expiry even if its row states none.
        found.append(_fingerprint({**op.body, "expires": None}, speaker))
    return found


def same_but_for_origin(row: Row, op: Op) -> bool:
    return of_row(replace(row, origin=None)) == _fingerprint({**op.body, "origin": None}, b"")


def same_but_for_expiry(row: Row, op: Op, me: Voice) -> bool:
    expires_at = None if op.expires is None else arguments.to_datetime(op.expires)
    return of_row(replace(row, expires_at=expires_at)) in of_op(op, me)


def file_of(metadata: Mapping[str, Any] | None) -> str | None:
    """The file that a record came from, if that was imported with its folder."""
    file = metadata.get("file") if metadata and "folder" in metadata else None
    return file if isinstance(file, str) else None


def _fields(row: Row) -> Iterator[tuple[str, Any]]:
    yield "tenant", row.tenant
    yield "expires", _time(row.expires_at)
    for name in ("user", "origin", "evidence", "confidence", "layer", "markers", "metadata"):
        yield name, getattr(row, name)
    if isinstance(row, ClaimRow):
        yield from {"kind": "claim", "subject": row.subject, "predicate": row.predicate}.items()
        yield from {"valid_from": _time(row.valid_from), "valid_to": _time(row.valid_to)}.items()
        yield from {"value": row.value, FLAGS.get(row.kind, "plain"): True}.items()
        yield "action", ADD if row.kind == "add" else None
    else:
        yield from {"kind": "note", "text": row.text, "occurred": _time(row.occurred_at)}.items()
        for name in ("about", "thread", "speaker", "key"):
            yield name, getattr(row, name)


def _time(moment: datetime | None) -> int | None:
    return arguments.optional_instant("time", moment)


def _millis(micros: int | None) -> int | None:
    return None if micros is None else (micros + 500) // 1000


def _fingerprint(body: Body, speaker: bytes) -> bytes:
    kind, metadata = body["kind"], body.get("metadata") or {}
    # A renamed document or chat is no news, and a note with no key would be held twice.
    # But a folder's notes each belong to one file, and go when that does.
    if kind == "note" and not body.get("key") and not file_of(metadata):
        metadata = {name: item for name, item in metadata.items() if name not in _PLACE}
    said = [body.get(name) for name in (*_COMMON, *(_CLAIM if kind == "claim" else _NOTE))]
    said += [
        speaker.hex(),
        _millis(body.get("expires")),
        names.loose(body.get("predicate", "")),
        body.get("confidence", DEFAULT_CONFIDENCE),
        body.get("layer", DEFAULT_LAYERS[kind]),
        sorted(set(body.get("markers", ()))),
        sorted(set(body.get("about", ()))),
        body.get("action") == ADD and not body.get("relation"),
        metadata,
    ]
    text = names.exact(json.dumps(said, sort_keys=True, ensure_ascii=False))
    return sha256(text.encode(errors="surrogatepass")).digest()[:16]
