"""What a view has been writing about, and what it disputes, kept current by its changes.

To find every dispute is to weigh every contested belief. So each is weighed once, a few hundred
to a request, and again only when a change names it.
"""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from itertools import islice

from crdt_memory import Belief, View
from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.op import name_hash
from crdt_memory._model.replacement.slots import SlotName
from crdt_memory._model.source import Place, tag
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.names import loose

from .neighbourhood import slots_at

RECENT_MAX = 100
WEIGHED_A_REQUEST_MAX = 300
_PAGES_A_REQUEST_MAX = 5
_OVERVIEWS_MAX = 64


@dataclass(frozen=True, slots=True)
class Disputes:
    """Until `complete`, some beliefs are still to be weighed: ask again to go on."""

    beliefs: list[Belief]
    total: int
    complete: bool


class Overview:
    """One view's. Each number that goes with a place or slot orders them by their last write."""

    _recent: dict[str, None]
    _unweighed: dict[Place, int] | None  # None until somebody asks for the disputes.
    _disputed: dict[SlotName, int]
    _dated: dict[Place, int]  # The clock alone can bring these into dispute.

    def __init__(self, view: View) -> None:
        self._view = view
        self._lock = threading.Lock()
        self._start_over()

    def recent(self) -> list[str]:
        """The subjects that were written last, latest first."""
        with self._lock:
            self._catch_up()
            return list(reversed(self._recent))

    def disputes(self, limit: int) -> Disputes:
        with self._lock:
            self._catch_up()
            with self._view._viewpoint.read() as lens:
                if self._unweighed is None:
                    self._unweighed = _contested(lens)
                    self._latest = max(self._unweighed.values(), default=0)
                for place in list(islice(reversed(self._unweighed), WEIGHED_A_REQUEST_MAX)):
                    self._weigh(lens, place, self._unweighed.pop(place))
                for place, age in list(self._dated.items())[:WEIGHED_A_REQUEST_MAX]:
                    self._weigh(lens, place, age)
                beliefs = self._still_disputed(lens, limit)
            return Disputes(beliefs, len(self._disputed), complete=not self._unweighed)

    def _start_over(self) -> None:
        self._watch = self._view.watch()
        self._recent, self._unweighed, self._disputed, self._dated = {}, None, {}, {}
        self._latest = 0
        with self._view._viewpoint.read() as lens:
            where = "+space = ? AND +scope IN (x'', ?) AND kind = 'claim' ORDER BY n DESC LIMIT ?"
            ops = lens.load(where, lens.space, lens.scope, 4 * RECENT_MAX)
            for op in filter(lens.counts, reversed(ops)):
                self._touch(op.body["subject"])

    def _catch_up(self) -> None:
        fleet = self._view._viewpoint.replica.fleet
        for _ in range(_PAGES_A_REQUEST_MAX):
            changes = self._watch.poll()
            if not changes:
                return
            if any(change.kind in ("policy", "reset", "erased") for change in changes):
                break
            for change in changes:
                if change.subject is None or change.predicate is None:
                    continue
                self._touch(change.subject)
                if self._unweighed is not None:
                    place = (tag(name_hash(fleet, change.subject)), loose(change.predicate))
                    self._latest += 1
                    self._unweighed.pop(place, None)
                    self._unweighed[place] = self._latest
        self._start_over()  # Anything may have changed, or so much has that this is quicker.

    def _touch(self, subject: str) -> None:
        self._recent.pop(subject, None)
        self._recent[subject] = None
        if len(self._recent) > RECENT_MAX:
            del self._recent[next(iter(self._recent))]

    def _weigh(self, lens: Lens, place: Place, age: int) -> None:
        self._dated.pop(place, None)
        for name in slots_at(lens, place):
            if _dispute(lens, name):
                self._disputed[name] = age
            else:
                self._disputed.pop(name, None)
            if lens.slots.changes_with_time(lens.slot(name)):
                self._dated[place] = age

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


def overview_of(view: View) -> Overview:
    return view._viewpoint.replica.service(_Overviews).of(view)


class _Overviews:
    """One for each space and user that asked lately."""

    def __init__(self, replica: Replica) -> None:
        self._lock = replica.db.lock
        self._kept: OrderedDict[tuple[str, str | None], Overview] = OrderedDict()

    def of(self, view: View) -> Overview:
        key = (view.space, view.user)
        with self._lock:
            if key not in self._kept:
                self._kept[key] = Overview(view)
            self._kept.move_to_end(key)
            if len(self._kept) > _OVERVIEWS_MAX:
                self._kept.popitem(last=False)
            return self._kept[key]


def _dispute(lens: Lens, name: SlotName) -> Belief | None:
    belief = lens.belief(name)
    return belief if belief and "disputed" in belief.markers else None


def _contested(lens: Lens) -> dict[Place, int]:
    """Where two claims may meet, in the order last written. It reads the index, and no claim."""
    aliased = {tag(name) for name in lens.rules.alias_groups}
    query = (
        "SELECT topic, predicate, max(n), count(*) FROM ops WHERE space = ? AND scope = ?"
        " AND predicate > '' GROUP BY topic, predicate HAVING count(*) > ? ORDER BY 3"
    )
    found: dict[Place, int] = {}
    for scope in lens.scopes:
        # A lone claim can still meet one under an alias or, if it is a user's, a shared one.
        rows = lens.replica.db.rows(query, lens.space, scope, 0 if scope or aliased else 1)
        for topic, predicate, last, count in rows:
            if count > 1 or scope or topic in aliased:
                found[topic, predicate] = last
    return found
