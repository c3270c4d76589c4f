"""A live, one-way copy of a view's beliefs and boards in a Yjs document."""

import logging
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import Any

from pycrdt import Doc, Map, Text

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Belief
from crdt_memory._beliefs.slots import SlotName
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._boards.cache import merged
from crdt_memory._boards.editing import shared_ends
from crdt_memory._boards.listing import board_names
from crdt_memory._errors import CrdtMemoryError
from crdt_memory._live.bell import POLL_SECONDS, Bell
from crdt_memory._live.feed import Feed
from crdt_memory._store.op import name_hash

_EXACT_MAX = 2**53  # A Yjs number is a double.
_TIMES = ("expires", "valid_from", "valid_to")


class MirrorDoc(Doc[Any]):
    """A `Doc` that any thread may read, and that catches up with its view before each read.

    pycrdt would hand one thread's open transaction to another, which panics. So every transaction
    here holds a lock. Observers run on whichever thread did the catching up.
    """

    def __init__(self, viewpoint: Viewpoint) -> None:
        self._guard = threading.RLock()
        self._busy = False
        self._copier: _Copier | None = None
        super().__init__({"beliefs": Map(), "boards": Map()})
        self._copier = _Copier(viewpoint)
        self._bell = viewpoint.replica.service(Bell)
        self._catch_up()
        name, arguments = "crdt-memory mirror", (weakref.ref(self), self._bell)
        threading.Thread(target=_follow, args=arguments, name=name, daemon=True).start()

    @contextmanager
    def transaction(self, origin: Any = None) -> Iterator[Any]:  # type: ignore[override]
        with self._guard:
            self._catch_up()
            with super().transaction(origin) as transaction:
                yield transaction

    new_transaction = transaction  # type: ignore[assignment]

    def observe(self, callback: Any) -> Any:
        with self._guard:
            return super().observe(callback)

    def unobserve(self, subscription: Any) -> None:
        with self._guard:
            super().unobserve(subscription)

    def _catch_up(self) -> None:
        with self._guard:
            if self._copier is None or self._busy or self._txn is not None or self._bell.closed:
                return
            self._busy = True
            try:
                self._copier.copy_to(self)
            except CrdtMemoryError:
                if not self._bell.closed:
                    raise
            finally:
                self._busy = False


def _follow(mirror: "weakref.ref[MirrorDoc]", bell: Bell) -> None:
    """Keep observers informed, until the memory closes or the document is dropped."""
    rung = threading.Event()
    with bell.waking(rung.set):
        while not bell.closed and (doc := mirror()) is not None:
            try:
                doc._catch_up()
            except Exception:  # A failing observer must not end the mirror for the others.
                logging.getLogger("crdt_memory").exception("The Yjs mirror's update failed.")
            del doc
            rung.wait(POLL_SECONDS)
            rung.clear()


class _Copier:
    """Works out what changed, and writes only that."""

    def __init__(self, viewpoint: Viewpoint) -> None:
        self._viewpoint = viewpoint
        self._feed = Feed(viewpoint, None, None)
        self._whole = True  # Whether everything must be read again.
        self._copied: dict[SlotName, tuple[str, str, dict[str, Any]]] = {}
        self._derived: set[SlotName] = set()  # A change anywhere can make these stale.
        self._boards: list[str] = []
        self._due = inf  # When a claim next begins or ends by the clock.

    def copy_to(self, doc: Doc[Any]) -> None:
        before, replica = self._feed.position, self._viewpoint.replica
        whole, self._whole = self._whole or replica.world.now() >= self._due, True
        slots, edited, more = set(), False, True
        while more:
            changes, more = self._feed.read()
            whole = whole or any(c.kind in ("erased", "policy", "reset") for c in changes)
            edited = edited or any(change.board for change in changes)
            slots |= {(c.subject, c.predicate) for c in changes if c.subject and c.predicate}
        if whole or self._feed.position != before:
            with self._viewpoint.read() as lens:
                if whole:
                    names, self._due = {*lens.slot_names(), *self._copied}, inf
                else:
                    names = {lens.slots.name(*slot) for slot in slots} | self._derived
                beliefs = {name: self._belief(lens, name) for name in names}
                self._boards = board_names(lens) if whole or edited else self._boards
                boards = {name: _text(lens, name) for name in self._boards}
            with doc.transaction():
                self._write_beliefs(doc["beliefs"], beliefs)
                _write_boards(doc["boards"], boards)
        self._whole = False

    def _belief(self, lens: Lens, name: SlotName) -> Belief | None:
        lens.forget()
        bodies = [op.body for op in lens.slot(name).ops]
        times = (body[field] for body in bodies for field in _TIMES if field in body)
        self._due = min([self._due, *(time for time in times if time > lens.when.now)])
        if any("because" in body for body in bodies):
            self._derived.add(name)
        else:
            self._derived.discard(name)
        return lens.belief(name)

    def _write_beliefs(self, root: Map[Any], beliefs: dict[SlotName, Belief | None]) -> None:
        wanted = {n: (b.subject, b.predicate, _plain(b)) for n, b in beliefs.items() if b}
        for name in beliefs.keys() & self._copied.keys():
            subject, predicate, _ = self._copied[name]
            if name not in wanted or wanted[name][:2] != (subject, predicate):
                del self._copied[name]
                if predicate in root.get(subject, ()):
                    del root[subject][predicate]
                    if not len(root[subject]):
                        del root[subject]
        for name, (subject, predicate, plain) in wanted.items():
            # Python takes 1 and True for equal, and a reader of the mirror does not.
            if repr(self._copied.get(name)) != repr(wanted[name]):
                if subject not in root:
                    root[subject] = Map()
                root[subject][predicate] = plain
                self._copied[name] = wanted[name]


def _text(lens: Lens, name: str) -> str:
    with merged(lens, name_hash(lens.rules.fleet, name)) as state:
        return state.merger.text()


def _write_boards(root: Map[Any], boards: dict[str, str]) -> None:
    for name in set(root.keys()) - boards.keys():
        del root[name]
    for name, new in boards.items():
        if name not in root:
            root[name] = Text()
        text = root[name]
        if (old := str(text)) != new:
            head, tail = (len(old), 0) if new.startswith(old) else shared_ends(old, new)
            # pycrdt counts in UTF-8 bytes.
            start, end = len(old[:head].encode()), len(old[: len(old) - tail].encode())
            if start < end:
                del text[start:end]
            if inserted := new[head : len(new) - tail]:
                text.insert(start, inserted)


def _plain(belief: Belief) -> dict[str, Any]:
    return {
        "value": _exact(belief.value),
        "values": _exact(list(belief.values)),
        "confidence": belief.confidence,
        "uncertainty": belief.uncertainty,
        "markers": list(belief.markers),
        "alternatives": [
            {"value": _exact(other.value), "confidence": other.confidence}
            for other in belief.alternatives
        ],
    }


def _exact(value: Any) -> Any:
    """The value, with each integer that a double would round written as its digits."""
    if type(value) is list:
        return [_exact(item) for item in value]
    if type(value) is dict:
        return {key: _exact(item) for key, item in value.items()}
    return str(value) if type(value) is int and abs(value) >= _EXACT_MAX else value
