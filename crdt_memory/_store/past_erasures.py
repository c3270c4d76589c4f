"""What has been erased since a point in the past must not revive or expose anything there.

An erased op has no body to fold, so the past would give a wrong answer in place of none. The later
erasure cannot simply be folded too, since some of its tombstones are for what happened afterwards.
With (x) and (y) erased together, and the point between them::

    a <- (x)    |    b <- (y)       a gets its tombstone, and b is live

So those that were due already are picked by the ids that `arrivals.note_erased` kept.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from crdt_memory._model.op import NO_USER, Op, Status
from crdt_memory._model.policy import Rules
from crdt_memory._model.replacement.tombstones import Erasure
from crdt_memory._model.walk import walk_ops

from .arrivals import BodyChange
from .database import Database
from .draft import draft
from .past_point import Point
from .queries.erasure import UnjudgedErasureOps
from .replica import Replica
from .schema import Link


class _Said(NamedTuple):
    """What one later erasure says."""

    targets: Counter[bytes]  # Twice, if it was a user's.
    tombstones: set[bytes]


def mark_erased(source: Replica, past: Database, point: Point, rules: Rules) -> int:
    """Returns how many of the ops that had a body at the point have lost it."""
    picker = _Picker(source.db, past, rules)
    erased = [
        (op, change)
        for change in point.erased
        if (op := picker.then.by_id(change.id)) and op.status == Status.GAP
    ]
    dead = {old.id: old for op, change in erased for old in picker.due(op, change)}
    for op, _ in erased:
        past.rows("UPDATE ops SET status = ? WHERE n = ?", Status.ERASED, op.n)
    for space, target in {op.space: op for op, _ in erased}.items():
        if ids := sorted(op.id for op in dead.values() if op.space == space):
            _add_tombstones(source, past, target, ids)
    return len(erased)


class _Picker:
    def __init__(self, present: Database, past: Database, rules: Rules) -> None:
        self.then, self._now = UnjudgedErasureOps(past), UnjudgedErasureOps(present)
        self._present, self._past, self._rules = present, past, rules
        self._said = cache(lambda erasure: _Said(Counter(erasure.targets), set(erasure.dead)))

    def due(self, op: Op, change: BodyChange) -> Iterator[Op]:
        """What must stay dead at the point, on account of one erased op."""
        said = list(map(self._said, self._now.erasures_of(op)))

        def tombstoned(ops: Iterable[Op]) -> list[Op]:
            return [each for each in ops if any(each.id in one.tombstones for one in said)]

        def dependents(premise: Op) -> list[Op]:
            return tombstoned(self.then.resting_on(premise))

        def held(ids: Iterable[bytes]) -> list[Op]:
            return [old for old in map(self.then.by_id, ids) if old and old.space == op.space]

        hidden = any(name in self._rules.orders for name in change.orders)
        if hidden or any(one.targets[op.id] > 1 for one in said):
            yield from walk_ops(dependents(op), dependents)
        if hidden or not _is_valid(self._past, op):
            return
        named = held(change.replaced)
        if change.orders or not _is_valid(self._present, op):
            # It was hidden by the time it was erased, so its eraser gave no tombstones.
            yield from (old for old in named if self._rules.definition(old.predicate).quorum == 1)
        else:
            yield from tombstoned(walk_ops(named, lambda old: held(old.replaced)))
        # A board's text lies beside its edit, whose deletes must outlive it.
        beside = self.then.numbered([op.n - 1, op.n + 1])
        yield from tombstoned(each for each in beside if each.kind == "edit")


def _is_valid(db: Database, op: Op) -> bool:
    query = "SELECT valid FROM ops CROSS JOIN entry_rows ON entry_rows.n = entry WHERE id = ?"
    return bool(db.row(query, op.id)[0])


def _add_tombstones(source: Replica, past: Database, target: Op, ids: list[bytes]) -> None:
    """They go in an admin's erasure that no entry carries, so it can never leave this store."""
    for body in Erasure([target], ids, set(), set()).bodies():
        made = draft(target.author, target.space, body, source.world.random)
        (n,) = past.row(
            "INSERT INTO ops (id, entry, space, chain, time, status, admin, kind, scope, payload)"
            " SELECT ?, 0, space, chain, time, ?, 1, 'erase', ?, ? FROM ops WHERE n = ?"
            " RETURNING n",
            *(made.id, Status.VALID, NO_USER, made.payload, target.n),
        )
        for op_id in body["dead"]:
            past.rows("INSERT INTO links VALUES (?, ?, ?)", op_id, Link.MARKS, n)
            past.rows("UPDATE ops SET marked = 1 WHERE id = ?", op_id)
