"""What a view has been writing about, and what it disputes, kept current by following the log.

To find every dispute is to weigh every contested belief. So each is weighed once, a few hundred
to a request, and again only when an op arrives that bears on it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Belief
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._model.op import Op
from crdt_memory._model.replacement.slots import SlotName
from crdt_memory._model.source import Place, place_of, tag
from crdt_memory._model.walk import walk_ops
from crdt_memory._store.feed import LogCache, LogChanges
from crdt_memory._store.queries import dashboard
from crdt_memory._store.replica import Replica
from crdt_memory._store.schema import Link
from crdt_memory_sync.lru import Lru

RECENT_MAX = 100
WEIGHED_A_REQUEST_MAX = 300
_FOLLOWED_MAX = 1000  # Ops. Beyond that, starting over is quicker.
_OVERVIEWS_MAX = 64


@dataclass(frozen=True, slots=True)
class Disputes:
    """Until `complete`, some beliefs are still to be weighed: ask again to go on."""

    beliefs: list[Belief]
    total: int
    complete: bool


def recent_subjects(viewpoint: Viewpoint) -> list[str]:
    """The subjects that were written last, latest first."""
    with _current(viewpoint) as (overview, _):
        return [subject for subject, _ in reversed(list(overview.recent.items()))]


def disputes(viewpoint: Viewpoint, limit: int) -> Disputes:
    with _current(viewpoint) as (overview, lens):
        found = overview.disputes(lens, limit)
    viewpoint.showed_claims(claim for belief in found.beliefs for claim in belief.claims)
    return found


class _Overview:
    """One reader's. The number that goes with a place or slot is that of its last op."""

    def __init__(self, viewpoint: Viewpoint) -> None:
        self._viewpoint = viewpoint
        self.recent: Lru[str, None] = Lru(RECENT_MAX)
        self._unweighed: dict[Place, int] | None = None  # Until somebody asks for the disputes.
        self._disputed: dict[SlotName, int] = {}
        self._dated: dict[Place, int] = {}  # The clock alone can bring these into dispute.

    def advance(self, changes: LogChanges) -> bool:
        with self._viewpoint.read() as lens:
            if changes.from_start:
                ops = dashboard.unjudged_latest_claims(
                    changes.db, lens.space, lens.scope, 4 * RECENT_MAX
                )
                for op in filter(lens.counts, reversed(ops)):
                    self.recent.put(op.subject, None)
                return True
            if changes.policy_changed or len(changes.changed) > _FOLLOWED_MAX:
                return False
            if any(op.space == lens.space for op in lens.unjudged.numbered(changes.changed)):
                return False
            ops = dashboard.unjudged_arrivals(
                changes.db, lens.space, changes.since.op, _FOLLOWED_MAX + 1
            )
            affected = list(islice(_affected(lens, ops), _FOLLOWED_MAX + 1))
            if len(affected) > _FOLLOWED_MAX:
                return False
            for op in affected:
                self._note(lens, op)
            return True

    def disputes(self, lens: Lens, limit: int) -> Disputes:
        if self._unweighed is None:
            self._unweighed = _contested(lens)
        for place in list(islice(reversed(self._unweighed), WEIGHED_A_REQUEST_MAX)):
            self._weigh(lens, place, self._unweighed[place])
            del self._unweighed[place]
        for place, last in list(islice(self._dated.items(), WEIGHED_A_REQUEST_MAX)):
            self._weigh(lens, place, last)
        beliefs = self._still_disputed(lens, limit)
        return Disputes(beliefs, len(self._disputed), complete=not self._unweighed)

    def _note(self, lens: Lens, op: Op) -> None:
        place = place_of(lens.rules, op)
        if not op.subject or place is None or op.scope not in lens.scopes:
            return
        # One that has ceased to count can end a dispute, but must not move anything up a list.
        if counts := lens.counts(op):
            self.recent.put(op.subject, None)
        if self._unweighed is not None:
            self._unweighed[place] = max(self._unweighed.pop(place, 0), op.n if counts else 0)

    def _weigh(self, lens: Lens, place: Place, last: int) -> None:
        self._dated.pop(place, None)
        for name in lens.names_at(place):
            if _dispute(lens, name):
                self._disputed[name] = max(last, self._disputed.get(name, 0))
            else:
                self._disputed.pop(name, None)
            if lens.slots.changes_with_time(lens.slot(name)):
                self._dated[place] = last

    def _still_disputed(self, lens: Lens, limit: int) -> list[Belief]:
        found: list[Belief] = []
        for name in sorted(self._disputed, key=self._disputed.__getitem__, reverse=True):
            if len(found) == limit:
                break
            if belief := _dispute(lens, name):
                found.append(belief)
            else:
                del self._disputed[name]
        return found


def _overviews(replica: Replica) -> LogCache[tuple[str, str | None, str | None], _Overview]:
    """One for each space and scope that asked lately."""
    return replica.log_cache(lambda key: _Overview(Viewpoint(replica, *key)), _OVERVIEWS_MAX)


@contextmanager
def _current(viewpoint: Viewpoint) -> Iterator[tuple[_Overview, Lens]]:
    cache = viewpoint.replica.service(_overviews)
    key = viewpoint.space, viewpoint.user, viewpoint.tenant
    with cache.lock, viewpoint.read() as lens, cache.current(key) as overview:
        yield overview, lens


def _affected(lens: Lens, arrived: list[Op]) -> Iterator[Op]:
    """The new ops, what they retract or archive, and what rests on one that came late."""
    new = {op.id for op in arrived}

    def following(op: Op) -> Iterator[Op]:
        for target in map(lens.unjudged.by_id, (*op.targets, *op.dead)):
            if target and target.space == lens.space:
                yield target
        if op.id in new or op.because:
            yield from lens.unjudged.linked(op.id, Link.RESTS_ON, lens.space)

    return walk_ops(arrived, following)


def _dispute(lens: Lens, name: SlotName) -> Belief | None:
    belief = lens.belief(name)
    return belief if belief and "disputed" in belief.markers else None


def _contested(lens: Lens) -> dict[Place, int]:
    """Where two claims may meet, in the order last written. It reads the index, and no claim."""
    aliased = {tag(name) for name in lens.rules.alias_groups}
    joined = lens.rules.predicate_groups
    found: dict[Place, int] = {}
    for scope in lens.scopes:
        # A lone claim can still meet one under an alias or, if it is a user's, a shared one.
        rows = dashboard.filled_places(
            lens.replica.db, lens.space, scope, 1 if scope or aliased or joined else 2
        )
        for topic, predicate, last, count in rows:
            if count > 1 or scope or topic in aliased or predicate in joined:
                found[topic, predicate] = last
    return found
