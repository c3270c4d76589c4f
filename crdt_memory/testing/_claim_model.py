"""Which claims are live for one reader, written a second time as plain definitions.

Each question is answered by looking at every op. There is no index and no shortcut, so none of
the real reader's can be wrong here in the same way.
"""

from functools import cache
from math import inf
from typing import Any

from crdt_memory_integrity.names import exact, loose, name_hash

from ._agreement import Who, names_of
from ._fold_model import VALID, FoldModel, ModelOp, names_of_origin

_TYPES: dict[str, tuple[type, ...]] = {
    "text": (str,),
    "integer": (int, float),
    "number": (int, float),
    "boolean": (bool,),
    "list": (list,),
    "object": (dict,),
}
_SUCCESSORS = {(None, False), (None, True), ("replace", True)}  # By action and revision.
_TERMS = {
    "define": {"many", "exact", "type", "choices", "quorum", "owners"},
    "quarantine": {"claims", "user", "tenant", "origin", "agent", "since", "reason"},
}


class ClaimModel:
    """One user's reading of one space, at the time `now`."""

    def __init__(self, fold: FoldModel, space: str, who: Who, now: int) -> None:
        self._fold = fold
        self._now = now
        tenant, user = (self._hash(name) if name else None for name in names_of(who))
        self._user = user
        self._scopes = ((None, None), (tenant, None), (tenant, user))
        self.ops = {op.id: op for op in fold.ops.values() if op.space == space and op.body}
        said = [op for op in self.ops.values() if op.body["kind"] in ("claim", "note")]
        self._slots = {op: self._slot(op) for op in said if self.scope(op) in self._scopes}
        for question in ("trusted", "_counts", "_round", "_accepted", "_targets", "_replacers"):
            setattr(self, question, cache(getattr(self, question)))

    def current(self) -> dict[bytes, str]:
        """The ids of the claims and notes that are "live" or "proposed"."""
        return {op.id: status for op in self._slots if (status := self._status(op))}

    def scope(self, op: ModelOp) -> tuple[bytes | None, bytes | None]:
        """The hashes of its tenant and its user."""
        body = op.body
        return (
            self._hash(body["tenant"]) if "tenant" in body else body.get("tenant_hash"),
            self._hash(body["user"]) if "user" in body else body.get("scope"),
        )

    # Scope, trust and quarantine

    def visible(self, op: ModelOp) -> bool:
        procedure = op.body.get("layer") == "procedural" and not any(self.scope(op))
        published = bool({"credit", "credit_tenant"} & op.body.keys()) and op.by_admin
        teaches_all = op.body["kind"] == "experience" and not any(self.scope(op))
        allowed = self.trusted(op) or published or not procedure
        allowed = allowed and not (teaches_all and self._is_model(op))
        return op.status == VALID and self.in_scope(op) and allowed and not self.quarantined(op)

    def in_scope(self, op: ModelOp) -> bool:
        if op.body["kind"] == "edit" and self.scope(op) == (None, self._user):
            return True  # At level 1, only its text names the tenant.
        return self.scope(op) in self._scopes and all(map(self.in_scope, self._premises(op)))

    def trusted(self, op: ModelOp) -> bool:
        premises, origin = self._premises(op), op.body.get("origin")
        if len(premises) < len(op.body.get("because", ())) or not all(map(self.trusted, premises)):
            return False
        for name in names_of_origin(origin) if origin else ():
            level = self._fold.policy("trust").get(self._hash(name))
            if level in ("trusted", "unverified"):
                return bool(level == "trusted")
        return origin is None or origin.startswith(("tool:", "source:")) or self._is_model(op)

    def _is_model(self, op: ModelOp) -> bool:
        return self._fold.control.level > 1 and op.body.get("origin", "").startswith("agent-model:")

    def _overrides(self, new: ModelOp, old: ModelOp) -> bool:
        source = "origin" in old.body and not self._is_model(old)
        return not self.trusted(old) or (self.trusted(new) and not (source and self._is_model(new)))

    def quarantined(self, op: ModelOp) -> bool:
        if any(self._hides(order, op) for order in self._records("quarantine").values()):
            return True
        premises = self._premises(op)
        return bool(premises) and all(map(self.quarantined, premises))

    def _hides(self, order: dict[str, Any], op: ModelOp) -> bool:
        origin = op.body.get("origin", "")
        users = [op.body.get("credit"), origin[5:] if origin.startswith("user:") else None]
        tenant, own = self.scope(op)
        if tenant is None and "credit_tenant" in op.body:
            tenant = self._hash(op.body["credit_tenant"])
        behind = [own, *(self._hash(user) for user in users if user)]
        return (
            op.id in order.get("claims", [op.id])
            and order.get("agent", op.author) in self._fold.control.earlier_keys(op.author)
            and order.get("origin", self._voice(op)) == self._voice(op)
            and order.get("user", behind[0]) in behind
            and order.get("tenant", tenant) == tenant
            and order.get("since", -inf) <= op.time
        )

    def _premises(self, op: ModelOp) -> list[ModelOp]:
        held = filter(None, map(self.ops.get, op.body.get("because", ())))
        statements = ("claim", "note", "experience")
        return [p for p in held if p.status == VALID and p.body["kind"] in statements]

    # What competes with what

    def _slot(self, op: ModelOp) -> object:
        if "subject" not in op.body:
            return op.body.get("key", op.id)
        names = {self._hash(op.body["subject"])}
        pairs = [pair for pair in self._fold.policy("alias").values() if isinstance(pair, list)]
        for _ in pairs:
            names = names.union(*(pair for pair in pairs if names & set(pair)))
        return min(names), self._compared(op, op.body["predicate"])

    def _rivals(self, op: ModelOp) -> list[ModelOp]:
        return [other for other, slot in self._slots.items() if slot == self._slots[op]]

    def _defined(self, op: ModelOp, term: str, default: Any = None) -> Any:
        name = self._hash(loose(op.body.get("predicate", "")))
        return self._records("define").get(name, {}).get(term, default)

    def _compared(self, op: ModelOp, value: Any) -> object:
        if isinstance(value, str):
            return exact(value) if self._defined(op, "exact") else loose(value)
        return _comparable(value)

    def _owns(self, writer: ModelOp, op: ModelOp) -> bool:
        owners = self._defined(op, "owners")
        names = (writer.author, self._signer(writer), self._voice(writer))
        return owners is None or any(name in owners for name in names)

    def _counts(self, op: ModelOp) -> bool:
        value, kind = op.body.get("value"), self._defined(op, "type")
        if kind and (
            type(value) not in _TYPES[kind] or (kind == "integer" and op.body["value"] % 1)
        ):
            return False
        choices = [self._compared(op, choice) for choice in self._defined(op, "choices", [value])]
        return self._compared(op, value) in choices and self._owns(op, op) and self.visible(op)

    # Quorum rounds

    def _voted_on(self, op: ModelOp) -> bool:
        return bool(self._defined(op, "quorum", 1) > 1)

    def _round(self, op: ModelOp) -> object:
        rivals = {other.id: other for other in self._rivals(op)}
        base = frozenset(self._round(rivals[old]) if old in rivals else old for old in _named(op))
        value = self._compared(op, op.body["value"])
        return value, "denial" in op.body, self.scope(op), self.trusted(op), base

    def _whole_round(self, op: ModelOp) -> list[ModelOp]:
        return [other for other in self._rivals(op) if self._round(other) == self._round(op)]

    def _accepted(self, op: ModelOp) -> bool:
        if not self._voted_on(op) or "denial" in op.body:
            return False
        signers = {vote.signer for vote in self._whole_round(op) if self._counts(vote)}
        return bool(len(signers) >= self._defined(op, "quorum"))

    def _has_force(self, op: ModelOp) -> bool:
        return self._counts(op) and (self._accepted(op) or not self._voted_on(op))

    # How a claim ends

    def _marks(self, op: ModelOp, kind: str, field: str) -> list[ModelOp]:
        return [
            mark
            for mark in self.ops.values()
            if mark.body["kind"] == kind and op.id in mark.body.get(field, ())
            if self.visible(mark) and self._overrides(mark, op)
        ]

    def _retracted_at(self, op: ModelOp) -> float:
        marks = [] if self._accepted(op) else self._marks(op, "retract", "targets")
        return min((mark.time for mark in marks if self._owns(mark, op)), default=inf)

    def _has_tombstone(self, op: ModelOp) -> bool:
        return any(
            (self._owns(erasure, op) and not self._voted_on(op)) or erasure.by_admin
            for erasure in self._marks(op, "erase", "dead")
        )

    def _may_replace(self, new: ModelOp, old: ModelOp) -> bool:
        if self.scope(old) != self.scope(new) or not self._overrides(new, old):
            return False
        if old.id in new.body.get("supersedes", ()):
            return (
                _replaces_other_origins(new)
                or self._voice(new) == self._voice(old)
                or self._voted_on(new)
            )
        return self._names_as_replaced(new, old)

    def _names_as_replaced(self, new: ModelOp, old: ModelOp) -> bool:
        same = ("subject", "predicate", "key", "user", "tenant")
        alike = all(new.body.get(field) == old.body.get(field) for field in same)
        own_revision = _replaces_other_origins(new) and not {"origin", "because"} & new.body.keys()
        entitled = own_revision or self._voice(new) == self._voice(old)
        return old.id in new.body.get("replaces", ()) and alike and entitled

    def _targets(self, op: ModelOp) -> set[ModelOp]:
        """What it replaces. One that does not count passes on what it had replaced."""
        found = {old for old in self._rivals(op) if self._may_replace(op, old)}
        if self._voted_on(op):
            found = {vote for old in found for vote in self._whole_round(old)}
        return found.union(*(self._targets(old) for old in found if not self._counts(old)))

    def _inherited(self, op: ModelOp) -> set[ModelOp]:
        """What a trusted op keeps replaced, for targets that have too little trust to."""
        if not self.trusted(op) or self._voted_on(op):
            return set()
        unverified = (old for old in self._targets(op) if not self.trusted(old))
        return set().union(*map(self._kept_behind, unverified))

    def _kept_behind(self, op: ModelOp) -> set[ModelOp]:
        if "valid_from" in op.body:
            return set()
        named = [old for old in self._rivals(op) if self._names_as_replaced(op, old)]
        weak = (old for old in named if not (self.trusted(old) and self._counts(old)))
        kept = {old for old in named if self.trusted(old) or not self._counts(op)}
        return kept.union(*map(self._kept_behind, weak))

    def _replacers(self, op: ModelOp) -> list[ModelOp]:
        return [
            new
            for new in self._rivals(op)
            if _named(new) and op in self._targets(new) | self._inherited(new)
            if self._has_force(new) and self._overrides(new, op)
            if not self._retracted_at(new) < new.body.get("valid_from", -inf)
        ]

    def _corrected(self, op: ModelOp) -> bool:
        start = op.body.get("valid_from")
        if "denial" not in op.body and any(self._later_changes(op, "deny")):
            return True
        return (self._counts(op) and self._has_tombstone(op)) or any(
            new.body.get("action") == "deny"
            or ("revision" not in new.body and new.body.get("valid_from") == start)
            for new in self._replacers(op)
        )

    def _later_changes(self, op: ModelOp, action: str) -> list[ModelOp]:
        """The claims with this action that reach an earlier change by their date alone."""
        if not {"action", "valid_from"} <= op.body.keys() or not self._counts(op):
            return []
        value = self._compared(op, op.body["value"])
        return [
            later
            for later in self._rivals(op)
            if later.body.get("action") == action
            and op.body["valid_from"] < later.body.get("valid_from", -inf)
            and self.scope(later) == self.scope(op)
            and ("revision" in later.body or self._voice(later) == self._voice(op))
            and (action == "replace" or self._compared(op, later.body["value"]) == value)
            and self._outlasts(later, op)
        ]

    def _changed(self, op: ModelOp) -> bool:
        actions = ("replace", "add" if "denial" in op.body else "end")
        changes = (later for action in actions for later in self._later_changes(op, action))
        return any(later.body["valid_from"] <= self._now for later in changes)

    def _outlasts(self, later: ModelOp, op: ModelOp) -> bool:
        return (
            self._overrides(later, op)
            and self._has_force(later)
            and not self._corrected(later)
            and self._retracted_at(later) == inf
        )

    def _replaced(self, op: ModelOp) -> bool:
        starts = [new.body.get("valid_from", -inf) for new in self._replacers(op)]
        return min(starts, default=inf) <= self._now or self._corrected(op)

    def _dated(self, op: ModelOp) -> bool:
        many = self._defined(op, "many", "relation" in op.body)
        return "valid_from" in op.body and "denial" not in op.body and not many

    def _succeeded(self, op: ModelOp) -> bool:
        change = {"action", "valid_from"} <= op.body.keys() and not self._defined(op, "many")
        return (change or self._dated(op)) and any(
            op.body["valid_from"] < later.body["valid_from"] <= self._now
            and (later.body.get("action"), "revision" in later.body) in _SUCCESSORS
            and self._outlasts(later, op)
            for later in filter(self._dated, self._rivals(op))
        )

    def _status(self, op: ModelOp) -> str | None:
        body = op.body
        if not self._counts(op) or self._retracted_at(op) < inf or self._replaced(op):
            return None
        if self._now >= min(body.get("valid_to", inf), body.get("expires", inf)):
            return None
        if self._succeeded(op) or self._changed(op):
            return None
        if not self._has_force(op) and "denial" not in body:
            base = [old for old in self._rivals(op) if old.id in body.get("supersedes", ())]
            return None if any(map(self._replaced, base)) else "proposed"
        return "live" if body.get("valid_from", -inf) <= self._now else None

    def _records(self, topic: str) -> dict[bytes, dict[str, Any]]:
        """A malformed setting is as good as none."""
        values = self._fold.policy(topic).items()
        return {n: v for n, v in values if isinstance(v, dict) and v.keys() <= _TERMS[topic]}

    def _voice(self, op: ModelOp) -> bytes:
        return self._hash(op.body["origin"]) if "origin" in op.body else self._signer(op)

    def _signer(self, op: ModelOp) -> bytes:
        return op.signer if isinstance(op.signer, bytes) else self._hash(f"agent:{op.signer}")

    def _hash(self, name: str) -> bytes:
        return name_hash(self._fold.fleet, name)


def _replaces_other_origins(op: ModelOp) -> bool:
    return "revision" in op.body or "key" in op.body


def _named(op: ModelOp) -> list[bytes]:
    return [*op.body.get("replaces", ()), *op.body.get("supersedes", ())]


def _comparable(value: Any) -> object:
    """Hashable, and equal for equal JSON values. Python would take True for 1."""
    if isinstance(value, dict):
        return frozenset((key, _comparable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_comparable, value))
    return isinstance(value, bool), value
