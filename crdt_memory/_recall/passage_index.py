"""The passages that ranking chooses from.

A view ranks over its own indexes and no others, which is why nothing another user writes can move
its results or its scores. `indexer` decides what each holds.

An index knows its passages by row. It reads one from the store when ranking first needs more of it
than `table` has, and then keeps it. So one that starts from its saved form has read none.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Reversible, Sequence
from dataclasses import astuple, dataclass, field
from typing import TYPE_CHECKING

from crdt_memory._model.op import Op
from crdt_memory._model.policy import Rules
from crdt_memory._store.text import PASSAGES_MAX

from .graph_index import GraphIndex
from .passage import Passage, Run, is_users_turn, passages_of
from .passage_table import PassageTable
from .saved import Saved, compact
from .threads import Threads

if TYPE_CHECKING:
    from .matrix import Matrix

_PENDING_MAX = 100
_OPS_PER_READ = 1000


@dataclass(slots=True)
class Postings:
    """The rows that hold a term, and how much it counts in each before its rarity."""

    impacts: dict[int, float]
    most: float  # No impact is higher.
    was_read: bool = False  # Whether a search has gone through them all.
    ranked: list[int] | None = None


@dataclass(slots=True)
class Terms:
    """The terms that have been looked up in an index."""

    mean_chars: float = 0.0  # The passage length that the impacts assume.
    size: int = 0
    postings: dict[str, Postings] = field(default_factory=dict)
    pending: set[int] = field(default_factory=set)  # Rows added or removed, but not in `postings`.


class PassageIndex:
    """Passages, by row, subject and thread, with the statistics that scores need."""

    def __init__(
        self, rules: Rules, numbered: Callable[[Sequence[int]], list[Op]], saved: Saved
    ) -> None:
        """`numbered` reads ops from the store. `saved` is what `save` gave, or else is empty."""
        self.table = PassageTable(saved)
        self.threads = Threads(saved, self.table.dropped, lambda row: self.passages([row])[0])
        self.graph = GraphIndex(rules, saved, self.table.dropped, self.passages)
        self.constraints: set[int] = set(saved.get("constraints", ()))
        self.rules_and_user_turns: set[int] = set(saved.get("rules and user turns", ()))
        self.speakers: dict[str, int] = saved.get("speakers", {})
        self.chars: int = saved.get("chars", 0)
        self.turns = Spread(*map(int, saved.get("turns", ())))  # The log lengths of what was said.
        self.terms = Terms()
        self.matrix: Matrix | None = None
        self._unembedded: dict[int, None] | None = None
        self._numbered = numbered
        self._read: dict[int, Passage] = {}

    def __len__(self) -> int:
        return len(self.table)

    def holds(self, n: int) -> bool:
        return n * PASSAGES_MAX in self.table

    def has(self, passage: Passage) -> bool:
        return self._read.get(passage.row) is passage

    def passages(self, rows: Collection[int]) -> list[Passage]:
        """Those in these rows, all of which it must hold."""
        read = self._read
        unread = sorted({row // PASSAGES_MAX for row in rows if row not in read})
        for start in range(0, len(unread), _OPS_PER_READ):
            for op in self._numbered(unread[start : start + _OPS_PER_READ]):
                self._keep(op)
        return list(map(read.__getitem__, rows))

    def held(self, rows: Iterable[int]) -> list[Passage]:
        """The passages of those of these rows that it holds."""
        return self.passages([row for row in rows if row in self._read or row in self.table])

    def read_all(self) -> Collection[Passage]:
        if len(self._read) < len(self):
            self.passages(list(self.table))
        return self._read.values()

    def read_so_far(self) -> Reversible[Passage]:
        """The passages that have been read or added, in that order."""
        return self._read.values()

    @property
    def unembedded(self) -> dict[int, None]:
        """The rows that `matrix` lacks."""
        if self._unembedded is None:
            self._unembedded = dict.fromkeys(self.table)
        return self._unembedded

    def add(self, op: Op) -> None:
        """Take in a claim or note, unless it is here. Call `sort_threads` after the last."""
        if self.holds(op.n):
            return
        for passage in self._keep(op):
            self.table.add(passage)
            self._count(passage.row, passage.chars, passage.speaker, 1)
            self.graph.add(passage)
            if passage.thread is not None:
                self.threads.add(passage, passage.thread)
            if binds := "constraint" in op.markers:
                self.constraints.add(passage.row)
            if binds or passage.layer == "procedural" or is_users_turn(passage, None):
                self.rules_and_user_turns.add(passage.row)
            if self._unembedded is not None:
                self._unembedded[passage.row] = None

    def remove(self, n: int) -> None:
        """Drop an op, if it is here, though it be erased. Call `sort_threads` after the last."""
        row = n * PASSAGES_MAX
        while row in self.table:
            self._count(row, *self.table.remove(row), -1)
            if passage := self._read.pop(row, None):
                self.graph.remove(passage)
            self.threads.remove(row)
            self.constraints.discard(row)
            self.rules_and_user_turns.discard(row)
            if self._unembedded:
                self._unembedded.pop(row, None)
            if self.matrix:
                self.matrix.remove(row)
            row += 1

    def clear_terms(self) -> None:
        self.terms = Terms()

    def sort_threads(self) -> None:
        self.threads.sort(self.has)

    def save(self) -> Saved:
        """All that a new process needs to go on from here. It has no text but speakers' names."""
        return {
            **self.threads.save(),
            **self.graph.save(),
            **self.table.save(),  # After those, which ask it what was dropped.
            "constraints": compact(self.constraints),
            "rules and user turns": compact(self.rules_and_user_turns),
            "speakers": self.speakers,
            "chars": self.chars,
            "turns": list(map(str, astuple(self.turns))),  # Too large for msgpack's numbers.
        }

    def _keep(self, op: Op) -> list[Passage]:
        parts = passages_of(op)
        run = None
        if (thread := parts[0].thread) is not None:
            run = self.threads.run(thread)
        elif len(parts) > 1:
            run = Run([passage.row for passage in parts], by_part=True)
        for passage in parts:
            passage.run = run
            self._read[passage.row] = passage
        return parts

    def _count(self, row: int, chars: int, speaker: str | None, sign: int) -> None:
        if self.terms.postings:
            self.terms.pending.add(row)
            if len(self.terms.pending) > _PENDING_MAX:
                self.clear_terms()
        self.chars += sign * chars
        if speaker is not None:
            self.turns.add(math.log1p(chars), sign)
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
