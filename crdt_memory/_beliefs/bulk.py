"""`believe_many`: claims from any iterable, stored in order, a few thousand to a transaction.

A long run of claims that one template serves is written as `AlikeClaims`. The others take
`believe`'s full path, but build no record and share their entries.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby
from typing import Any

from crdt_memory._errors import CrdtMemoryError, Denied, Invalid, LimitExceeded, NotFound
from crdt_memory._model.source import SlotKey
from crdt_memory._store import alike_claims
from crdt_memory._store.alike_claims import AlikeClaims
from crdt_memory._store.draft import Draft
from crdt_memory._store.queries.ops import is_vacant, topics_in_use

from .batch import Batch
from .bulk_rows import BadClaim, Chunk, check_iterable, chunks
from .records import BulkReport
from .templates import Templates, options_key, plain_column, plain_topics
from .viewpoint import Viewpoint, Writer
from .writing import add_claim

_VALUE_CHARS_MAX = 32_000  # So that no claim of a run can be over the limit for an op.


def believe_many(viewpoint: Viewpoint, claims: Iterable[Any]) -> BulkReport:
    """The iterable may be slow, or use the memory, so it runs outside any transaction."""
    check_iterable(claims)
    done = Counter[str]()
    try:
        for chunk in chunks(claims):
            (_store if viewpoint.batch is None else _buffer)(viewpoint, chunk, done)
    except BadClaim as bad:
        assert isinstance(bad.__cause__, CrdtMemoryError)
        where = f"Claim {done['written'] + 1:,} was refused. {_outcome(done['written'])}"
        raise type(bad.__cause__)(f"{where}\n{bad.__cause__}") from None
    except BaseException as error:
        error.add_note(f"believe_many stopped. {_outcome(done['written'])}")
        raise
    return BulkReport(written=done["written"], replaced=done["replaced"])


def _outcome(written: int) -> str:
    return f"The first {written:,} were written." if written else "No claim was written."


def _buffer(viewpoint: Viewpoint, chunk: Chunk, done: Counter[str]) -> None:
    for at in range(len(chunk.values)):
        try:
            with viewpoint.write() as writer:
                op = add_claim(writer, *chunk.row(at))
        except CrdtMemoryError as error:
            raise BadClaim from error
        done.update(written=1, replaced=len(op.replaced))


def _store(viewpoint: Viewpoint, chunk: Chunk, done: Counter[str]) -> None:
    refusal = None
    with viewpoint.replica.db.write():
        writing = ChunkWriter(viewpoint, chunk)
        try:
            for key, rows in writing.runs():
                writing.add(key, rows)
        except (Invalid, Denied, NotFound, LimitExceeded) as error:
            refusal = error
        writing.flush()
    done.update(written=writing.written, replaced=writing.replaced)
    if refusal:
        raise BadClaim from refusal


def append_by_grant(viewpoint: Viewpoint, drafts: list[Draft], now: int | None = None) -> None:
    """Store drafts of any origins, in order. Call it in a write transaction."""
    replica, space = viewpoint.replica, viewpoint.space
    try:
        replica.append(space, drafts, now)
    except Denied:  # An entry has one grant, and each origin may need its own.
        for _, same in groupby(drafts, lambda d: (d.body.get("origin"), d.body.get("user"))):
            replica.append(space, list(same), now)


class ChunkWriter:
    """Lives for one write transaction."""

    def __init__(self, viewpoint: Viewpoint, chunk: Chunk) -> None:
        self._viewpoint, self._chunk = viewpoint, chunk
        self._replica, self._space = viewpoint.replica, viewpoint.space
        self._writer = Writer(viewpoint, Batch())
        self._rules = self._writer.lens.rules
        self._topics: list[Any] = plain_topics(self._rules, chunk.subjects)
        self.written = self.replaced = 0

    def runs(self) -> Iterator[tuple[Hashable | None, range]]:
        """All the rows, in order. A run with a key is long, and of new claims with its options."""
        chunk, start = self._chunk, 0
        keys: list[Hashable | None] = [()] * len(chunk.values)
        for at, options in chunk.options.items():
            if at < len(keys):
                keys[at] = options_key(options)
        for at in self._needing_full_path():
            keys[at] = None
        for key, same in groupby(keys):
            rows = range(start, start := start + len(list(same)))
            yield key if len(rows) >= alike_claims.COUNT_MIN else None, rows

    def add(self, key: Hashable | None, rows: range) -> None:
        """Write a run, or raise for the first row that is refused. Call `flush` either way."""
        templates = self._replica.service(Templates)
        for at in rows:
            template = templates.get((self._viewpoint.terms, key))
            if template and template.rules is self._rules:
                self._write_alike(template.body, slice(at, rows.stop))
                return
            self._writer.lens.advance()
            op = add_claim(self._writer, *self._chunk.row(at))
            templates.keep(self._writer, key, op)
            self.replaced += len(op.replaced)

    def flush(self) -> None:
        """Store what the full path has added."""
        if not (drafts := self._writer.batch.drafts):
            return
        now = self._writer.lens.when.now
        self._writer = Writer(self._viewpoint, Batch())
        append_by_grant(self._viewpoint, drafts, now)
        self.written += len(drafts)

    def _needing_full_path(self) -> Iterator[int]:
        """The rows that no template serves. Each test is first made of the whole column."""
        chunk, topics, scope = self._chunk, self._topics, self._viewpoint.scope
        db, values = self._replica.db, chunk.values
        columns = {name: plain_column(self._rules, name) for name in set(chunk.predicates)}
        distinct = set(topics)

        def holds_ops(place: tuple[Any, Any]) -> bool:
            return not is_vacant(db, SlotKey(self._space, scope, *place))

        in_use = topics_in_use(db, self._space, scope, sorted(distinct - {None}))
        if in_use or None in distinct or None in columns.values() or len(distinct) < len(topics):
            places = list(zip(topics, map(columns.get, chunk.predicates), strict=True))
            counts = Counter(places)
            for at, place in enumerate(places):
                if None in place or counts[place] > 1 or (place[0] in in_use and holds_ops(place)):
                    yield at
        if set(map(type, values)) != {str} or max(map(len, values)) > _VALUE_CHARS_MAX:
            for at, value in enumerate(values):
                is_long = type(value) is str and len(value) > _VALUE_CHARS_MAX
                if is_long or type(value) not in alike_claims.VALUE_TYPES:
                    yield at

    def _write_alike(self, model: dict[str, Any], rows: slice) -> None:
        self.flush()
        if shown := self._writer.provenance(model.get("origin")).get("shown"):
            model = {**model, "shown": shown}
        columns: tuple[Any, ...] = (*self._chunk[:3], self._topics)
        claims = AlikeClaims(model, *(column[rows] for column in columns))
        self._replica.append_alike(self._space, claims)
        self.written += len(claims.values)
