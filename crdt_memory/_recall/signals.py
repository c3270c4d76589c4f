"""How well each candidate answers a query: the signals, their weights, and nothing else.

A passage's *match* is its keyword and vector scores, each scaled so that the best is 1. The other
signals are added to that, and the sum is scaled by confidence.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat

from crdt_memory._model.op import DEFAULT_CONFIDENCE
from crdt_memory._store.text import holds_name

from .dates import DAY_SECONDS, Period
from .passage import Passage, Run

ASSISTANT = "assistant"  # The speaker whom "you" means.

# What a passage gains from the match of the turn at each distance in its thread.
NEIGHBOURS = ((-1, 0.2), (1, 0.2), (-2, 0.15), (2, 0.1))
NEARBY = 0.3  # Times the best match within four turns.
THREAD = 0.4  # Times the best match in its thread.
ALONE = 0.8  # Times its own match, in place of those three, for a passage with no thread.
NAMED = 0.5  # The query names its speaker or subject.
DATE = 0.8  # It is from around the query's date.
EXACT_DATE = 0.2  # Besides, if it is from that very date.
LENGTH = 0.07  # For each deviation by which a speaker's turn is longer than most, up to two.
# A long turn has words enough to match by itself. Past this length, what it gains from `context`
# and `length` shrinks by this power of its own, or a wordy speaker would take every place.
WORDY_FROM_CHARS = 300
WORDY = 0.5
RECENCY = 0.1  # For an episodic or working memory of today. It halves with each half-life.
HALF_LIFE_DAYS = 30
_NEARBY_TURNS = 4
_NEIGHBOUR_PASSAGES_MAX = 12


@dataclass(frozen=True, slots=True, kw_only=True)
class Cues:
    """What is known of the query and the reader's indexes, beyond words and vectors."""

    lowered: str
    speaker: str | None
    addressed: bool  # It asks what "you" said.
    period: Period | None
    now: float
    turn_length: tuple[float, float]  # The mean and deviation of turns' log lengths.

    def in_period(self, passage: Passage) -> bool:
        return self.period is not None and self.period.is_near(passage.when)

    def names(self, passage: Passage) -> bool:
        asked = self.speaker or (ASSISTANT if self.addressed else None)
        if passage.speaker is not None and passage.speaker == asked:
            return True
        subjects = passage.subjects
        return bool(subjects) and any(map(mentions, repeat(self.lowered), subjects))


def mentions(lowered: str, name: str) -> bool:
    return holds_name(lowered, name.casefold())


def confidence_factor(confidence: float) -> float:
    """1 at the default confidence, and a half at none."""
    return 0.5 + 0.5 * confidence / DEFAULT_CONFIDENCE


def neighbours(passage: Passage) -> Iterator[int]:
    """The rows of the two turns on either side."""
    if run := passage.run:
        own = run.places[passage.row]
        for step in (-1, 1):
            for distance in range(1, _NEIGHBOUR_PASSAGES_MAX + 1):
                place = own + step * distance
                if not 0 <= place < len(run.rows) or abs(run.turns[place] - run.turns[own]) > 2:
                    break
                if run.turns[place] != run.turns[own]:
                    yield run.rows[place]


class Scorer:
    """Scores a pool of candidates against each other."""

    def __init__(
        self,
        cues: Cues,
        keywords: Mapping[Passage, float],
        vectors: Mapping[Passage, float],
        meanings: Mapping[Passage, float],
    ) -> None:
        """`meanings` has those whose vectors are near enough to match with no word in common."""
        self._cues, self.meanings = cues, meanings
        share = 0.5 if keywords and vectors else 1.0
        self._keywords, self._vectors = _scaled(keywords, share), _scaled(vectors, share)
        self.match = dict(self._keywords)
        for passage, score in self._vectors.items():
            self.match[passage] = self.match.get(passage, 0.0) + score
        self._matching = {*keywords, *meanings}
        places = [(passage.run, passage.turn) for passage in self._matching if passage.run]
        self._beside_matches = {(run, turn - at) for run, turn in places for at, _ in NEIGHBOURS}
        self._turns: defaultdict[Run, dict[int, float]] = defaultdict(dict)  # Matches, by turn.
        for passage, score in self.match.items():
            if passage.run is not None:
                turns, turn = self._turns[passage.run], passage.turn
                turns[turn] = max(score, turns.get(turn, 0.0))
        self._best_of_run = {run: max(turns.values()) for run, turns in self._turns.items()}

    def why(self, passage: Passage) -> dict[str, float]:
        """What each signal adds, before confidence. Empty if nothing ties it to the query."""
        period = self._cues.period
        why: dict[str, float] = {}
        dated = period is not None and period.is_near(passage.when)
        if not (dated or passage in self._matching or self._beside_match(passage)):
            return why
        alone = 1 + ALONE * (passage.run is None)
        if score := self._keywords.get(passage):
            why["keywords"] = alone * score
        if score := self._vectors.get(passage):
            why["vectors"] = alone * score
        if passage.run and passage.run in self._turns:
            why["context"] = self._context(passage.run, passage.turn)
        if period and dated:
            why["date"] = DATE + EXACT_DATE * period.holds(passage.when)
        self._add_priors(passage, why)
        return why

    def _beside_match(self, passage: Passage) -> bool:
        return passage.run is not None and (passage.run, passage.turn) in self._beside_matches

    def _context(self, run: Run, turn: int) -> float:
        window = range(turn - _NEARBY_TURNS, turn + _NEARBY_TURNS + 1)
        near = list(map(self._turns[run].get, window, repeat(0.0)))
        context = NEARBY * max(near) + THREAD * self._best_of_run[run]
        for offset, weight in NEIGHBOURS:
            context += weight * near[_NEARBY_TURNS + offset]
        return context

    def _add_priors(self, passage: Passage, why: dict[str, float]) -> None:
        cues = self._cues
        if cues.names(passage):
            why["named"] = NAMED
        mean, deviation = cues.turn_length
        if passage.speaker is not None and deviation:
            longer = (math.log1p(passage.chars) - mean) / max(deviation, 0.5)
            why["length"] = LENGTH * (2 + max(-2.0, min(longer, 2.0)))
        if passage.speaker and passage.note_chars > WORDY_FROM_CHARS and not cues.addressed:
            for signal in why.keys() & {"context", "length"}:
                why[signal] *= (WORDY_FROM_CHARS / passage.note_chars) ** WORDY
        if passage.layer in ("episodic", "working"):
            # In whole days, so that two replicas asked a moment apart give the same scores.
            days = max(cues.now // DAY_SECONDS - passage.when // DAY_SECONDS, 0)
            why["recency"] = RECENCY * 0.5 ** (days / HALF_LIFE_DAYS)
        else:
            why["recency"] = RECENCY  # What is so, and how to do things, does not age.


def _scaled(scores: Mapping[Passage, float], best: float) -> dict[Passage, float]:
    scale = best / max(scores.values(), default=1.0)
    return {passage: score * scale for passage, score in scores.items()}
