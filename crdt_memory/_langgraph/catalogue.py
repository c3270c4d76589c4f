"""Which items a reader has, kept between searches so that each costs what changed."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.op import NO_USER, Op
from crdt_memory._model.policy import Rules
from crdt_memory._store.feed import Cursor
from crdt_memory._store.replica import Replica

from .items import Namespace, Version, parse, versions

SCOPES_KEPT = 256


class Catalogue:
    """One reader's items: its user's, over the shared ones. Use it only in its lens's transaction.

    Each scope is kept apart, so that a new user costs what that user has.
    """

    def __init__(self, lens: Lens) -> None:
        self._lens = lens
        lenses = [Lens(lens.replica, lens.space, NO_USER), lens] if lens.scope else [lens]
        self._scopes = [(_kept(each), each) for each in lenses]

    def items(self, prefix: Namespace) -> Iterator[Version]:
        """By namespace, then by item, each in the order of its creation."""
        begun = sorted(
            (time, name)
            for scope, _ in self._scopes
            for name, time in scope.begun.items()
            if name[: len(prefix)] == prefix
        )
        for namespace in dict.fromkeys(name for _, name in begun):
            found = {item.key: item for item in self._in(namespace)}
            yield from sorted(found.values(), key=lambda item: (item.created, item.key))

    def namespaces(self) -> list[Namespace]:
        """Those that hold an item."""
        names = {name for scope, _ in self._scopes for name in scope.begun}
        return [name for name in names if next(self._in(name), None)]

    def _in(self, namespace: Namespace) -> Iterator[Version]:
        """The shared items, then the user's."""
        for scope, lens in self._scopes:
            for live in scope.live(lens, namespace):
                if lens is not self._lens and live[0].op.marked:  # This user may have deleted it.
                    live = versions(self._lens, live[0].op.body["key"])
                yield from live[:1]


class _Scope:
    """The puts of one user, or of none, in one space."""

    def __init__(self, rules: Rules) -> None:
        self.begun: dict[Namespace, int] = {}
        self._rules = rules
        self._cursor = Cursor()
        self._keys: defaultdict[Namespace, set[str]] = defaultdict(set)  # Of notes, dead ones too.
        self._live: dict[str, list[Version]] = {}

    def live(self, lens: Lens, namespace: Namespace) -> Iterator[list[Version]]:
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

    def advance(self, lens: Lens) -> bool:
        """Take in what arrived. False if old ops must be judged again, from the start."""
        log, since = lens.replica.log, self._cursor
        now = self._cursor = log.cursor()
        if since == Cursor():
            where = "space = ? AND scope = ? AND topic NOT NULL AND predicate = ''"
            arrived = lens.load(f"{where} AND kind = 'note'", lens.space, lens.scope)
        elif now._replace(op=since.op) != since or lens.rules is not self._rules:
            return False
        else:
            kinds = "kind = 'note' AND +scope = ? OR kind IN ('retract', 'erase')"
            where = f"n > ? AND +space = ? AND ({kinds})"
            arrived = lens.load(where, since.op, lens.space, lens.scope)
        for op in arrived:
            self._take(lens, op)
        return True

    def _take(self, lens: Lens, op: Op) -> None:
        named = map(lens.unjudged.by_id, (*op.body.get("targets", ()), *op.body.get("dead", ())))
        for touched in filter(None, (op, *named)):
            self._live.pop(touched.body.get("key", ""), None)
        if (item := parse(op)) and lens.counts(op):
            name = item.namespace
            self._keys[name].add(op.body["key"])
            self.begun[name] = min(item.created, self.begun.get(name, item.created))


class _Scopes(OrderedDict[tuple[str, bytes], _Scope]):
    """Kept with the replica, because hosts often make a store for each request."""

    def __init__(self, replica: Replica) -> None:
        super().__init__()


def _kept(lens: Lens) -> _Scope:
    scopes, name = lens.replica.service(_Scopes), (lens.space, lens.scope)
    scope = scopes.pop(name, None)
    if scope is None or not scope.advance(lens):
        scope = _Scope(lens.rules)
        scope.advance(lens)
    scopes[name] = scope
    if len(scopes) > SCOPES_KEPT:
        scopes.popitem(last=False)
    return scope
