"""The fold, written a second time: slowly, from the rules, over a whole set of entries at once.

It shares only the entry format and the op schemas with the real fold. It keeps no state between
entries, so it cannot depend on their order.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from crdt_memory_integrity.entry import ERASABLE, Entry
from crdt_memory_integrity.names import CONTROL, PRIVATE, name_hash
from crdt_memory_integrity.ops import Body, decode_body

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


class FoldModel:
    """What a set of admitted entries adds up to."""

    def __init__(self, fleet: bytes, entries: Iterable[Entry]) -> None:
        self.fleet = fleet
        self.entries = {entry.hash: entry for entry in entries}
        self.ops = _gather(self.entries.values())
        self.grants: dict[bytes, Body] = {fleet: {"key": fleet, "role": "admin"}}
        self.grants.update((op.id, op.body) for op in self.of_kind("grant"))
        self.depths = {fleet: 0}
        self.revocations: dict[bytes, list[Body]] = {}
        self._settle_grants()
        for op in self.ops.values():
            self._judge(op)
        for erasure in self.of_kind("erase"):
            self._erase(erasure)
        self.policy = cache(self._policy)

    def of_kind(self, *kinds: str) -> list[ModelOp]:
        return [op for op in self.ops.values() if op.body.get("kind") in kinds]

    def standing_grants(self, key: bytes) -> list[Body]:
        """A key's grants that were validly issued, and not revoked."""
        standing = (self.grants[grant] for grant in self.depths if grant not in self.revocations)
        return [grant for grant in standing if grant["key"] == key]

    def reads(self, key: bytes, space: str) -> bool:
        return any(lets_read(grant, space) for grant in self.standing_grants(key))

    def wrongly_admitted(self) -> list[Entry]:
        """Entries that their grant does not cover, or that do not follow their parent."""
        return [e for e in self.entries.values() if not (self._granted(e) and self._follows(e))]

    def _granted(self, entry: Entry) -> bool:
        space, grant = entry.header.space, self.grants.get(entry.header.grant)
        if grant is None or grant["key"] != entry.header.author:
            return False
        if grant["role"] == "admin" or space == PRIVATE:
            return True
        return grant["role"] == "writer" and space != CONTROL and lets_read(grant, space)

    def _follows(self, entry: Entry) -> bool:
        this = entry.header
        if this.parent not in self.entries:
            return this.parent is None
        last = self.entries[this.parent].header
        same_chain = (last.space, last.author) == (this.space, this.author)
        return same_chain and last.position + 1 == this.position

    def _settle_grants(self) -> None:
        """One level of the tree at a time: its grants make the next, and it revokes any below."""
        for depth in range(len(self.grants)):
            acts = [op for op in self.of_kind("grant", "revoke") if self._depth(op) == depth]
            for op in acts:
                if op.body["kind"] == "grant":
                    self.depths[op.id] = depth + 1
                elif self.depths.get(op.body["grant"], depth + 1) > depth:
                    self.revocations.setdefault(op.body["grant"], []).append(op.body)

    def _depth(self, op: ModelOp) -> int | None:
        """Of the shallowest grant under which a surviving entry carries the op."""
        depths = [self.depths[e.header.grant] for e in op.carriers if self._survives(e)]
        return min(depths, default=None)

    def _survives(self, entry: Entry) -> bool:
        header = entry.header
        if header.space == PRIVATE:
            return True
        return header.grant in self.depths and all(
            any(self._descends(head, entry) for head in revocation["heads"].get(header.space, ()))
            for revocation in self.revocations.get(header.grant, ())
        )

    def _descends(self, head: bytes | None, entry: Entry) -> bool:
        while head in self.entries and head != entry.hash:
            head = self.entries[head].header.parent
        return head == entry.hash

    def _judge(self, op: ModelOp) -> None:
        good = [e for e in op.carriers if op.body and self._survives(e) and self._may_relay(e, op)]
        op.time = min(entry.header.time for entry in good or op.carriers)
        op.by_admin = any(self.grants[entry.header.grant]["role"] == "admin" for entry in good)
        op.status = VALID if good else VOID if op.body else IGNORED if op.payload else GAP

    def _may_relay(self, entry: Entry, op: ModelOp) -> bool:
        allowed, origin = self.grants[entry.header.grant].get("origins"), op.body.get("origin")
        if allowed is None or origin is None:
            return True
        if "user" in op.body and origin == "user:" + op.body["user"]:
            return True
        return any(name_hash(self.fleet, name) in allowed for name in names_of_origin(origin))

    def _erase(self, erasure: ModelOp) -> None:
        for op in filter(None, map(self.ops.get, erasure.body["targets"])):
            entitled = erasure.status == VALID and (erasure.by_admin or erasure.author == op.author)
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


def lets_read(grant: Body, space: str) -> bool:
    named = grant["role"] == "admin" or space == CONTROL or space in grant.get("spaces", ())
    return named and space != PRIVATE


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
