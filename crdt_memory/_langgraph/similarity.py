"""Ranking by the embedder in a LangGraph `index`, as its own stores do.

Items come from peers too, so they are embedded when first searched, and not when put.
"""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from math import hypot
from operator import mul

from langgraph.store.base import IndexConfig, ensure_embeddings, get_text_at_path

from crdt_memory._errors import Invalid

from .items import WHOLE_VALUE, Version


@dataclass(slots=True)
class Question:
    """A query, and the items that passed its search's filter."""

    query: str
    items: list[Version]
    vector: Sequence[float] = ()
    texts: dict[Version, list[bytes]] = field(default_factory=dict)  # Their hashes.


class Similarity:
    """Keeps each text's vector, under its hash, for as long as the store lives."""

    def __init__(self, index: IndexConfig) -> None:
        self._embeddings = ensure_embeddings(index.get("embed"))
        self._fields = index.get("fields") or [WHOLE_VALUE]
        self._vectors: dict[bytes, Sequence[float]] = {}

    def embed(self, questions: Sequence[Question]) -> None:
        for question in questions:
            if lacking := self._lacking(question):
                self._keep(lacking, self._embeddings.embed_documents(list(lacking.values())))
            question.vector = _unit(self._embeddings.embed_query(question.query))

    async def aembed(self, questions: Sequence[Question]) -> None:
        for question in questions:
            if lacking := self._lacking(question):
                self._keep(lacking, await self._embeddings.aembed_documents(list(lacking.values())))
            question.vector = _unit(await self._embeddings.aembed_query(question.query))

    def scores(self, question: Question) -> dict[Version, float]:
        """Each indexed item's best cosine with the query."""
        return {
            item: max(sum(map(mul, self._vectors[text], question.vector)) for text in texts)
            for item, texts in question.texts.items()
            if texts
        }

    def _lacking(self, question: Question) -> dict[bytes, str]:
        texts: dict[bytes, str] = {}
        for item in question.items:
            paths = self._fields if item.fields is None else item.fields
            found = (text for path in paths for text in get_text_at_path(item.value, path))
            hashed = {sha256(text.encode()).digest(): text for text in found}
            question.texts[item] = list(hashed)
            texts |= hashed
        return {digest: text for digest, text in texts.items() if digest not in self._vectors}

    def _keep(self, lacking: dict[bytes, str], vectors: Sequence[Sequence[float]]) -> None:
        if len(vectors) != len(lacking):
            raise Invalid(
                f"The index's embedder gave {len(vectors)} vectors for {len(lacking)} texts.\n"
                "hint: it must return one vector for each text."
            )
        self._vectors.update(zip(lacking, map(_unit, vectors), strict=True))


def _unit(vector: Sequence[float]) -> Sequence[float]:
    length = hypot(*vector) or 1.0
    return array("d", (part / length for part in vector))
