"""How well each candidate answers a query: the signals, their weights, and nothing else.

A passage's *match* is its keyword and vector scores, each scaled so that the best is 1. The other
signals are added to that, and the sum is scaled by confidence.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from crdt_memory._model.op import DEFAULT_CONFIDENCE
from crdt_memory._store.text import holds_name

from .passage import Passage

# What a passage gains from the match of the one at each distance in its thread.
NEIGHBOURS = ((-1, 0.2), (1, 0.1), (-2, 0.2), (2, 0.2))
THREAD = 0.6  # Times the best match in its thread.
ALONE = 0.8  # Times its own match, in place of those two, for a passage with no thread.
NAMED = 0.5  # The query names its speaker or subject.
DATE = 0.6  # The query names its date.
LENGTH = 0.1  # For each deviation by which a speaker's turn is longer than most, up to two.
RECENCY = 0.1  # For an episodic or working memory of today. It halves with each half-life.
HALF_LIFE_DAYS = 30
_DAY_SECONDS = 86_400


@dataclass(frozen=True, slots=True, kw_only=True)
class Cues:
    """What is known of the query and the reader's indexes, beyond words and vectors."""

    lowered: str
    speaker: str | None
    periods: Sequence[float]  # The start and end of each, in rising order.
    now: float
    turn_length: tuple[float, float]  # The mean and deviation of turns' log lengths.

    def in_period(self, passage: Passage) -> bool:
        return bisect_right(self.periods, passage.when) % 2 == 1

    def names(self, passage: Passage) -> bool:
        if passage.speaker is not None and passage.speaker == self.speaker:
            return True
        subjects = passage.subjects
        return bool(subjects) and any(mentions(self.lowered, subject) for subject in subjects)


def mentions(lowered: str, name: str) -> bool:
    return holds_name(lowered, name.casefold())


def confidence_factor(confidence: float) -> float:
    """1 at the default confidence, and a half at none."""
    return 0.5 + 0.5 * confidence / DEFAULT_CONFIDENCE


def neighbours(passage: Passage) -> Iterator[Passage]:
    if run := passage.run:
        yield from run[max(passage.place - 2, 0) : passage.place + 3]


class Scorer:
    """Scores a pool of candidates against each other."""

    def __init__(
        self, cues: Cues, keywords: Mapping[Passage, float], vectors: Mapping[Passage, float]
    ) -> None:
        self._cues = cues
        share = 0.5 if keywords and vectors else 1.0
        self._keywords, self._vectors = _scaled(keywords, share), _scaled(vectors, share)
        self.match = dict(self._keywords)
        for passage, score in self._vectors.items():
            self.match[passage] = self.match.get(passage, 0.0) + score
        self._best_of_run: dict[int, float] = {}
        for passage, score in self.match.items():
            if passage.run is not None and score > self._best_of_run.get(id(passage.run), 0.0):
                self._best_of_run[id(passage.run)] = score

    def why(self, passage: Passage) -> dict[str, float]:
        """What each signal adds, before confidence. Empty if nothing ties it to the query."""
        cues, match = self._cues, self.match
        why = {}
        if score := self._keywords.get(passage):
            why["keywords"] = score
        if score := self._vectors.get(passage):
            why["vectors"] = score
        if (run := passage.run) is not None:
            near = 0.0
            for offset, weight in NEIGHBOURS:
                if 0 <= (place := passage.place + offset) < len(run):
                    near += weight * match.get(run[place], 0.0)
            if why or near:
                why["context"] = near + THREAD * self._best_of_run.get(id(run), 0.0)
        elif passage in match:
            for signal in ("keywords", "vectors"):
                if signal in why:
                    why[signal] *= 1 + ALONE
        if cues.periods and cues.in_period(passage):
            why["date"] = DATE
        if why:
            self._add_priors(passage, why)
        return why

    def _add_priors(self, passage: Passage, why: dict[str, float]) -> None:
        cues = self._cues
        if cues.names(passage):
            why["named"] = NAMED
        mean, deviation = cues.turn_length
        if passage.speaker is not None and deviation:
            longer = (math.log1p(passage.chars) - mean) / max(deviation, 0.5)
            why["length"] = LENGTH * (2 + max(-2.0, min(longer, 2.0)))
        if passage.layer in ("episodic", "working"):
            # In whole days, so that two replicas asked a moment apart give the same scores.
            days = max(cues.now // _DAY_SECONDS - passage.when // _DAY_SECONDS, 0)
            why["recency"] = RECENCY * 0.5 ** (days / HALF_LIFE_DAYS)
        else:
            why["recency"] = RECENCY  # What is so, and how to do things, does not age.


def _scaled(scores: Mapping[Passage, float], best: float) -> dict[Passage, float]:
    scale = best / max(scores.values(), default=1.0)
    return {passage: score * scale for passage, score in scores.items()}
