"""Passages in the order of their scores, and a hit with the score of its passage."""

from dataclasses import replace
from typing import NamedTuple

from . import signals
from .hit import Hit
from .passage import Passage
from .relevance import Relevance
from .signals import Scorer


class Candidate(NamedTuple):
    rank: float  # Minus its score, less what it has lost as a repeat.
    order: tuple[float, bytes, int]  # Breaks ties alike on every replica.
    passage: Passage
    score: float
    why: dict[str, float]


def rank(scorer: Scorer, pool: set[Passage], *, browsing: bool) -> list[Candidate]:
    """Best first. When `browsing`, with a blank query, that is the latest."""
    ranked = []
    for passage in pool:
        if why := {"recency": 0.0} if browsing else scorer.why(passage):
            score = sum(why.values()) * signals.confidence_factor(passage.confidence)
            order = (-passage.when, passage.id, passage.part)
            ranked.append(Candidate(-round(score, 6), order, passage, score, why))
    return sorted(ranked)


def scored(hit: Hit, candidate: Candidate, relevance: Relevance | None, repeat: float = 1.0) -> Hit:
    total = sum(candidate.why.values())
    weighed = total * signals.confidence_factor(hit.confidence or 0.0)
    parts = {**candidate.why, "confidence": weighed - total, "repeat": weighed * (repeat - 1)}
    return replace(
        hit,
        score=round(weighed * repeat, 4),
        relevance=relevance.of(candidate.passage, weighed) if relevance else 1.0,
        why={signal: value for signal, part in parts.items() if (value := round(part, 4))},
    )
