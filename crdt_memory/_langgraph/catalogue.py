"""Which items a reader has, kept between searches so that each costs what changed."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.rules import Rules
from crdt_memory._store.log import Cursor
from crdt_memory._store.op import Op
from crdt_memory._store.replica import Replica

from .items import Namespace, Version, parse, versions

READERS_KEPT = 64


class Catalogue:
    """One scope of one space. Use it only in the transaction that `catalogue_of` was called in."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._cursor = Cursor()
        self._keys: defaultdict[Namespace, set[str]] = defaultdict(set)  # Of notes, dead ones too.
        self._begun: dict[Namespace, int] = {}
        self._live: dict[str, list[Version]] = {}

    def items(self, lens: Lens, prefix: Namespace) -> Iterator[Version]:
        """By namespace, then by item, each in the order of its creation."""
        matching = (name for name in self._keys if name[: len(prefix)] == prefix)
        for namespace in sorted(matching, key=lambda name: (self._begun[name], name)):
            yield from sorted(self._in(lens, namespace), key=lambda item: (item.created, item.key))

    def namespaces(self, lens: Lens) -> list[Namespace]:
        """Those that hold an item."""
        return [name for name in self._keys if next(self._in(lens, name), None)]

    def advance(self, lens: Lens) -> bool:
        """Take in what arrived. False if old ops must be judged again, in a new catalogue."""
        log, since = lens.replica.log, self._cursor
        now = self._cursor = log.cursor()
        if since == Cursor():
            where = "space = ? AND scope IN (x'', ?) AND topic NOT NULL AND predicate = ''"
            arrived = lens.load(f"{where} AND kind = 'note'", lens.space, lens.scope)
        elif now._replace(op=since.op) != since or lens.rules is not self._rules:
            return False
        else:
            where = "n > ? AND +space = ? AND +scope IN (x'', ?)"
            kinds = "kind IN ('note', 'retract', 'erase')"
            arrived = lens.load(f"{where} AND {kinds}", since.op, lens.space, lens.scope)
        for op in arrived:
            self._take(lens, op)
        return True

    def _take(self, lens: Lens, op: Op) -> None:
        named = map(lens.op, (*op.body.get("targets", ()), *op.body.get("dead", ())))
        for touched in filter(None, (op, *named)):
            self._live.pop(touched.body.get("key", ""), None)
        if (item := parse(op)) and lens.counts(op):
            name = item.namespace
            self._keys[name].add(op.body["key"])
            self._begun[name] = min(item.created, self._begun.get(name, item.created))

    def _in(self, lens: Lens, namespace: Namespace) -> Iterator[Version]:
        now = lens.when.now
        for key in self._keys[namespace]:
            live = self._live.get(key)
            if live is None or (live and live[0].expires <= now):
                live = self._live[key] = versions(lens, key)
            if live:
                yield live[0]


class _Readers(OrderedDict[tuple[str, bytes], Catalogue]):
    """Kept with the replica, because hosts often make a store for each request."""

    def __init__(self, replica: Replica) -> None:
        super().__init__()


def catalogue_of(lens: Lens) -> Catalogue:
    readers, reader = lens.replica.service(_Readers), (lens.space, lens.scope)
    catalogue = readers.pop(reader, None)
    if catalogue is None or not catalogue.advance(lens):
        catalogue = Catalogue(lens.rules)
        catalogue.advance(lens)
    readers[reader] = catalogue
    if len(readers) > READERS_KEPT:
        readers.popitem(last=False)
    return catalogue
