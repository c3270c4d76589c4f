"""A recall from end to end: embed the query, search, fit the budget, note what was shown."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import Invalid

from . import packing, query, reranking
from .cues import named_speaker
from .indexing import read_indexed
from .records import Hit, Recall
from .request import Request
from .resolver import Resolver
from .search import Search
from .usage import Usage

if TYPE_CHECKING:
    from .matrix import Vectors


def recall(viewpoint: Viewpoint, request: Request) -> Recall:
    vector = query_vector(viewpoint, request.query, request.at)
    ratings = reranker_ratings(viewpoint, request, vector)
    with read_indexed(viewpoint, request.at) as (lens, indexes):
        resolver = Resolver(lens, viewpoint)
        search = Search(resolver, indexes, request, vector)
        hits = search.hits(ratings)
        if request.budget is not None:
            summaries = search.summaries(hits)
            hits = packing.pack(
                hits,
                request.budget,
                resolver.is_unverified,
                summaries=summaries,
                query=request.query,
            )
    return deliver(viewpoint, resolver, hits)


def reranker_ratings(
    viewpoint: Viewpoint, request: Request, vector: Vectors | None
) -> dict[str, float]:
    """What the reranker, if any, makes of the leading hits. No other reader waits for it."""
    reranker = viewpoint.replica.reranker
    if reranker is None or not request.k or not request.query.strip():
        return {}
    with read_indexed(viewpoint, request.at) as (lens, indexes):
        candidates = Search(Resolver(lens, viewpoint), indexes, request, vector).candidates()
    return reranking.ratings(reranker, request.query, candidates)


def deliver(viewpoint: Viewpoint, resolver: Resolver, hits: list[Hit]) -> Recall:
    """Note, locally, that the reader was shown these."""
    shown = (each for hit in hits for each in (hit.covers if hit.kind == "brief" else [hit.id]))
    ids = [bytes.fromhex(i) for each in shown for i in resolver.sources.get(each, [each])]
    viewpoint.showed(ids)
    viewpoint.replica.service(Usage).add(ids)
    return Recall(hits)


def query_vector(viewpoint: Viewpoint, text: str, at: int | None = None) -> Vectors | None:
    """Bring the view's vectors up to date, and embed the query. None if there is no embedder."""
    replica = viewpoint.replica
    if replica.embedder is None or not text.strip():
        return None
    require_numpy()
    from . import embedding

    with read_indexed(viewpoint, at) as (_, indexes):
        speaker = named_speaker(text, indexes)
        lacking = any(index.unembedded for index in indexes)
    embeddings = replica.service(embedding.Embeddings)
    if lacking:
        embeddings.fill(viewpoint, at=at)
    embeddings.save_if_free()
    text = query.in_first_person(text, speaker) if speaker else text
    vector: Vectors = embedding.embed(replica.embedder, [text])[0]
    return vector


def require_numpy() -> None:
    try:
        import numpy  # noqa: F401
    except ImportError:
        raise Invalid(
            "An embedder needs numpy, which is not installed.\n"
            "hint: run `pip install numpy`, or `pip install 'crdt-memory[embed]'`."
        ) from None
