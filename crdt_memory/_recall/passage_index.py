"""The passages that ranking chooses from, held in memory so that it need not ask SQLite.

A view ranks over its own indexes and no others, which is why nothing another user writes can move
its results or its scores. `indexing` decides what each holds.
"""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from crdt_memory._model.op import Op
from crdt_memory._store.text import PASSAGES_MAX

from .graph_index import GraphIndex
from .passage import Passage, passages_of

if TYPE_CHECKING:
    from .matrix import Matrix

_PENDING_MAX = 100


class Postings(NamedTuple):
    """The passages that hold a term, and how much it counts in each before its rarity."""

    impacts: dict[Passage, float]
    most: float


@dataclass(slots=True)
class Terms:
    """The terms that have been looked up in an index."""

    mean_chars: float = 0.0  # The passage length that the impacts assume.
    size: int = 0
    postings: dict[str, Postings] = field(default_factory=dict)
    pending: list[Passage] = field(default_factory=list)  # Added or removed, but not in `postings`.


class PassageIndex:
    """Passages, by row, subject and thread, with the statistics that scores need."""

    def __init__(self) -> None:
        self.positions: list[Passage | None] = []  # None where one was removed.
        self.by_row: dict[int, Passage] = {}
        self.by_subject: defaultdict[str, set[Passage]] = defaultdict(set)
        self.graph = GraphIndex()
        self.constraints: set[Passage] = set()
        self.speakers: dict[str, int] = {}
        self.chars = 0
        self.turns = Spread()  # The log lengths of what speakers said.
        self.terms = Terms()
        self.matrix: Matrix | None = None
        self.unembedded: dict[Passage, None] = {}  # Those that `matrix` lacks, in order.
        self.threads: defaultdict[str, list[Passage]] = defaultdict(list)
        self._unsorted: set[str] = set()
        self._vacant: list[int] = []

    def __len__(self) -> int:
        return len(self.by_row)

    def holds(self, n: int) -> bool:
        return n * PASSAGES_MAX in self.by_row

    def has(self, passage: Passage) -> bool:
        return self.by_row.get(passage.row) is passage

    def add(self, op: Op) -> None:
        """Take in a claim or note, unless it is here. Call `sort_threads` after the last."""
        if self.holds(op.n):
            return
        parts = passages_of(op)
        for passage in parts:
            self._insert(passage)
            if passage.thread is None and len(parts) > 1:
                passage.run, passage.place, passage.turn = parts, passage.part, passage.part
        if "constraint" in op.markers:
            self.constraints.update(parts)

    def remove(self, n: int) -> None:
        """Drop an op, if it is here. Call `sort_threads` after the last."""
        row = n * PASSAGES_MAX
        while passage := self.by_row.pop(row, None):
            self._delete(passage)
            row += 1

    def clear_terms(self) -> None:
        self.terms = Terms()

    def sort_threads(self) -> None:
        """Put in order the threads whose turns arrived out of it, or were removed."""
        while self._unsorted:
            run = self.threads[thread := self._unsorted.pop()]
            run[:] = sorted(filter(self.has, run), key=_order)
            for place, passage in enumerate(run):
                _put_at(run, place, passage)
            if not run:
                del self.threads[thread]

    def _insert(self, passage: Passage) -> None:
        if self._vacant:
            passage.position = self._vacant.pop()
            self.positions[passage.position] = passage
        else:
            passage.position = len(self.positions)
            self.positions.append(passage)
        self.by_row[passage.row] = passage
        self.unembedded[passage] = None
        self._count(passage, 1)
        self.graph.add(passage)
        for subject in passage.subjects:
            self.by_subject[subject].add(passage)
        if passage.thread is not None:
            run = self.threads[passage.thread]
            if run and _order(passage) < _order(run[-1]):
                self._unsorted.add(passage.thread)
            _put_at(run, len(run), passage)
            run.append(passage)

    def _delete(self, passage: Passage) -> None:
        self.positions[passage.position] = None
        self._vacant.append(passage.position)
        self.unembedded.pop(passage, None)
        self._count(passage, -1)
        self.graph.remove(passage)
        self.constraints.discard(passage)
        for subject in passage.subjects:
            self.by_subject[subject].discard(passage)
            if not self.by_subject[subject]:
                del self.by_subject[subject]
        if passage.thread is not None:
            self._unsorted.add(passage.thread)
        if self.matrix is not None:
            self.matrix.blank(passage.position)

    def _count(self, passage: Passage, sign: int) -> None:
        if self.terms.postings:
            self.terms.pending.append(passage)
            if len(self.terms.pending) > _PENDING_MAX:
                self.clear_terms()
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


def _put_at(run: list[Passage], place: int, passage: Passage) -> None:
    passage.run, passage.place = run, place
    passage.turn = run[place - 1].turn + (run[place - 1].n != passage.n) if place else 0


def _order(passage: Passage) -> tuple[float, float, bytes, int]:
    # Turns of one batch tie on both times, and every replica stores them in their author's order.
    return passage.when, passage.written, passage.author, passage.row
