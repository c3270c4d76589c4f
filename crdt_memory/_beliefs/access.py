"""Scope, trust and quarantine: whether an op counts for one reader. Every read asks here."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from crdt_memory._store.op import NO_USER, OP_COLUMNS, Op, read_op
from crdt_memory._store.replica import Replica
from crdt_memory._store.schema import Link, Status

from .rules import Rules, users_credited
from .walk import bottom_up

STATEMENT_KINDS = ("claim", "note", "experience")


class Standing(NamedTuple):
    """What an op's own fields, and all that it rests on, make of it."""

    in_scope: bool
    trusted: bool
    quarantined: bool


class Access:
    """One reader, in one transaction. It caches what it loads, so make a new one for each."""

    def __init__(
        self, replica: Replica, space: str, scope: bytes, rules: Rules, drafts: Mapping[bytes, Op]
    ) -> None:
        self.replica = replica
        self.space = space
        self.scope = scope
        self.scopes = (NO_USER, scope) if scope else (NO_USER,)
        self.rules = rules
        self._drafts = drafts
        self._ops: dict[bytes, Op] = {}
        self._standings: dict[bytes, Standing] = {}

    def op(self, op_id: bytes) -> Op | None:
        """Any op that is held, whether or not this reader may see it."""
        found = self._ops.get(op_id) or self._drafts.get(op_id)
        return found or next(iter(self.load("id = ?", op_id)), None)

    def load(self, where: str, *arguments: Any) -> list[Op]:
        """Ops by a condition on their columns, whether or not this reader may see them."""
        ops = []
        for row in self.replica.db.rows(f"SELECT {OP_COLUMNS} FROM ops WHERE {where}", *arguments):
            op = self._ops.get(row[1])
            if op is None:
                op = self._ops[row[1]] = read_op(row)
            ops.append(op)
        return ops

    def forget(self) -> None:
        """Drop the caches, so that a long scan stays small."""
        self._ops.clear()
        self._standings.clear()

    def counts(self, op: Op) -> bool:
        """Whether the op is valid, of this space, for this reader, and not hidden."""
        if op.status != Status.VALID or op.space != self.space:
            return False
        in_scope, trusted, quarantined = self.standing(op)
        if not trusted and not op.scope and op.body.get("layer") == "procedural":
            return self.published(op) and in_scope and not quarantined
        return in_scope and not quarantined

    def published(self, op: Op) -> bool:
        """Whether an op of nobody's is an admin's copy of one user's record."""
        credits = users_credited(op) if op.kind == "experience" else "credit" in op.body
        return bool(credits) and self.by_admin(op)

    def by_admin(self, op: Op) -> bool:
        """Whether it was written under an admin's grant, though that may be revoked since."""
        row = self.replica.db.row("SELECT admin FROM ops WHERE id = ?", op.id)
        return bool(row[0]) if row else self.rules.is_admin(op.author)

    def trusted(self, op: Op) -> bool:
        return self.standing(op).trusted

    def standing(self, op: Op) -> Standing:
        known = self._standings.get(op.id)
        if known is not None:
            return known
        if "because" not in op.body:
            known = self._standings[op.id] = self._own_standing(op)
            return known
        return bottom_up(op, self.premises, self._judge, self._standings)

    def premises(self, op: Op) -> list[Op]:
        """Those of an op's premises that are held, valid, and in its space."""
        found = (self.op(premise) for premise in op.body.get("because", ()))
        return [
            premise
            for premise in found
            if premise is not None
            and premise.status == Status.VALID
            and premise.space == op.space
            and premise.kind in STATEMENT_KINDS
        ]

    def marks(self, op: Op, *kinds: str) -> list[Op]:
        """The retractions and the like that name an op, count, and are trusted as much as it."""
        if not op.marked:
            return []
        sources = self.replica.db.rows(
            "SELECT id FROM links CROSS JOIN ops ON n = source WHERE target = ? AND type = ?",
            *(op.id, Link.MARKS),
        )
        return [
            mark
            for mark in self._each(source for (source,) in sources)
            if mark.kind in kinds and self.counts(mark) and self.trusted(mark) >= self.trusted(op)
        ]

    def _each(self, ids: Iterable[bytes]) -> list[Op]:
        return [op for op in map(self.op, ids) if op is not None]

    def _own_standing(self, op: Op) -> Standing:
        rules = self.rules
        ordered = bool(rules.orders) and any(
            o.hides(rules.fleet, op) for o in rules.orders.values()
        )
        return Standing(op.scope in self.scopes, rules.trusts(op.body.get("origin")), ordered)

    def _judge(self, op: Op) -> Standing:
        own = self._own_standing(op)
        below = [self._standings[premise.id] for premise in self.premises(op)]
        complete = len(below) == len(op.body.get("because", ()))
        return Standing(
            in_scope=own.in_scope and all(premise.in_scope for premise in below),
            trusted=own.trusted and complete and all(premise.trusted for premise in below),
            quarantined=own.quarantined
            or (bool(below) and all(premise.quarantined for premise in below)),
        )
