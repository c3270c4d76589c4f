"""The fold, written a second time: slowly, from the rules, over a whole set of entries at once.

It shares only the entry format and the op schemas with the real fold. It keeps no state between
entries, so it cannot depend on their order.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from crdt_memory_integrity.entry import ERASABLE, Entry
from crdt_memory_integrity.names import CONTROL, name_hash
from crdt_memory_integrity.ops import SCHEMAS, Body, decode_body

from ._control_model import ControlModel, fits

VALID, VOID, IGNORED, ERASED, GAP = STATUSES = ("valid", "void", "ignored", "erased", "gap")


@dataclass(slots=True, eq=False)
class ModelOp:
    id: bytes
    space: str
    author: bytes
    erasable: bool
    payload: bytes | None
    body: Body  # Empty if it is absent or fits no schema.
    carriers: list[Entry]
    status: str = GAP
    time: int = 0
    by_admin: bool = False

    @property
    def signer(self) -> str | bytes:
        voice: str | bytes = self.body.get("voice", self.author)
        return voice


class FoldModel:
    """What a set of admitted entries adds up to."""

    def __init__(self, fleet: bytes, entries: Iterable[Entry]) -> None:
        self.fleet = fleet
        self.entries = {entry.hash: entry for entry in entries}
        self.ops = _gather(self.entries.values())
        self.control = ControlModel(fleet, self.entries)
        for op in self.ops.values():
            self._judge(op)
        for erasure in self.of_kind("erase"):
            self._erase(erasure)
        self.policy = cache(self._policy)

    def of_kind(self, *kinds: str) -> list[ModelOp]:
        return [op for op in self.ops.values() if op.body.get("kind") in kinds]

    def _grant(self, entry: Entry) -> Body:
        return self.control.grants[entry.header.grant]

    def _valid_carriers(self, op: ModelOp) -> list[Entry]:
        return [
            e for e in op.carriers if op.body and self.control.survives(e) and self._allows(e, op)
        ]

    def _depth(self, op: ModelOp) -> int:
        """Of the shallowest grant under which a valid op counts."""
        return min(self.control.depths[entry.header.grant] for entry in self._valid_carriers(op))

    def _judge(self, op: ModelOp) -> None:
        good = self._valid_carriers(op)
        op.time = min(entry.header.time for entry in good or op.carriers)
        op.by_admin = any(self._grant(entry)["role"] == "admin" for entry in good)
        op.status = VALID if good else VOID if op.body else IGNORED if op.payload else GAP

    def _allows(self, entry: Entry, op: ModelOp) -> bool:
        grant, body = self._grant(entry), op.body
        has_voice = op.space != CONTROL and "voice" in SCHEMAS[body["kind"]].fields
        if not fits(entry, body) or (has_voice and body.get("voice") != grant.get("voice")):
            return False
        allowed, origin = grant.get("origins"), body.get("origin")
        if allowed is None or origin is None:
            return True
        if "user" in body and origin == "user:" + body["user"]:
            return True
        return any(name_hash(self.fleet, name) in allowed for name in names_of_origin(origin))

    def _erase(self, erasure: ModelOp) -> None:
        for op in filter(None, map(self.ops.get, erasure.body["targets"])):
            voices = [self._grant(entry).get("voice", op.author) for entry in op.carriers]
            own = erasure.author == op.author or erasure.signer in voices
            entitled = erasure.status == VALID and (erasure.by_admin or own)
            if entitled and op.erasable and op.space == erasure.space:
                op.status, op.payload, op.body, op.by_admin = ERASED, None, {}, False
                op.time = min(entry.header.time for entry in op.carriers)

    def _policy(self, topic: str) -> dict[bytes, Any]:
        """By name: of the ops that none replaces, the value of the shallowest, then lowest id."""
        ops = [o for o in self.of_kind("policy") if o.status == VALID and o.body["topic"] == topic]
        winners: dict[bytes, Any] = {}
        for op in sorted(ops, key=lambda op: (self._depth(op), op.id)):
            rivals = [other.body for other in ops if other.body["name"] == op.body["name"]]
            if not any(op.id in rival.get("replaces", ()) for rival in rivals):
                winners.setdefault(op.body["name"], op.body.get("value"))
        return {name: value for name, value in winners.items() if value is not None}


def names_of_origin(origin: str) -> tuple[str, str]:
    """Its own name, then that of all its kind."""
    return origin, origin.split(":")[0] + ":*"


def _gather(entries: Iterable[Entry]) -> dict[bytes, ModelOp]:
    ops: dict[bytes, ModelOp] = {}
    for entry in entries:
        space, author = entry.header.space, entry.header.author
        parts = zip(entry.op_ids(), entry.commitments, entry.payloads, strict=True)
        for op_id, commitment, payload in parts:
            erasable = commitment.startswith(ERASABLE)
            op = ops.setdefault(op_id, ModelOp(op_id, space, author, erasable, None, {}, []))
            op.carriers.append(entry)
            if payload is not None:
                op.payload, op.body = payload, decode_body(payload, space) or {}
    return ops
