"""`reranker=`: the host's own function, which scores a recall's leading hits against the query."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from crdt_memory._errors import CrdtMemoryError, Invalid

from .hit import Hit

Reranker = Callable[[str, list[str]], Iterable[float]]
"""From a query and passages to one score for each, on any scale. Higher is better."""

CANDIDATES = 50
WEIGHT = 1.0  # What its best passage gains over its worst, as a share of the best score.
_HINT = "hint: it must take a query and a list of texts, and return one number for each text."


def check_reranker(reranker: Reranker | None) -> Reranker | None:
    if reranker is None or callable(reranker):
        return reranker
    raise Invalid(f"The reranker {reranker!r:.60} is not a function.\n{_HINT}")


def ratings(reranker: Reranker, query: str, hits: list[Hit]) -> dict[str, float]:
    """Its scores by `Hit.ref`, scaled from 0 to 1. Call it outside any transaction or lock."""
    if len(hits) < 2:
        return {}
    texts = [f"{hit.speaker}: {hit.text}" if hit.speaker else hit.text for hit in hits]
    try:
        scores = [float(score) for score in reranker(query, texts)]
    except CrdtMemoryError:
        raise
    except Exception as error:
        raise Invalid(f"The reranker failed: {error!r:.200}.\n{_HINT}") from error
    if len(scores) != len(hits):
        raise Invalid(f"For {len(hits)} texts, the reranker gave {len(scores)} scores.\n{_HINT}")
    if not all(map(math.isfinite, scores)):
        raise Invalid(f"The reranker gave a score of NaN or infinity.\n{_HINT}")
    low = min(scores)
    spread = max(scores) - low or 1.0
    return {hit.ref: (score - low) / spread for hit, score in zip(hits, scores, strict=True)}


def reordered(hits: list[Hit], rated: Mapping[str, float]) -> list[Hit]:
    """The hits, with their ratings added to their scores."""
    most = WEIGHT * max((hit.score for hit in hits), default=0.0)

    def lifted(hit: Hit) -> Hit:
        gain = round(most * rated.get(hit.ref, 0.0), 4)
        why = {**hit.why, "reranker": gain} if gain else hit.why
        return replace(hit, score=round(hit.score + gain, 4), why=why)

    return sorted(map(lifted, hits), key=lambda hit: -hit.score)
