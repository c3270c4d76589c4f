"""Ranking by recall's search, for a store that has no `index`."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._model.policy import Rules
from crdt_memory._recall.indexing import read_indexed
from crdt_memory._recall.reading import query_vector
from crdt_memory._recall.request import Allowed, Request, query_text
from crdt_memory._recall.resolver import Resolver
from crdt_memory._recall.search import Search

from .items import ItemVersion

_FIRST_ROUND = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class _Among(Request):
    ids: frozenset[bytes]

    def filters(self, rules: Rules) -> list[Allowed]:
        return [lambda passage: passage.id in self.ids]


def recalled(
    viewpoint: Viewpoint, query: str, items: Sequence[ItemVersion], wanted: int
) -> dict[ItemVersion, float]:
    """Scores for at least `wanted` of the items, if so many match, the best first.

    Recall's order depends a little on how many hits it is asked for. So every page asks in the same
    rounds, and what one round placed stays placed: no item is on two pages, or on none.
    """
    query = query_text(query)
    vector = query_vector(viewpoint, query)
    left = {item.op.id: item for item in items if item.fields != []}
    ids, k, least = frozenset(left), _FIRST_ROUND, inf
    scores: dict[ItemVersion, float] = {}
    with read_indexed(viewpoint) as (lens, indexes):
        resolver = Resolver(lens, viewpoint)
        while left and len(scores) < wanted:
            hits = Search(resolver, indexes, _Among(query=query, k=k, ids=ids), vector).hits()
            for hit in hits:
                if item := left.pop(bytes.fromhex(hit.id), None):
                    scores[item] = least = min(least, hit.score)
            if len(hits) < k:
                break
            k *= 4
    return scores
