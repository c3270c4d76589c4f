"""A live, one-way copy of a view's beliefs and boards in a Yjs document."""

import logging
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import Any, NamedTuple, NoReturn

from pycrdt import Doc, Map, Text, UndoManager

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Belief, Claim
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._boards.cache import reading
from crdt_memory._boards.editing import shared_ends
from crdt_memory._boards.listing import board_names, name_of
from crdt_memory._errors import CrdtMemoryError, Invalid
from crdt_memory._model.op import Op, name_hash
from crdt_memory._model.replacement.slots import SlotName
from crdt_memory_integrity.limits import SHOWN_MAX
from crdt_memory_sync.backoff import next_wait

from .exposure import streamed
from .feed import Feed
from .notifier import POLL_SECONDS, ChangeNotifier

_EXACT_MAX = 2**53  # A Yjs number is a double.
_REMOVAL = "crdt-memory removal"  # The origin of the transactions that take boards away.
_RETRY_SECONDS_MAX = 5
_COPIES_PER_HALF_LIFE = 32  # So a fading confidence is about 2% too high at most.
_COPY_MICROSECONDS_MIN = 1_000_000
_LOG = logging.getLogger("crdt_memory")


class _Copy(NamedTuple):
    subject: str
    predicate: str
    plain: dict[str, Any]


class MirrorDoc(Doc[Any]):
    """A `Doc` that any thread may read, and that catches up with its view before each read.

    pycrdt would hand one thread's open transaction to another, which panics. So every transaction
    here holds a lock. Observers run on whichever thread did the catching up.
    """

    def __init__(self, viewpoint: Viewpoint) -> None:
        self._guard = threading.RLock()
        self._depth = 1  # Of open transactions. Only the outermost catches up.
        super().__init__({"beliefs": Map(), "boards": Map()})
        self._copier = _Copier(viewpoint)
        # pycrdt's handle on a text is a bare pointer, and Yrs frees a text that is deleted, unless
        # it could be undone. So the removal of a board, already emptied, is made undoable.
        self._undo = UndoManager(scopes=[self["boards"]])
        self._undo.include_origin(_REMOVAL)
        self._notifier = viewpoint.replica.service(ChangeNotifier)
        self._depth = 0
        self._catch_up()
        name, arguments = "crdt-memory mirror", (weakref.ref(self), self._notifier)
        threading.Thread(target=_follow, args=arguments, name=name, daemon=True).start()

    @contextmanager
    def transaction(self, origin: Any = None) -> Iterator[Any]:  # type: ignore[override]
        self._catch_up()
        with self._held(), super().transaction(origin) as transaction:
            yield transaction

    new_transaction = transaction  # type: ignore[assignment]

    def observe(self, callback: Any) -> Any:
        with self._guard:
            return super().observe(callback)

    def unobserve(self, subscription: Any) -> None:
        with self._guard:
            super().unobserve(subscription)

    def events(self, *_: Any, **__: Any) -> NoReturn:
        raise Invalid(
            "The mirror changes on a thread of its own, and pycrdt's events cannot leave it.\n"
            "hint: call `observe`, and hand each `event.update` to your event loop."
        )

    @contextmanager
    def _held(self) -> Iterator[None]:
        with self._guard:
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1

    def _catch_up(self) -> None:
        with self._held():
            if self._depth > 1 or self._notifier.closed:
                return
            try:
                self._copier.copy_to(self)
            except CrdtMemoryError:
                if not self._notifier.closed:
                    raise


def _follow(mirror: "weakref.ref[MirrorDoc]", notifier: ChangeNotifier) -> None:
    """Keep observers informed, until the memory closes or the document is dropped."""
    notified, retry = threading.Event(), 0.0
    with notifier.waking(notified.set):
        while not notifier.closed and (doc := mirror()) is not None:
            try:
                doc._catch_up()
                retry = 0.0
            except Exception:  # A damaged store may be rebuilt, so it goes on trying.
                if not retry:
                    _LOG.exception("The Yjs mirror's update failed.")
                retry = next_wait(retry, POLL_SECONDS, _RETRY_SECONDS_MAX)
            del doc
            notified.wait(retry or POLL_SECONDS)
            notified.clear()


class _Copier:
    """Works out what changed, and writes only that."""

    def __init__(self, viewpoint: Viewpoint) -> None:
        self._viewpoint = viewpoint
        self._feed = Feed(viewpoint, None, None)
        self._whole = True  # Whether everything must be read again.
        self._copied: dict[SlotName, _Copy] = {}
        self._subjects: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        self._derived: set[SlotName] = set()  # A change anywhere can make these stale.
        self._due = inf  # When a claim next begins, ends or has faded by the clock.

    def copy_to(self, doc: Doc[Any]) -> None:
        before, replica = self._feed.position, self._viewpoint.replica
        whole, self._whole = self._whole or replica.world.now() >= self._due, True
        slots, edited, more = set(), set(), True
        while more:
            changes, more = self._feed.read()
            whole = whole or any(c.kind in ("erased", "policy", "reset") for c in changes)
            edited |= {change.board for change in changes if change.board}
            slots |= {(c.subject, c.predicate) for c in changes if c.subject and c.predicate}
        if whole or self._feed.position != before:
            with self._viewpoint.read() as lens:
                if whole:
                    names, self._due = {*lens.slot_names(), *self._copied}, inf
                    edited = {*board_names(lens), *doc["boards"].keys()}
                else:
                    names = {lens.slots.name(*slot) for slot in slots} | self._derived
                claims: list[Claim] = []
                beliefs = {name: self._belief(lens, name, claims) for name in names}
            texts: list[Op] = []
            boards = {name: _text(self._viewpoint, name, texts) for name in edited}
            streamed(self._viewpoint, claims, texts)
            with _committing(doc):
                self._write_beliefs(doc["beliefs"], beliefs)
                gone = _write_boards(doc["boards"], boards)
            if gone:
                with _committing(doc, _REMOVAL):
                    for name in gone:
                        del doc["boards"][name]
        self._whole = False

    def _belief(self, lens: Lens, name: SlotName, shown: list[Claim]) -> _Copy | None:
        """Adds to `shown` the claims of a belief that differs from its copy."""
        lens.clear_caches()
        slot, now = lens.slot(name), lens.when.now
        ops = slot.ops
        times = [time for op in ops for time in (op.expires, op.valid_from, op.valid_to)]
        if ops and (half_life := slot.definition.half_life):
            times.append(now + max(half_life // _COPIES_PER_HALF_LIFE, _COPY_MICROSECONDS_MIN))
        self._due = min([self._due, *(time for time in times if time is not None and time > now)])
        if any(op.because for op in ops):
            self._derived.add(name)
        else:
            self._derived.discard(name)
        if (belief := lens.belief(name)) is None:
            return None
        copy = _Copy(belief.subject, belief.predicate, _plain(belief))
        if copy != self._copied.get(name):
            shown += belief.claims
        return copy

    def _write_beliefs(self, root: Map[Any], beliefs: dict[SlotName, _Copy | None]) -> None:
        """A subject is a plain object, not a map, so that no reader holds a pointer into it."""
        # Python takes 1 and True for equal, and a reader of the mirror does not.
        changed = [n for n, copy in beliefs.items() if repr(copy) != repr(self._copied.get(n))]
        old = [self._copied.pop(name) for name in changed if name in self._copied]
        new = {name: copy for name in changed if (copy := beliefs[name])}
        self._copied |= new
        for copy in old:
            self._subjects[copy.subject].pop(copy.predicate, None)
        for copy in new.values():
            self._subjects[copy.subject][copy.predicate] = copy.plain
        for subject in {copy.subject for copy in (*old, *new.values())}:
            if self._subjects[subject]:
                root[subject] = self._subjects[subject]
            else:
                del self._subjects[subject]
                root.pop(subject, None)


@contextmanager
def _committing(doc: Doc[Any], origin: str | None = None) -> Iterator[None]:
    try:
        with doc.transaction(origin):
            yield
    except ExceptionGroup:  # Of observers' errors, which are no fault of whoever is reading.
        _LOG.exception("An observer of the Yjs mirror failed.")


def _text(viewpoint: Viewpoint, name: str, shown: list[Op]) -> str | None:
    """None if the reader can see no edit of the board. Adds its latest texts to `shown`."""
    board = name_hash(viewpoint.replica.fleet, name)
    with reading(viewpoint, board) as (lens, state):
        if name_of(lens, board) is None:
            return None
        shown += reversed(state.shown[-SHOWN_MAX:])
        return state.merger.text()


def _write_boards(root: Map[Any], boards: dict[str, str | None]) -> list[str]:
    """Returns the boards that it emptied because they are gone."""
    for name, new in boards.items():
        if new is not None and name not in root:
            root[name] = Text()
        if name in root:
            _rewrite(root[name], new or "")
    return [name for name, new in boards.items() if new is None and name in root]


def _rewrite(text: Text, new: str) -> None:
    if (old := str(text)) == new:
        return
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
