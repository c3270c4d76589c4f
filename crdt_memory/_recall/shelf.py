"""What ranking knows about each passage, held in memory so that it need not ask SQLite.

A shelf holds one scope of one space. A view ranks over its own shelves and no others, which is why
nothing another user writes can move its results or its scores.

A shelf knows what was written, not what still stands: the lens decides that, on each read.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from sys import intern
from typing import TYPE_CHECKING, Any, NamedTuple

from crdt_memory._model.op import Op, layer_of
from crdt_memory._store.feed import Cursor
from crdt_memory._store.text import PASSAGES_MAX, passages
from crdt_memory_integrity.names import exact, loose

if TYPE_CHECKING:
    from .vectors import Matrix


@dataclass(slots=True, eq=False)
class Passage:
    """A claim, a note, or one part of a long note."""

    n: int
    id: bytes
    author: bytes
    part: int
    chars: int
    written: float
    when: float  # When it happened, if the writer said, or else `written`. POSIX seconds.
    layer: str
    confidence: float
    origin: str | None
    subjects: tuple[str, ...]
    predicate: str | None  # None for a note.
    other: str | None  # The far end of a relation.
    thread: str | None
    speaker: str | None
    metadata: Mapping[str, Any] | None
    run: list[Passage] | None = None  # Its thread, or else the passages of its long note.
    place: int = 0  # In its run.
    slot: int = 0  # In its shelf's `arrivals`, and so in its matrix.

    @property
    def row(self) -> int:
        """Its row in the keyword index."""
        return self.n * PASSAGES_MAX + self.part


class Postings(NamedTuple):
    """The passages that hold a term, and how much it counts in each before its rarity."""

    impacts: dict[Passage, float]
    most: float


@dataclass(slots=True)
class Terms:
    """The terms that have been looked up on a shelf."""

    mean_chars: float = 0.0  # The passage length that the impacts assume.
    arrivals: int = 0  # How many of the shelf's arrivals they cover.
    size: int = 0
    postings: dict[str, Postings] = field(default_factory=dict)


class Shelf:
    """The passages of one scope of one space."""

    def __init__(self) -> None:
        self.cursor = Cursor()
        self.arrivals: list[Passage | None] = []  # None where one was erased.
        self.by_row: dict[int, Passage] = {}
        self.by_subject: defaultdict[str, list[Passage]] = defaultdict(list)
        self.summaries: defaultdict[bytes, list[int]] = defaultdict(list)  # Rows, by premise.
        self.constraints: set[Passage] = set()
        self.speakers: dict[str, int] = {}
        self.chars = 0
        self.turns = Spread()  # The log lengths of what speakers said.
        self.terms = Terms()
        self.matrix: Matrix | None = None
        self.threads: defaultdict[str, list[Passage]] = defaultdict(list)
        self._untidy: set[str] = set()

    def add(self, op: Op) -> None:
        """Take in a claim or note. Call `tidy` after the last."""
        parts = [_passage(op, part, text) for part, text in enumerate(passages(op))]
        for passage in parts:
            self._file(passage)
            if passage.thread is None and len(parts) > 1:
                passage.run, passage.place = parts, passage.part
        if "constraint" in op.body.get("markers", ()):
            self.constraints.update(parts)
        if op.kind == "note" and len(parts) == 1:
            for premise in op.body.get("because", ()):
                self.summaries[premise].append(parts[0].row)

    def remove(self, n: int) -> None:
        """Drop an erased op, if it is here. Call `tidy` after the last."""
        row = n * PASSAGES_MAX
        while passage := self.by_row.pop(row, None):
            self._unfile(passage)
            self.terms = Terms()
            row += 1

    def tidy(self) -> None:
        """Put in order the threads whose turns arrived out of it, or were erased."""
        while self._untidy:
            run = self.threads[thread := self._untidy.pop()]
            run[:] = sorted((p for p in run if self.arrivals[p.slot] is p), key=_order)
            for place, passage in enumerate(run):
                passage.place = place
            if not run:
                del self.threads[thread]

    def _file(self, passage: Passage) -> None:
        passage.slot = len(self.arrivals)
        self.arrivals.append(passage)
        self.by_row[passage.row] = passage
        self._count(passage, 1)
        for subject in passage.subjects:
            self.by_subject[subject].append(passage)
        if passage.thread is not None:
            run = self.threads[passage.thread]
            if run and _order(passage) < _order(run[-1]):
                self._untidy.add(passage.thread)
            passage.run, passage.place = run, len(run)
            run.append(passage)

    def _unfile(self, passage: Passage) -> None:
        self.arrivals[passage.slot] = None
        self._count(passage, -1)
        self.constraints.discard(passage)
        for subject in passage.subjects:
            self.by_subject[subject].remove(passage)
            if not self.by_subject[subject]:
                del self.by_subject[subject]
        if passage.thread is not None:
            self._untidy.add(passage.thread)
        if self.matrix is not None:
            self.matrix.blank(passage.slot)

    def _count(self, passage: Passage, sign: int) -> None:
        self.chars += sign * passage.chars
        if (speaker := passage.speaker) is not None:
            self.turns.add(math.log1p(passage.chars), sign)
            if left := self.speakers.pop(speaker, 0) + sign:
                self.speakers[speaker] = left


@dataclass(slots=True)
class Spread:
    """A running mean and deviation, in whole millionths so that the order of adding is moot."""

    count: int = 0
    total: int = 0
    squares: int = 0

    def add(self, value: float, sign: int) -> None:
        millionths = round(value * 1e6)
        self.count += sign
        self.total += sign * millionths
        self.squares += sign * millionths * millionths

    def __add__(self, other: Spread) -> Spread:
        count, total = self.count + other.count, self.total + other.total
        return Spread(count, total, self.squares + other.squares)

    def mean_and_deviation(self) -> tuple[float, float]:
        scale = max(self.count, 1) * 1e6
        return self.total / scale, math.sqrt(self.count * self.squares - self.total**2) / scale


def _order(passage: Passage) -> tuple[float, float, bytes, int]:
    # Turns of one batch tie on both times, and every replica stores them in their author's order.
    return passage.when, passage.written, passage.author, passage.row


def _passage(op: Op, part: int, text: str) -> Passage:
    body, written = op.body, op.time / 1e6
    get, is_note = body.get, body["kind"] == "note"
    other = body["value"] if "relation" in body else None
    return Passage(
        op.n,
        op.id,
        op.author,
        part,
        len(text),
        written,
        body["occurred"] / 1e6 if "occurred" in body else written,
        intern(layer_of(op)),
        op.confidence,
        get("origin") and intern(body["origin"]),
        tuple(map(exact, get("about", ()) if is_note else (body["subject"],))),
        None if is_note else intern(loose(body["predicate"])),
        exact(other) if isinstance(other, str) else None,
        get("thread") and intern(exact(body["thread"])),
        get("speaker") and intern(body["speaker"]),
        get("metadata"),
    )
