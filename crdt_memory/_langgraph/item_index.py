"""Which items a reader has, kept between searches so that each costs what changed."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._model.op import Op
from crdt_memory._store.feed import LogCache, LogChanges
from crdt_memory._store.queries.keyed_notes import unjudged_keyed_notes
from crdt_memory._store.replica import Replica

from .items import ItemVersion, Namespace, parse, versions

SCOPES_KEPT = 256


@contextmanager
def indexed(viewpoint: Viewpoint) -> Iterator["ItemIndex"]:
    """A new snapshot, with its items. The lock comes first, so no index can be ahead of it."""
    replica, space = viewpoint.replica, viewpoint.space
    cache = replica.service(_scope_indexes)
    with cache.lock, viewpoint.read() as lens, ExitStack() as stack:
        lenses = [lens if s == lens.scope else Lens(replica, space, s) for s in lens.scopes]
        scopes = [(stack.enter_context(cache.current((space, one.scope))), one) for one in lenses]
        yield ItemIndex(lens, scopes)


class ItemIndex:
    """One reader's items: its user's, over the shared ones. Use it only inside `indexed`.

    Each scope is kept apart, so that a new user costs what that user has.
    """

    def __init__(self, lens: Lens, scopes: list[tuple["_ScopeIndex", Lens]]) -> None:
        self.lens = lens
        self._scopes = scopes

    def items(self, prefix: Namespace) -> Iterator[ItemVersion]:
        """By namespace, then by item, each in the order of its creation."""
        oldest_first = sorted(
            (time, name)
            for scope, _ in self._scopes
            for name, time in scope.created.items()
            if name[: len(prefix)] == prefix
        )
        for namespace in dict.fromkeys(name for _, name in oldest_first):
            found = {item.key: item for item in self._in(namespace)}
            yield from sorted(found.values(), key=lambda item: (item.created, item.key))

    def namespaces(self) -> list[Namespace]:
        """Those that hold an item."""
        names = {name for scope, _ in self._scopes for name in scope.created}
        return [name for name in names if next(self._in(name), None)]

    def _in(self, namespace: Namespace) -> Iterator[ItemVersion]:
        """The shared items, then the user's."""
        for scope, lens in self._scopes:
            for live in scope.live(lens, namespace):
                if lens is not self.lens and live[0].op.marked:  # This user may have deleted it.
                    live = versions(self.lens, live[0].op.key)
                yield from live[:1]


class _ScopeIndex:
    """The puts of one user, or of none, in one space."""

    def __init__(self, replica: Replica, key: tuple[str, bytes]) -> None:
        self.created: dict[Namespace, int] = {}
        self._replica = replica
        self._key = key  # The space and the scope.
        self._keys: defaultdict[Namespace, set[str]] = defaultdict(set)  # Of notes, dead ones too.
        self._live: dict[str, list[ItemVersion]] = {}

    def live(self, lens: Lens, namespace: Namespace) -> Iterator[list[ItemVersion]]:
        """The live versions of each item that has any."""
        now = lens.when.now
        for key in self._keys.get(namespace, ()):
            live = self._live.get(key)
            if live is None or (live and live[0].expires <= now):
                live = self._live[key] = [
                    v for v in versions(lens, key) if v.op.scope == lens.scope
                ]
            if live:
                yield live

    def advance(self, changes: LogChanges) -> bool:
        if changes.policy_changed or changes.changed:
            return False
        lens = Lens(self._replica, *self._key)
        for op in unjudged_keyed_notes(changes, *self._key):
            self._take(lens, op)
        return True

    def _take(self, lens: Lens, op: Op) -> None:
        for touched in filter(None, (op, *map(lens.unjudged.by_id, (*op.targets, *op.dead)))):
            self._live.pop(touched.key, None)
        if (item := parse(op)) and lens.counts(op):
            name = item.namespace
            self._keys[name].add(op.key)
            self.created[name] = min(item.created, self.created.get(name, item.created))


def _scope_indexes(replica: Replica) -> LogCache[tuple[str, bytes], _ScopeIndex]:
    """Kept with the replica, because hosts often make a store for each request."""
    return replica.log_cache(partial(_ScopeIndex, replica), SCOPES_KEPT)
