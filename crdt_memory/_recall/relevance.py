"""Relevance: how well a hit answers a query, from 0 to 1, on one scale for every query.

A score cannot say that, since the best match of any query is scaled to 1.
"""

import math
from collections.abc import Mapping

from .passage import Passage

THRESHOLD = 0.3
"""The documented `min_relevance`: most questions on another subject find nothing above it."""


class Relevance:
    """The relevance of each candidate of one query."""

    def __init__(self, coverage: Mapping[Passage, float], cosines: Mapping[Passage, float]) -> None:
        self._strength = min(max([0.0, *coverage.values(), *cosines.values()]), 1.0)

    def of(self, score: float, best: float) -> float:
        return round(self._strength * math.sqrt(min(score / best, 1.0)), 4) if best else 0.0
