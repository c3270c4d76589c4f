"""`context`: the self-model, then disputes and open questions, lessons and recall, in one budget.

The self-model takes up to half of the budget first. Disputes and questions take up to half of what
is left, lessons up to a third of what is left then, and recall the rest. What recall does not need
goes back to the others, in the same order.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import tee

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._guard.lessons import matching_lessons
from crdt_memory._recall import briefing, packing, render
from crdt_memory._recall.indexing import read_indexed
from crdt_memory._recall.outdated import with_echoes_marked
from crdt_memory._recall.reading import deliver, query_vector, reranker_ratings
from crdt_memory._recall.records import Hit, Recall
from crdt_memory._recall.relevance import THRESHOLD
from crdt_memory._recall.request import filling
from crdt_memory._recall.search import Search

from .questions import open_questions
from .self_model import OwnResolver, SelfModel, names_of

_LESSONS_MAX = 3
_MISSES_MAX = 16  # After this many that do not fit, a part is taken to be full.
_NEAR_HITS = 5
_SELF, _DOUBTS, _LESSONS, _RECALLED = range(4)


def context(viewpoint: Viewpoint, query: str, budget: int) -> Recall:
    asks = bool(query.strip())
    vector = query_vector(viewpoint, query)
    lessons = matching_lessons(viewpoint, query, _LESSONS_MAX) if asks else []
    lessons = briefing.for_role([hit for hit in lessons if hit.relevance >= THRESHOLD], viewpoint)
    request = filling(query, budget, viewpoint.profile, min_relevance=THRESHOLD)
    ratings = reranker_ratings(viewpoint, request, vector)
    with read_indexed(viewpoint) as (lens, indexes):
        resolver = OwnResolver(lens, viewpoint)
        model = SelfModel(resolver, indexes, viewpoint.user)
        search = Search(resolver, indexes, request, vector)
        found = with_echoes_marked(lens, search.hits(ratings)) if asks else []
        near = [name for hit in found[:_NEAR_HITS] for name in (hit.subject, *hit.about) if name]
        near += ["user", *names_of(viewpoint.user)]
        doubts = [hit for hit in found if {"disputed", "open"}.intersection(hit.markers)]
        doubts += briefing.for_role(list(open_questions(resolver, query, near)), viewpoint)
        doubts = packing.ration(doubts, len(doubts), resolver.is_unverified)

        prompt = _Prompt(budget, resolver, model)
        standing, standing_again = tee(model.groups(query))
        prompt.add(_SELF, standing, prompt.room // 2, at_least_one=True)
        prompt.add(_DOUBTS, prompt.grouped(doubts), prompt.room // 2)
        prompt.add(_LESSONS, ([hit] for hit in lessons), prompt.room // 3)
        prompt.add_recalled(found, search, query)
        prompt.add(_SELF, standing_again, prompt.room)
        prompt.add(_DOUBTS, prompt.grouped(doubts), prompt.room)
        prompt.add(_LESSONS, ([hit] for hit in lessons), prompt.room)
        hits = prompt.hits()
    return deliver(viewpoint, resolver, hits)


class _Prompt:
    """The hits chosen so far, each in its part, and the tokens that are left."""

    def __init__(self, budget: int, resolver: OwnResolver, model: SelfModel) -> None:
        self.room = budget - packing.HEADING_TOKENS
        self._resolver, self._model = resolver, model
        self._chosen: dict[str, tuple[int, Hit]] = {}
        self._said: set[tuple[str, str | None]] = set()
        self._covered: set[str] = set()
        self._unverified_room = self.room // 3  # For doubts and lessons. Recall rations its own.

    def add(
        self, part: int, groups: Iterable[list[Hit]], share: int, *, at_least_one: bool = False
    ) -> None:
        """Each group goes in whole or not at all."""
        misses = 0
        for group in groups:
            new = list({hit.ref: hit for hit in group if not self._holds(hit, part)}.values())
            cost = sum(map(render.cost, new))
            outside = part != _SELF and any(map(self._resolver.is_unverified, new))
            limit = self.room if at_least_one and not self._chosen else min(share, self.room)
            if cost <= (min(limit, self._unverified_room) if outside else limit):
                share -= cost
                self._unverified_room -= cost if outside else 0
                for hit in new:
                    self._put(part, hit)
            elif (misses := misses + 1) >= _MISSES_MAX:
                return

    def grouped(self, hits: list[Hit]) -> Iterator[list[Hit]]:
        for hit in hits:
            if (later := self._model.later_words(hit)) is not None:
                yield [hit, *(found.hit for _, found in self._resolver.counterparts(hit)), *later]

    def add_recalled(self, found: list[Hit], search: Search, query: str) -> None:
        needs = {hit.ref: self._model.later_words(hit) for hit in found}
        wanted: dict[str, Hit] = {}
        for hit in found:
            if (later := needs[hit.ref]) is not None:
                wanted |= {each.ref: each for each in later if not self._holds(each, _SELF)}
                wanted[hit.ref] = hit
        hits = [hit for hit in wanted.values() if not self._holds(hit, _RECALLED)]
        packed = packing.pack(
            hits,
            self.room + packing.HEADING_TOKENS,
            self._resolver.is_unverified,
            summaries=search.summaries(hits),
            query=query,
        )
        shown = {hit.ref for hit in packed}
        for hit in packed:
            beside = (each for ref in hit.ref.split(",") for each in needs.get(ref) or ())
            is_cut = hit.ref in self._chosen and hit != wanted.get(hit.ref)
            if not is_cut and all(each.ref in shown or self._holds(each, _SELF) for each in beside):
                self._put(_RECALLED, hit)

    def hits(self) -> list[Hit]:
        parts: list[list[Hit]] = [[], [], [], []]
        for part, hit in self._chosen.values():
            parts[part].append(hit)
        parts[_SELF] = self._model.in_order(parts[_SELF])
        ordered = (hit for part in parts for hit in part)
        return [replace(hit, score=round(1 / rank, 4)) for rank, hit in enumerate(ordered, 1)]

    def _holds(self, hit: Hit, part: int) -> bool:
        """A part that has more of a hit than the self-model showed may still add it."""
        if hit.ref in self._chosen:
            held_in, held = self._chosen[hit.ref]
            return part == _SELF or held_in != _SELF or len(hit.text) <= len(held.text)
        return hit.id in self._covered or (hit.text, hit.speaker) in self._said

    def _put(self, part: int, hit: Hit) -> None:
        if hit.ref in self._chosen:
            held_in, held = self._chosen[hit.ref]
            self.room += render.cost(held)
            part = held_in if hit.kind == "note" else part
        self._chosen[hit.ref] = part, hit
        self._said.add((hit.text, hit.speaker))
        self._covered.update(hit.covers if hit.kind == "brief" else ())
        self.room -= render.cost(hit)
