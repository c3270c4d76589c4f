"""Keeping each passage index equal to what its readers can recall.

A view ranks over an index for each scope that it reads. The shared one holds what an agent can
recall. A tenant's or a user's holds the rest: its own records, and wider ones that rest on those.
Nothing hidden, replaced, expired, outranked or archived is in any, so none of it can move a
score or slow a search. (A shared record that one user has archived stays in the shared index, and
the lens drops it from that user's hits.)

No rule is restated here. This module only works out which slots and notes an event may have
affected, and asks a lens about those again:

    an op arrives or changes    its slot, what it marks, and all that rests on it
    the clock passes a date     the slot of the op that states the date
    the policy changes          everything

A recall with `at` ranks over indexes of its own, with `history`: all that is neither hidden nor
archived, of which the lens keeps what held at the time.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from typing import NamedTuple

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._model.definitions import UNDEFINED
from crdt_memory._model.op import Op
from crdt_memory._model.replacement.slots import SlotName, is_plain
from crdt_memory._model.replacement.statuses import conforms
from crdt_memory._model.walk import walk_ops
from crdt_memory._store.feed import LogCache, LogChanges
from crdt_memory._store.queries import recall as queries
from crdt_memory._store.replica import Replica
from crdt_memory._store.text_rows import RANKED_KINDS
from crdt_memory_integrity import origins

from .passage_index import PassageIndex

INDEXES_MAX = 256
_CATCH_UP_MIN = 1000
_LENS_CACHE_OPS = 1000


class IndexKey(NamedTuple):
    space: str
    scope: bytes
    history: bool


@contextmanager
def read_indexed(
    viewpoint: Viewpoint, at: int | None = None
) -> Iterator[tuple[Lens, list[PassageIndex]]]:
    """A lens, and its reader's indexes on the same snapshot, locked for the block."""
    cache = viewpoint.replica.service(PassageIndexCache)
    with cache.lock, viewpoint.read(at=at) as lens:
        keys = (IndexKey(lens.space, scope, at is not None) for scope in lens.scopes)
        yield lens, [cache.current(key) for key in keys]


class PassageIndexCache:
    """Get it from `replica.service`. An index may be touched only under `lock`."""

    def __init__(self, replica: Replica) -> None:
        self._indexers: LogCache[IndexKey, _Indexer] = replica.log_cache(
            lambda key: _Indexer(replica, key), INDEXES_MAX
        )
        self.lock = self._indexers.lock

    def current(self, key: IndexKey) -> PassageIndex:
        with self._indexers.current(key) as indexer:
            sound = False
            try:
                sound = indexer.follow_clock()
            finally:
                if not sound:
                    self._indexers.discard(key)
        if sound:
            return indexer.index
        with self._indexers.current(key) as rebuilt:
            return rebuilt.index


class _Indexer:
    """Follows the log and the clock for one index."""

    def __init__(self, replica: Replica, key: IndexKey) -> None:
        self.index = PassageIndex()
        self._replica = replica
        self._space, self._scope, self._history = key
        self._policy = b""
        self._by_slot: dict[SlotName, list[int]] = {}  # The ops of each that the index holds.
        self._slot_of: dict[int, SlotName] = {}
        self._personal: set[SlotName | int] = set()  # Slots and notes that this user has a part in.
        self._dates: list[tuple[int, int]] = []  # A heap of those to come, each with its op.
        self._dated: set[tuple[int, int]] = set()
        self._last_date = -(2**63)  # The latest that has passed.

    def advance(self, changes: LogChanges) -> bool:
        lens, db, space = self._lens(), changes.db, self._space
        if changes.from_start:
            self._policy = lens.rules.fingerprint
            self._load(lens)
            return True
        if changes.policy_changed and lens.rules.fingerprint != self._policy:
            return False
        if self._scope and len(changes.arrived) > _CATCH_UP_MIN + 10 * len(self.index):
            return False  # Reading one user's records again is quicker than reading everyone's.
        erased = queries.erased(changes, space, lens.scopes) if changes.changed else []
        if not all(map(self.index.holds, erased)):
            return False  # Without its body, there is no telling what it affected.
        slots = {self._slot_of[n] for n in erased if n in self._slot_of}
        if changes.changed:
            self.index.clear_terms()  # Anybody's query may have held the erased words.
        for n in changes.changed:
            self.index.remove(n)
        numbers = [*changes.changed, *changes.arrived]
        ops = queries.unjudged_among(db, space, lens.scopes, numbers)
        ops += self._with_dependents(queries.unjudged_resting_on(db, space, numbers))
        self._update(lens, self._affected(lens, ops), slots)
        return True

    def follow_clock(self) -> bool:
        """Take in the dates that have passed. False if the clock has gone back behind one."""
        now, due = self._replica.world.now(), []
        if now < self._last_date:
            return False
        while self._dates and self._dates[0][0] <= now:
            self._dated.remove(passed := heapq.heappop(self._dates))
            self._last_date = max(self._last_date, passed[0])
            due.append(passed[1])
        if due:
            lens = self._lens()
            self._update(lens, (op for op in lens.unjudged.numbered(due) if op.body))
        return True

    def _lens(self) -> Lens:
        return Lens(self._replica, self._space, self._scope)

    def _load(self, lens: Lens) -> None:
        db, space, scope = self._replica.db, self._space, self._scope
        ops = queries.unjudged_in_scope(db, space, scope, buried=self._history)
        if scope:
            resting = self._with_dependents(queries.unjudged_resting_on_scope(db, space, scope))
            self._update(lens, self._affected(lens, chain(ops, resting)))
        else:
            self._update(lens, (op for op in ops if op.kind in RANKED_KINDS), whole=True)

    def _with_dependents(self, ops: list[Op]) -> Iterator[Op]:
        db, space = self._replica.db, self._space
        return walk_ops(ops, lambda op: queries.unjudged_resting_on(db, space, [op.n]))

    def _affected(self, lens: Lens, ops: Iterable[Op]) -> Iterator[Op]:
        """The claims and notes that these are or mark, where that is this index's concern."""
        scope = self._scope
        for op in ops:
            if op.scope not in lens.scopes:
                continue
            own = scope == op.scope or scope == lens.visibility(op).scope
            named = op.dead if op.kind == "erase" else op.targets
            for each in (op, *filter(None, map(lens.unjudged.by_id, named))):
                if each.kind in RANKED_KINDS and each.scope in lens.scopes:
                    unit = self._slot(lens, each) or each.n
                    if own and scope:
                        self._personal.add(unit)
                    if own or unit in self._personal:
                        yield each

    def _slot(self, lens: Lens, op: Op) -> SlotName | None:
        """None for an op that is judged by itself."""
        return None if self._history else lens.slots.name_of(op)

    def _update(
        self, lens: Lens, ops: Iterable[Op], slots: Iterable[SlotName] = (), *, whole: bool = False
    ) -> None:
        """Judge these ops and slots again. With `whole`, no unburied op is left out of `ops`."""
        wider = [Lens(self._replica, self._space, scope) for scope in lens.scopes[:-1]]
        given: defaultdict[SlotName, list[Op]] = defaultdict(list, {name: [] for name in slots})
        judged = count(1)

        def only_here(op: Op) -> bool:
            return op.scope == self._scope or not any(self._recalls(each, op) for each in wider)

        def bound_caches() -> None:
            if next(judged) % _LENS_CACHE_OPS == 0:
                lens.clear_caches()

        now = lens.when.now
        for op in ops:
            self._watch_dates(op, now)
            if name := self._slot(lens, op):
                given[name].append(op)
            elif self._stands(lens, op) and only_here(op):
                self.index.add(op)
            else:
                self.index.remove(op.n)
            bound_caches()
        for name, some in given.items():
            if whole and len(some) == 1 and not (only := some[0]).replaced:  # It has no other op.
                tips = only.valid_from is None and conforms(lens, lens.slots.definition(name), only)
                if tips and is_plain(only):  # Most slots.
                    self.index.add(only)
                    self._slot_of[only.n], self._by_slot[name] = name, [only.n]
                    bound_caches()
                    continue
                standing = lens.slots.judge(name, some, tips=tips).current()
            else:
                standing = _recallable(lens, name)
                for op in lens.slot(name).ops:
                    self._watch_dates(op, lens.when.now)
            self._hold(name, [op for op in standing if not lens.archives(op) and only_here(op)])
            bound_caches()
        self.index.sort_threads()

    def _recalls(self, lens: Lens, op: Op) -> bool:
        if (name := self._slot(lens, op)) is None:
            return self._stands(lens, op)
        return any(op.id == other.id for other in _recallable(lens, name))

    def _stands(self, lens: Lens, op: Op) -> bool:
        if op.kind == "note" and is_plain(op):  # Most notes. With no slot, nothing replaces it.
            return lens.counts(op)
        if not self._history:
            return lens.live(op) and not lens.archives(op)
        definition = lens.rules.definition(op.predicate) if op.predicate else UNDEFINED
        return conforms(lens, definition, op) and not lens.archives(op)

    def _hold(self, name: SlotName, ops: list[Op]) -> None:
        for n in set(self._by_slot.pop(name, ())).difference(op.n for op in ops):
            self.index.remove(n)
            del self._slot_of[n]
        for op in ops:
            self.index.add(op)
            self._slot_of[op.n] = name
        if ops:
            self._by_slot[name] = [op.n for op in ops]

    def _watch_dates(self, op: Op, now: int) -> None:
        for date in () if self._history else (op.valid_from, op.valid_to, op.expires):
            if date is None:
                continue
            if date <= now:
                self._last_date = max(self._last_date, date)
            elif (date, op.n) not in self._dated:
                self._dated.add((date, op.n))
                heapq.heappush(self._dates, (date, op.n))


def _recallable(lens: Lens, name: SlotName) -> list[Op]:
    """A slot's current notes, or its claims that are heard or are their user's own word."""
    current = lens.slot(name).current()
    if name.predicate is not None and len(current) > 1:
        heard = {op.id for op in lens.tally(name).heard}
        current = [
            op
            for op in current
            if op.id in heard or (op.user and op.origin == origins.of_user(op.user))
        ]
    return [op for op in current if not lens.archives(op)]
