"""A recall's candidates: the leaders by words, by meaning and by date, and the turns around."""

from __future__ import annotations

import heapq
from collections.abc import Callable
from itertools import compress
from typing import TYPE_CHECKING

from crdt_memory._model.policy import Rules

from . import signals
from .dates import Period
from .graph_index import node_of
from .keywords import KeywordMatch
from .passage import NEWEST, Passage
from .passage_index import PassageIndex
from .request import Allowed, Request, all_of
from .sieve import Sieve, leaders

if TYPE_CHECKING:
    from .vectors import VectorMatch

WHOLE_THREAD_MAX = 500  # Scoring this many is quicker than sifting the store for them.


class Gatherer:
    def __init__(
        self,
        rules: Rules,
        indexes: list[PassageIndex],
        request: Request,
        period: Period | None,
        keywords: KeywordMatch,
        vectors: VectorMatch | None,
    ) -> None:
        self._indexes, self._request, self._period = indexes, request, period
        self._keywords, self._vectors = keywords, vectors
        self._rows = self._rows_asked_for(rules)

    def gather(
        self, size: int, tests: list[Allowed], chars: Callable[[int], bool] | None
    ) -> tuple[set[Passage], bool]:
        """Up to `size` of each kind that pass the tests, and whether those were all that match."""
        allowed, indexes = all_of(tests), self._indexes
        sieve = Sieve(allowed, rows=self._rows, chars=chars)
        if self._request.thread is not None and len(self._rows or ()) <= WHOLE_THREAD_MAX:
            turns = (turn for index in indexes for turn in index.held(self._rows or ()))
            return set(filter(allowed, turns)), True
        sources = [self._keywords.best, *([self._vectors.best] if self._vectors else [])]
        lists = [best(size, sieve) for best in sources]
        if period := self._period:
            dated = sieve._replace(when=period.is_near)
            lists += [best(size, dated) for best in sources]
            if not any(lists[len(sources) :]):  # "What happened yesterday?" has only its date.
                lists.append(self._latest(size, dated))
            if period.exact != period.near and max(map(len, lists[len(sources) :])) >= size:
                exact = sieve._replace(when=period.holds)
                lists.append(self._keywords.best(size, exact) or self._latest(size, exact))
        elif not self._request.query.strip():
            lists.append(self._latest(size, sieve))
        pool = {passage for found in lists for passage in found}
        in_runs = [passage for passage in pool if passage.run]
        for index in indexes if in_runs else ():
            near = {row for turn in filter(index.has, in_runs) for row in signals.neighbours(turn)}
            pool.update(filter(allowed, index.passages(near)))
        return pool, all(len(found) < size for found in lists)

    def _rows_asked_for(self, rules: Rules) -> set[int] | None:
        """Those of the request's thread or subjects, if it has any. No other passes its filters."""
        request, indexes = self._request, self._indexes
        if request.thread is not None:
            return {row for index in indexes for row in index.threads.rows(request.thread)}
        if not request.about:
            return None
        nodes = [node_of(rules, name) for name in request.about]
        return {row for index in indexes for node in nodes for row in index.graph.rows(node)}

    def _latest(self, size: int, sieve: Sieve) -> list[Passage]:
        found = []
        for index in self._indexes:
            times = index.table.times(sieve.rows)
            if sieve.when:
                times = dict(compress(times.items(), map(sieve.when, times.values())))
            found += index.passages(leaders(index, times, size, sieve._replace(when=None)))
        return heapq.nlargest(size, found, key=NEWEST)
