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

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, product
from typing import NamedTuple
from zlib import crc32

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.definitions import UNDEFINED
from crdt_memory._model.op import Op
from crdt_memory._model.replacement.slots import Slot, SlotName, is_plain
from crdt_memory._model.replacement.statuses import conforms
from crdt_memory._model.source import SlotKey, tag
from crdt_memory._model.walk import walk_ops
from crdt_memory._store.feed import Cursor, LogChanges
from crdt_memory._store.queries import recall as queries
from crdt_memory._store.replica import Replica
from crdt_memory._store.text import PASSAGES_MAX
from crdt_memory._store.text_rows import RANKED_KINDS
from crdt_memory_integrity import origins

from .due_dates import DueDates
from .passage_index import PassageIndex
from .saved import Saved, compact, decode, encode

_CATCH_UP_MIN = 1000
_LENS_CACHE_OPS = 1000
_SKIPPED_PER_JUDGED = 50  # So many ops of other scopes cost as much as one of its own.


class IndexKey(NamedTuple):
    space: str
    scope: bytes
    history: bool


class Indexer:
    """Follows the log and the clock for one index."""

    def __init__(self, replica: Replica, key: IndexKey) -> None:
        self._replica = replica
        self._space, self._scope, self._history = key
        self._policy = replica.rules().fingerprint
        self._start({})

    def advance(self, changes: LogChanges) -> bool:
        lens = self._lens()
        if not changes.from_start:
            same_policy = not changes.policy_changed or lens.rules.fingerprint == self._policy
            if not (same_policy and self._catch_up(lens, changes)):
                return False
        elif not self._resume(lens, changes.until):
            self._start({})
            self._load(lens)
        self.cursor = changes.until
        return True

    def follow_clock(self) -> bool:
        """Take in the dates that have passed. False if the clock has gone back behind one."""
        if (now := self._replica.world.now()) < self._dates.last:
            return False
        if due := self._dates.take(now):
            lens = self._lens()
            self._update(lens, (op for op in lens.unjudged.numbered(due) if op.body))
        return True

    def save(self) -> bytes:
        self.unsaved_work = 0.0
        own = {
            "cursor": self.cursor,
            "policy": self._policy,
            "contested": compact(self._contested),
            "personal": compact(self._personal),
        }
        return encode(own | self._dates.save() | self.index.save())

    def _start(self, saved: Saved) -> None:
        replica = self._replica

        def numbered(numbers: Sequence[int]) -> list[Op]:
            return replica.unjudged.numbered(numbers)

        self.index = PassageIndex(replica.rules(), numbered, saved)
        self.cursor = Cursor(*saved.get("cursor", ()))
        self.unsaved_work = 0.0  # The ops that a new process would have to judge.
        self._resumed = bool(saved)  # If so, the next two have only the slots judged since.
        self._by_slot: dict[SlotName, list[int]] = {}  # The ops of each that the index holds.
        self._slot_of: dict[int, SlotName] = {}
        self._contested: set[int] = set(saved.get("contested", ()))  # Not alone in their slots.
        self._personal: set[int] = set(saved.get("personal", ()))  # See `_affected`.
        self._dates: DueDates = DueDates(saved)

    def _resume(self, lens: Lens, now: Cursor) -> bool:
        """Go on from the saved index. False if there is none, or starting again is as good."""
        db = self._replica.db
        saved = decode(queries.saved_index(db, self._space, self._scope, self._history) or b"")
        if saved is None or saved["policy"] != self._policy:
            return False
        self._start(saved)
        changes = LogChanges(db, self.cursor, now)
        if changes.from_start or self.cursor > now:
            return False
        many = _CATCH_UP_MIN + len(self.index) // 2
        if len(changes.arrived) > many and (
            len(changes.arrived) > 20 * many
            or (self._space, self._scope) in queries.busy_scopes(db, self.cursor.op, many)
        ):
            return False
        return self._catch_up(lens, changes) and self.follow_clock()

    def _catch_up(self, lens: Lens, changes: LogChanges) -> bool:
        db, space = changes.db, self._space
        if self._scope and len(changes.arrived) > _CATCH_UP_MIN + 10 * len(self.index):
            return False  # Reading one user's records again is quicker than reading everyone's.
        erased = queries.erased(changes, space, lens.scopes) if changes.changed else []
        if not all(map(self._can_forget, erased)):
            return False
        slots = {self._slot_of[n] for n in erased if n in self._slot_of}
        if changes.changed:
            self.index.clear_terms()  # Anybody's query may have held the erased words.
        for n in changes.changed:
            self.index.remove(n)
        numbers = [*changes.changed, *changes.arrived]
        ops = queries.unjudged_among(db, space, lens.scopes, numbers)
        ops += self._with_dependents(queries.unjudged_resting_on(db, space, numbers))
        self._update(lens, self._affected(lens, ops), slots)
        self.unsaved_work += len(numbers) / _SKIPPED_PER_JUDGED
        if erased:  # That deleted the saved index.
            self.unsaved_work += len(self.index)
        return True

    def _can_forget(self, n: int) -> bool:
        """Whether it knows what an op affected, without the op's body."""
        return self.index.holds(n) and (n in self._slot_of or n not in self._contested)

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
        """The claims and notes that these are or mark, where that is this index's concern.

        `_personal` has a tag for each slot, and each wider note, that this user has a part in.
        """
        scope = self._scope
        for op in ops:
            if op.scope not in lens.scopes:
                continue
            own = scope == op.scope or scope == lens.visibility(op).scope
            named = op.dead if op.kind == "erase" else op.targets
            for each in (op, *filter(None, map(lens.unjudged.by_id, named))):
                if each.kind in RANKED_KINDS and each.scope in lens.scopes:
                    name = self._slot(lens, each)
                    if not scope or (name is None and each.scope == scope):
                        yield each
                        continue
                    unit = _tag_of(name) if name else crc32(each.id)
                    if own:
                        self._personal.add(unit)
                    if unit in self._personal:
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
            self.unsaved_work += 1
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
        alone = () if whole else self._alone(lens, given)
        for name, some in given.items():
            is_alone = len(some) == 1 and (whole or some[0].n in alone)
            if is_alone and not (only := some[0]).replaced:  # It has no other op.
                tips = only.valid_from is None and conforms(lens, lens.slots.definition(name), only)
                if tips and is_plain(only):  # Most slots.
                    self.index.add(only)
                    self._slot_of[only.n], self._by_slot[name] = name, [only.n]
                    bound_caches()
                    continue
                slot = lens.slots.judge(name, some, tips=tips)
                standing = slot.current()
            else:
                slot, standing = lens.slot(name), _recallable(lens, name)
                self.unsaved_work += len(slot.ops)
                for op in slot.ops:
                    self._watch_dates(op, lens.when.now)
            self._hold(
                lens, slot, [op for op in standing if not lens.archives(op) and only_here(op)]
            )
            bound_caches()
        self.index.sort_threads()

    def _alone(self, lens: Lens, given: Mapping[SlotName, list[Op]]) -> set[int]:
        """The shared ops that are the first and only one of their slots, found in one query."""
        if self._scope:
            return set()
        new = [
            some[0].n
            for name, some in given.items()
            if len(some) == len(name.topics) == len(name.columns) == 1
            and is_plain(some[0])
            and name not in self._by_slot
        ]
        return set(queries.alone_in_place(self._replica.db, new, lens.scopes))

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

    def _hold(self, lens: Lens, slot: Slot, ops: list[Op]) -> None:
        name = slot.name
        held = self._by_slot.pop(name, None)
        if held is None:
            held = self._saved_of(lens, name) if self._resumed else []
        self._contested.difference_update(held)
        for n in set(held).difference(op.n for op in ops):
            self.index.remove(n)
            self._slot_of.pop(n, None)
        for op in ops:
            self.index.add(op)
            self._slot_of[op.n] = name
            if len(slot.ops) > 1 or op.replaced or op.valid_from is not None:
                self._contested.add(op.n)
        if ops:
            self._by_slot[name] = [op.n for op in ops]

    def _saved_of(self, lens: Lens, name: SlotName) -> list[int]:
        """The ops of a slot that the saved index came with."""
        places = product(lens.scopes, map(tag, name.topics), name.columns)
        keys = (SlotKey(self._space, *place) for place in places)
        filed = [n for key in keys for n in queries.numbers_in_slot(self._replica.db, key)]
        held = self.index.table.lengths([n * PASSAGES_MAX for n in filed])
        ops = lens.unjudged.numbered([n for n in filed if n * PASSAGES_MAX in held])
        return [op.n for op in ops if lens.slots.name_of(op) == name]

    def _watch_dates(self, op: Op, now: int) -> None:
        for date in () if self._history else (op.valid_from, op.valid_to, op.expires):
            if date is not None:
                self._dates.watch(date, op.n, now)


def _tag_of(name: SlotName) -> int:
    return crc32(name.topics[0] + (name.predicate or "").encode())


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
