"""The beliefs that read otherwise at level 2, where spellings merge and a model's word counts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Belief
from crdt_memory._model.policy import Rules
from crdt_memory._model.source import SlotKey
from crdt_memory._model.values import value_key
from crdt_memory._store.queries.levels import scopes_with_claims
from crdt_memory._store.queries.ops import places
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.entry import FORMAT


@dataclass(frozen=True, slots=True, kw_only=True)
class ChangedBelief:
    """`before` and `after` are in words, and None where nothing is believed."""

    space: str
    tenant: str | None
    user: str | None
    subject: str
    predicate: str
    before: str | None
    after: str | None


def changed_beliefs(replica: Replica) -> list[ChangedBelief]:
    """Those whose values or markers differ. A user's is listed if that user has a claim on it."""
    with replica.db.read():
        control = replica.control()
        if control.level >= FORMAT:
            return []
        raised = Rules(replica.fleet, replace(control, level=FORMAT))
        found = [
            change
            for space, scope in scopes_with_claims(replica.db)
            for change in _compare(
                Lens(replica, space, scope), Lens(replica, space, scope, rules=raised), scope
            )
        ]
    return sorted(
        found, key=lambda c: (c.space, c.tenant or "", c.user or "", c.subject, c.predicate)
    )


def _compare(old: Lens, new: Lens, scope: bytes) -> Iterator[ChangedBelief]:
    seen = set()
    for place in places(old.replica.db, old.space, scope):
        old.clear_caches()
        new.clear_caches()
        for op in old.unjudged.unburied(SlotKey(old.space, scope, *place)):
            name = old.slots.name(op.subject, op.predicate)
            if name in seen:
                continue
            seen.add(name)
            before, after = old.belief(name), new.belief(new.slots.name(op.subject, op.predicate))
            if _answer(before) != _answer(after):
                yield ChangedBelief(
                    space=old.space,
                    tenant=op.tenant,
                    user=op.user,
                    subject=op.subject,
                    predicate=op.predicate,
                    before=None if before is None else str(before),
                    after=None if after is None else str(after),
                )


def _answer(belief: Belief | None) -> object:
    if belief is None:
        return None
    return {value_key(value, exact=True) for value in belief.values}, belief.markers
