"""What the guard works out about one op: the detectors' signals, and an experience's template.

An analysis is a function of the op alone, so the store keeps it as a cache, which an erasure or a
rebuild empties. A read analyses whatever is not there. Afterwards it saves that, unless somebody
else is writing: no answer depends on it.
"""

from collections import deque
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar

import msgpack

from crdt_memory._beliefs.exposure import LESSON_MARK
from crdt_memory._beliefs.wording import statement
from crdt_memory._errors import CrdtMemoryError
from crdt_memory._model.op import Op, name_hash, voice_of
from crdt_memory._model.policy import Rules
from crdt_memory._store.feed import Follower, LogCache
from crdt_memory._store.queries.guard import WatchedRow, save_analyses, watched_rows
from crdt_memory._store.replica import Replica
from crdt_memory_integrity import detectors, origins
from crdt_memory_integrity.detectors.text import atoms

from .blanking import blank
from .calls import blank_call
from .matching import terms

K = TypeVar("K", bound=Hashable)
S = TypeVar("S", bound=Follower)

_OPS_AT_ONCE = 500  # Decoded together, and saved in one transaction.


class Analysis(NamedTuple):
    history: bytes  # The detectors read each by itself.
    signals: Sequence[tuple[str, bytes, bytes]]  # A detector's kind, a group and a packed note.
    voter: tuple[bytes, bytes] | None  # See `voter_of`.
    shown: tuple[bytes, ...]  # The lessons that its user had been shown.
    lesson: bytes | None = None  # The one that an experience would support.
    experience: Any = None  # The fields of a `Learned`.


class Learned(NamedTuple):
    """What the lessons need of an experience."""

    template: Any  # Its fields.
    terms: Sequence[str]
    tenant: bytes
    success: bool
    vouched: bool
    origin: str | None  # See `other_origin`.
    text_lesson: bytes


def writer_of(fleet: bytes, op: Op) -> bytes:
    """Whose write an op is: its user's, else its origin's, else its author's.

    Each space has its own, because replicas hold different spaces and must still agree.
    """
    return _in_space(fleet, op, op.scope or voice_of(fleet, op))


def other_origin(op: Op) -> str | None:
    """The origin of what was written for a user or a tenant, but on another's word: a page's."""
    own = origins.of_user(op.user) if op.user else origins.of_tenant(op.tenant or "")
    return op.origin if op.scope and op.origin != own else None


def accused(rules: Rules, op: Op) -> tuple[bytes, bool]:
    """Whose alert an op is evidence for, and whether that is its origin rather than its user.

    A user answers for what they did through a trusted tool, but not for what was read for them.
    """
    origin = other_origin(op)
    if origin is None or (op.kind == "experience" and rules.trusts(origin)):
        return writer_of(rules.fleet, op), False
    return _in_space(rules.fleet, op, voice_of(rules.fleet, op)), True


def voter_of(fleet: bytes, op: Op) -> tuple[bytes, bytes] | None:
    """Whose votes an alert on an op takes: a user's, or only those under another origin.

    One that has premises takes none, since it may only repeat a page.
    """
    origin = other_origin(op)
    return None if op.because else (op.scope, name_hash(fleet, origin) if origin else b"")


def _in_space(fleet: bytes, op: Op, who: bytes) -> bytes:
    return sha256(name_hash(fleet, op.space) + who).digest()[:16]


@contextmanager
def reading(replica: Replica, cache: LogCache[K, S], key: K) -> Iterator[S]:
    """A snapshot, and a state that is level with it and locked for the block."""
    try:
        with cache.lock, replica.db.read(), cache.current(key) as state:
            try:
                yield state
            except BaseException:  # It counts and judges lazily, so it may be half way through.
                cache.discard(key)
                raise
    finally:
        replica.service(Analyses).save()


class Analyses:
    """Get it from `replica.service`."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._unsaved: deque[list[tuple[bytes, bytes]]] = deque()

    def of(
        self, numbers: Collection[int], space: str | None = None
    ) -> Iterator[tuple[WatchedRow, Analysis]]:
        """The analysis of each of `watched_rows` that has anything in it."""
        replica, missing = self._replica, []
        for row in watched_rows(replica.db, numbers, space):
            if row.analysis is None:
                missing.append(row)
            else:
                yield row, Analysis(*msgpack.unpackb(row.analysis, use_list=False))
        for at in range(0, len(missing), _OPS_AT_ONCE):
            rows = {row.n: row for row in missing[at : at + _OPS_AT_ONCE]}
            ops = replica.unjudged.numbered(list(rows))
            found = [(rows[op.n], _analyse(replica.fleet, op)) for op in ops]
            atoms.cache_clear()  # It must not keep a text that is erased later.
            self._unsaved.append([(row.id, msgpack.packb(it) if it else b"") for row, it in found])
            yield from ((row, analysis) for row, analysis in found if analysis)

    def save(self) -> None:
        """Never waits. What cannot be saved at once is dropped, since it holds users' words."""
        db = self._replica.db
        with suppress(IndexError):  # Other threads may be emptying it too.
            while True:
                some = self._unsaved.popleft()
                with suppress(CrdtMemoryError), db.patience(0), db.write():
                    save_analyses(db, some)


def _analyse(fleet: bytes, op: Op) -> Analysis | None:
    is_experience = op.kind == "experience"
    record = detectors.Record(
        id=op.id,
        seconds=op.time // 1_000_000,
        text=op.request if is_experience else statement(op),
        response=op.response if is_experience else None,
        details=[op.evidence, op.metadata, op.about, op.key, op.thread, op.speaker, op.name],
    )
    signals = [(*group, msgpack.packb(note)) for group, note in detectors.signals(record).items()]
    shown = tuple(id for id in op.shown if op.scope and id.endswith(LESSON_MARK))
    if not is_experience and not signals and not shown:
        return None
    history = writer_of(fleet, op) + (voice_of(fleet, op) if other_origin(op) else b"")
    analysis = Analysis(history, signals, voter_of(fleet, op), shown)
    if not is_experience:
        return analysis
    as_text = blank(op.request, op.response)
    as_call = blank_call(op.request, op.response)
    template, copied = as_call or as_text
    learned = Learned(
        template=(template.fixed, template.slots, template.blanks),
        terms=sorted(terms(op.request, without=copied)),
        tenant=b"tenant" + name_hash(fleet, op.tenant) if op.tenant else b"",
        success=not op.failed,
        vouched=op.vouched,
        origin=other_origin(op),
        text_lesson=as_text[0].key() if as_call else b"",
    )
    return analysis._replace(lesson=template.key(), experience=learned)
