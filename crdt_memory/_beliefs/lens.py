"""What one reader sees: the model, over one snapshot of the store. Every read goes through it."""

from collections.abc import Iterator, Sequence
from functools import partial

from crdt_memory._errors import Invalid, NotFound
from crdt_memory._model.op import NO_USER, Op
from crdt_memory._model.policy import Rules
from crdt_memory._model.reader import Reader
from crdt_memory._model.replacement.slots import SlotName
from crdt_memory._model.replacement.statuses import PROPOSED, When
from crdt_memory._model.source import Place, SlotKey, tag
from crdt_memory._model.visibility import Visibility
from crdt_memory._store.queries.ops import UnjudgedOps, places
from crdt_memory._store.replica import Replica

from .batch import Batch, BatchedOps
from .present import to_belief, to_claim
from .records import Belief, Claim, Named

ID_PREFIX_MIN = 8
_VISIBILITIES_MAX = 100_000


class Lens(Reader):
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
        batch: Batch | None = None,
    ) -> None:
        """With `rules`, it shows what would be read under those. With `batch`, it sees its ops."""
        self.replica = replica
        self.unjudged = UnjudgedOps(replica.db) if batch is None else BatchedOps(replica.db, batch)
        memo = dict if rules else replica.service(_Visibilities).current
        when = When(replica.world.now(), at, known_at)
        super().__init__(self.unjudged, rules or replica.rules(), space, scope, when, memo)

    def clear_caches(self) -> None:
        super().clear_caches()
        self.unjudged.clear_cache()

    def advance(self) -> None:
        """Serve the next write of a batch: the clock has moved, and there may be more drafts."""
        self.slots.when = When(self.replica.world.now())
        self.clear_caches()

    def find(self, claim: Named) -> Op:
        """The statement with this id, or start of one, if this reader may see it."""
        return only(list(filter(self.shows, unjudged_matches(self.unjudged, claim))), claim)

    def claim(self, op: Op, status: str | None = None) -> Claim:
        status = status or self.status(op)
        markers = self.markers(op)
        if status == PROPOSED:
            markers = tuple(sorted((*markers, PROPOSED)))
        return to_claim(op, self.rules, status, markers)

    def belief(self, name: SlotName, subject: str | None = None) -> Belief | None:
        """`subject` is the name to answer with, where it has aliases."""
        slot, tally, asked = self.slot(name), self.tally(name), self.open_questions(name)
        if not tally.current and not asked:
            return None
        claims = {op.id: self.claim(op, slot.status[op.id]) for op in tally.current}
        return to_belief(tally, claims, asked, subject)

    def slot_names(
        self, *, subject: str | None = None, predicate: str | None = None
    ) -> Iterator[SlotName]:
        """Each slot that may hold a belief, once. Caches are dropped as it goes."""
        topics = [None] if subject is None else [tag(h) for h in self.rules.aliases(subject)]
        found = {
            place
            for scope in self.scopes
            for topic in topics
            for place in places(self.replica.db, self.space, scope, topic)
            if predicate is None or place[1] in self.rules.predicate(predicate).columns
        }
        aliased: set[SlotName] = set()
        for place in sorted(found):
            self.clear_caches()
            for name in self.names_at(place):
                if name in aliased or (subject and name.topics != self.rules.aliases(subject)):
                    continue
                if predicate is None or name.predicate == self.slots.name("", predicate).predicate:
                    if len(name.topics) > 1 or len(name.columns) > 1:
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
        found = {
            op.id: op
            for name in self.rules.aliases(subject)
            for scope in self.scopes
            for op in self.unjudged.mentioning(name, self.space, scope)
        }
        return [op for _, op in sorted(found.items()) if self.live(op)]

    def names_at(self, place: Place) -> list[SlotName]:
        """The slots filed at a place: one, unless spellings of its predicate are told apart."""
        sample = partial(self.unjudged.tips, voice=None, value=None)
        load = self.unjudged.unburied if self.rules.parts_spellings else sample
        names = {
            self.slots.name(op.subject, op.predicate)
            for scope in self.scopes
            for op in load(SlotKey(self.space, scope, *place))
        }
        return sorted(names, key=lambda name: (name.topics, name.predicate))


class _Visibilities:
    """The model's `Memo`. Only a policy, a change to an old op or a rollback can outdate it."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._held: tuple[object, object, dict[bytes, Visibility]] = (None, None, {})

    def current(self) -> dict[bytes, Visibility]:
        replica = self._replica
        cursor, policy = replica.log.cursor(), replica.rules().control.policy
        version = (cursor.generation, cursor.change, replica.db.rollbacks)
        held_policy, held_version, known = self._held
        if held_policy is not policy or held_version != version or len(known) > _VISIBILITIES_MAX:
            self._held = (policy, version, known := {})
        return known


def unjudged_matches(ops: UnjudgedOps, claim: Named) -> list[Op]:
    """The ops whose id starts this way, whoever may see them."""
    low, high = id_range(id_digits(claim))
    if low == high:
        return [op] if (op := ops.by_id(low)) else []
    return ops.between(low, high)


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
            "hint: check the id, the space, the tenant and the user, or sync first."
        )
    if len(found) > 1:
        raise Invalid(f"Several claims' ids start with {digits}.\nhint: give more digits.")
    return found[0]
