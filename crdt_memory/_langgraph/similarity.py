"""Ranking by the embedder in a LangGraph `index`, as its own stores do.

Items come from peers too, so they are embedded when first searched, and not when put.
"""

import threading
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from math import hypot
from operator import mul
from typing import NamedTuple

from langgraph.store.base import IndexConfig, ensure_embeddings, get_text_at_path

from crdt_memory._errors import Invalid
from crdt_memory._live.loops import in_thread
from crdt_memory._recall.embedder_limits import calls, pieces
from crdt_memory._store import arguments

from .items import WHOLE_VALUE, ItemVersion, Namespace

_Vector = Sequence[float]


@dataclass(slots=True)
class Ranking:
    """A query, and the items that passed its search's filter."""

    query: str
    items: list[ItemVersion]
    scores: dict[ItemVersion, float] = field(default_factory=dict)


class _Embedded(NamedTuple):
    put: bytes  # The op's id.
    vectors: dict[bytes, _Vector | None]  # By the text's hash. None is for the embedder to fill.


class _Plan(NamedTuple):
    embedded: dict[ItemVersion, _Embedded]
    lacking: dict[bytes, str]


class Similarity:
    """Keeps the vectors of each item's latest version, until a search finds the item gone."""

    def __init__(self, index: IndexConfig) -> None:
        if not isinstance(index, Mapping) or index.get("embed") is None:
            raise Invalid(
                "The index names no embedder.\n"
                "hint: pass {'embed': ...}, or leave the index out to search by recall."
            )
        fields = index.get("fields") or index.get("text_fields")  # As the SQL stores name them.
        self.fields = arguments.several("index's fields", fields or [WHOLE_VALUE])
        self._embeddings = ensure_embeddings(index["embed"])
        self._lock = threading.Lock()
        self._kept: dict[Namespace, dict[str, _Embedded]] = {}

    def keep_only(self, prefix: Namespace, items: Iterable[ItemVersion]) -> None:
        """`items` are all that there are under the prefix."""
        with self._lock:
            names = [name for name in self._kept if name[: len(prefix)] == prefix]
            before = {name: self._kept.pop(name) for name in names}
            for item in items:
                if embedded := before.get(item.namespace, {}).get(item.key):
                    self._kept.setdefault(item.namespace, {})[item.key] = embedded

    def score(self, ranking: Ranking) -> None:
        """Give each indexed item its best cosine with the query."""
        plan = self._plan(ranking)
        for call in calls(plan.lacking):
            self._keep(plan, call, self._embeddings.embed_documents(list(call.values())))
        query = self._embeddings.embed_query(pieces(ranking.query)[0])
        ranking.scores = _cosines(plan, query)

    async def ascore(self, ranking: Ranking) -> None:
        plan = await in_thread(partial(self._plan, ranking))
        for call in calls(plan.lacking):
            vectors = await self._embeddings.aembed_documents(list(call.values()))
            await in_thread(partial(self._keep, plan, call, vectors))
        query = await self._embeddings.aembed_query(pieces(ranking.query)[0])
        ranking.scores = await in_thread(partial(_cosines, plan, query))

    def _plan(self, ranking: Ranking) -> _Plan:
        plan = _Plan({}, {})
        for item in ranking.items:
            with self._lock:
                embedded = self._kept.get(item.namespace, {}).get(item.key)
                earlier = dict(embedded.vectors) if embedded else {}
            if embedded is None or embedded.put != item.op.id or None in earlier.values():
                texts = {sha256(text.encode()).digest(): text for text in self._texts(item)}
                embedded = _Embedded(item.op.id, {name: earlier.get(name) for name in texts})
                plan.lacking.update((n, texts[n]) for n in texts if earlier.get(n) is None)
                with self._lock:
                    self._kept.setdefault(item.namespace, {})[item.key] = embedded
            plan.embedded[item] = embedded
        return plan

    def _texts(self, item: ItemVersion) -> Iterator[str]:
        for path in self.fields if item.fields is None else item.fields:
            for text in get_text_at_path(item.value, path):
                yield from filter(str.strip, pieces(text))

    def _keep(self, plan: _Plan, call: dict[bytes, str], vectors: Sequence[_Vector]) -> None:
        """After each call, so that a search that meets a rate limit need not start again."""
        if len(vectors) != len(call):
            raise Invalid(
                f"The index's embedder gave {len(vectors)} vectors for {len(call)} texts.\n"
                "hint: it must return one vector for each text."
            )
        made = dict(zip(call, map(_unit, vectors), strict=True))
        with self._lock:
            for _, held in plan.embedded.values():
                held.update({name: made[name] for name in held if name in made})


def _cosines(plan: _Plan, query: _Vector) -> dict[ItemVersion, float]:
    query = _unit(query)
    return {
        item: max(_dot(vector or (), query) for vector in embedded.vectors.values())
        for item, embedded in plan.embedded.items()
        if embedded.vectors
    }


def _dot(one: _Vector, other: _Vector) -> float:
    if len(one) != len(other):
        raise Invalid(
            f"The index's embedder gave vectors of width {len(one)} and of width {len(other)}.\n"
            "hint: it must give every text, queries too, the same width."
        )
    return float(sum(map(mul, one, other)))


def _unit(vector: Sequence[float]) -> Sequence[float]:
    length = hypot(*vector) or 1.0
    return array("d", (part / length for part in vector))
