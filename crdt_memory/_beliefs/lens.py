"""What one reader sees. Every read path goes through a `Lens`, so each rule lives once."""

from collections.abc import Iterator, Sequence

from crdt_memory._errors import Invalid, NotFound
from crdt_memory._store.op import NO_USER, Op, Place, tag
from crdt_memory._store.replica import Replica
from crdt_memory._store.schema import Cover, Link
from crdt_memory_integrity.names import loose

from .access import STATEMENT_KINDS, Access
from .batch import NO_BATCH, Batch
from .fates import ENDED, HIDDEN, LIVE, PROPOSED, REPLACED, RETRACTED, Fates, When
from .present import to_belief, to_claim
from .records import Belief, Claim, Named
from .rules import UNDEFINED, Rules, current_rules
from .slots import Slot, SlotName, Slots
from .values import value_key
from .voices import Tally
from .walk import bottom_up

ID_PREFIX_MIN = 8


class Lens(Access):
    """One reader of one space at one moment. Use it only in the transaction that made it."""

    def __init__(
        self,
        replica: Replica,
        space: str,
        scope: bytes = NO_USER,
        *,
        at: int | None = None,
        known_at: int | None = None,
        rules: Rules | None = None,
        batch: Batch = NO_BATCH,
    ) -> None:
        super().__init__(replica, space, scope, rules or current_rules(replica), batch.ops)
        self.when = When(replica.world.now(), at, known_at)
        self.slots = Slots(self, self.when, batch)
        self._read: dict[tuple[SlotName, bool], Slot] = {}
        self._stale: dict[bytes, bool] = {}

    def forget(self) -> None:
        super().forget()
        self._read.clear()
        self._stale.clear()

    def advance(self) -> None:
        """Serve the next write of a batch: the clock has moved, and there may be more drafts."""
        self.when = self.slots.when = When(self.replica.world.now())
        self.forget()

    # One op

    def find(self, claim: Named) -> Op:
        """The statement with this id, or start of one, if this reader may see it."""
        return only(list(filter(self.shows, self.matching(claim))), claim)

    def shows(self, op: Op) -> bool:
        """Whether this reader may see a statement. Others get an experience only as a lesson."""
        if op.kind == "experience" and op.scope != self.scope:
            return False
        return op.kind in STATEMENT_KINDS and self.status(op) not in HIDDEN

    def matching(self, claim: Named) -> list[Op]:
        """Every op held whose id starts this way, whoever may see it."""
        low, high = id_range(id_digits(claim))
        if low == high:
            return [op] if (op := self.op(low)) else []
        return self.load("id BETWEEN ? AND ? LIMIT 64", low, high)

    def status(self, op: Op) -> str:
        """One of the statuses in `fates`. Anything but LIVE is left out of answers."""
        name = self.slots.name_of(op) if op.space == self.space and op.kind != "open" else None
        if name is not None:
            for history in (False, True):
                if status := self.slot(name, history=history).status.get(op.id):
                    return status
        return Fates(self, [op], UNDEFINED, self.when, tips=False).status[op.id]

    def live(self, op: Op) -> bool:
        return self.status(op) == LIVE

    def archives(self, op: Op) -> list[Op]:
        """The ops that keep this one archived. A restore names both the claim and the archive."""
        marks = self.marks(op, "archive", "restore")
        restores = [mark for mark in marks if mark.kind == "restore"]
        return [
            mark
            for mark in marks
            if mark.kind == "archive"
            and not any(
                mark.id in undo.body["targets"] and self.trusted(undo) >= self.trusted(mark)
                for undo in restores
            )
        ]

    def stale(self, op: Op) -> bool:
        """Whether a premise, at any remove, was revised, retracted or hidden."""
        return "because" in op.body and bottom_up(op, self.premises, self._is_stale, self._stale)

    def markers(self, op: Op) -> tuple[str, ...]:
        """One op's own markers, stated and derived. Disputes belong to its belief."""
        if "markers" not in op.body and "because" not in op.body:
            return () if self.rules.trusts(op.body.get("origin")) else ("unverified",)
        markers = set(op.body.get("markers", ()))
        if not self.trusted(op):
            markers.add("unverified")
        if self.stale(op):
            markers.add("stale")
        return tuple(sorted(markers))

    def claim(self, op: Op, status: str | None = None) -> Claim:
        status = status or self.status(op)
        markers = self.markers(op)
        if status == PROPOSED:
            markers = tuple(sorted((*markers, PROPOSED)))
        return to_claim(op, self.rules, status, markers)

    # One subject and predicate

    def slot(self, name: SlotName, *, history: bool = False) -> Slot:
        if (name, history) not in self._read:
            self._read[name, history] = self.slots.read(name, history=history)
        return self._read[name, history]

    def tally(self, name: SlotName) -> Tally:
        return Tally(self, self.slot(name))

    def belief(self, name: SlotName, subject: str | None = None) -> Belief | None:
        """`subject` is the name to answer with, where it has aliases."""
        slot = self.slot(name)
        tally = self.tally(name).weigh()
        asked = [question for question in slot.questions if not self._answered(question, tally)]
        if not tally.current and not asked:
            return None
        claims = {op.id: self.claim(op, slot.status[op.id]) for op in tally.current}
        return to_belief(tally, claims, asked, subject)

    def slot_names(
        self, *, subject: str | None = None, predicate: str | None = None
    ) -> Iterator[SlotName]:
        """Each slot that may hold a belief, once. Caches are dropped as it goes."""
        where = "space = ? AND scope = ? AND topic IS NOT NULL AND predicate != ''"
        if subject is not None:
            where += " AND topic = ?"
        topics = [()] if subject is None else [(tag(h),) for h in self.rules.aliases(subject)]
        query = f"SELECT DISTINCT topic, predicate FROM ops WHERE {where}"
        places = {
            place
            for scope in self.scopes
            for topic in topics
            for place in self.replica.db.rows(query, self.space, scope, *topic)
            if predicate is None or place[1] == loose(predicate)
        }
        aliased: set[SlotName] = set()
        for place in sorted(places):
            self.forget()
            for name in self._names_at(place):
                if name in aliased or (subject and name.topics != self.rules.aliases(subject)):
                    continue
                if predicate is None or name.predicate == self.slots.name("", predicate).predicate:
                    if len(name.topics) > 1:
                        aliased.add(name)
                    yield name

    def beliefs(
        self, *, subject: str | None = None, predicate: str | None = None
    ) -> Iterator[Belief]:
        """Every belief, in an order that is the same on every replica."""
        for name in self.slot_names(subject=subject, predicate=predicate):
            if belief := self.belief(name, subject):
                yield belief

    def mentions(self, subject: str) -> list[Op]:
        """The live relations to a subject, and the live notes about it."""
        where = "n IN (SELECT source FROM links WHERE target = ? AND type = ?) AND +scope = ?"
        found = {
            op.id: op
            for name in self.rules.aliases(subject)
            for scope in self.scopes
            for op in self.load(where, name, Link.MENTIONS, scope)
        }
        return [op for _, op in sorted(found.items()) if self.live(op)]

    def _names_at(self, place: Place) -> list[SlotName]:
        where = "space = ? AND scope = ? AND topic = ? AND predicate = ? AND cover < ?"
        names = {
            self.slots.name(op.body["subject"], op.body["predicate"])
            for scope in self.scopes
            for op in self.load(where, self.space, scope, *place, Cover.BURIED)
        }
        return sorted(names, key=lambda name: (name.topics, name.predicate))

    def _answered(self, question: Op, tally: Tally) -> bool:
        """By a claim that its asker had not seen, and that is trusted as much as the question."""
        name = self.slots.name_of(question)
        assert name is not None
        if tally.trusted and not self.trusted(question) and not question.scope:
            return True  # Or a web page could unsettle any belief, for everybody.
        return self.status(question) != LIVE or any(
            op.id not in question.body.get("seen", ())
            and "denial" not in op.body
            and self.slot(name).status[op.id] == LIVE
            and self.trusted(op) >= self.trusted(question)
            for op in tally.current
        )

    def _is_stale(self, op: Op) -> bool:
        return any(self._stale[p.id] or self._withdrawn(p) for p in self.premises(op))

    def _withdrawn(self, premise: Op) -> bool:
        status = self.status(premise)
        if status not in (REPLACED, ENDED):
            return status == RETRACTED or status in HIDDEN
        name = self.slots.name_of(premise)
        if name is None:
            return True
        # Saying the same again replaces a claim, but changes nothing that rested on it.
        slot = self.slot(name)
        said = _content(premise, slot)
        return not any(
            _content(op, slot) == said and self.trusted(op) >= self.trusted(premise)
            for op in slot.current()
        )


def _content(op: Op, slot: Slot) -> tuple[bytes, bool]:
    content = op.body.get("value", op.body.get("text"))
    return value_key(content, exact=slot.definition.exact or op.kind == "note"), "denial" in op.body


def id_digits(claim: object) -> str:
    """The id of a claim or a hit, or the id or start of one that was given."""
    if isinstance(claim, Belief):
        raise Invalid("A belief is made of claims.\nhint: pass one of its `.claims`.")
    digits = getattr(claim, "id", claim)
    if not isinstance(digits, str):
        raise Invalid(f"{claim!r:.60} is not a claim.\nhint: pass a claim, or its id.")
    digits = digits.strip().lower()
    if not ID_PREFIX_MIN <= len(digits) <= 64 or digits.strip("0123456789abcdef"):
        raise NotFound(
            f"There is no claim {digits!r:.80}.\n"
            f"hint: an id is hexadecimal; give its first {ID_PREFIX_MIN} digits at least."
        )
    return digits


def id_range(digits: str) -> tuple[bytes, bytes]:
    """The lowest and highest ids that start this way."""
    return bytes.fromhex(digits.ljust(64, "0")), bytes.fromhex(digits.ljust(64, "f"))


def only(found: Sequence[Op], claim: object) -> Op:
    """The one op that an id, or start of one, matched."""
    digits = id_digits(claim)
    if not found:
        raise NotFound(
            f"There is no claim {digits[:12]} in this view.\n"
            "hint: check the id, the space and the user, or sync first."
        )
    if len(found) > 1:
        raise Invalid(f"Several claims' ids start with {digits}.\nhint: give more digits.")
    return found[0]
