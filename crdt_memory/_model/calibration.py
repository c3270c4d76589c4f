"""Learn how far to believe each origin. Pure: no I/O, no clock.

Expectation-maximisation: fuse every question, credit each origin by how its answers fared, and
repeat. Origins that copy each other are found first, or a bloc would vote itself reliable.
No labels are needed, but where an answer was confirmed, it stands in for the fused one.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from .fusion import Calibration, Opinion, fuse, odds, predicate_key
from .rescaling import fit_rescaling

_ROUNDS = 15
_SHARPNESS_MAX = 5
# A question on which all agree says little about who is better. An even split counts 1.
_UNANIMOUS_WORTH = 0.4
# An origin starts with this many questions' worth of being as good as it says,
_ORIGIN_PRIOR = 4
# and in each predicate with this many of being as good as it is overall.
_PREDICATE_PRIOR = 50
_COINCIDENCE_PRIOR = 20
# Agreeing with the rest is not being right, so it lifts no origin above this.
_RELIABILITY_MAX = 0.9
_RELIABILITY_MIN = 0.01
# A copy repeats another origin on this share of the disputed questions that both answered.
_COPY_AGREEMENT = 0.97
_COPY_CANDIDATES_MAX = 500  # Finding copies compares pairs, so it looks at the busiest origins.


class Question(NamedTuple):
    """The opinions on one subject and single-valued predicate."""

    predicate: str
    opinions: Sequence[Opinion]
    truth: bytes | None = None  # The value that was confirmed, by an origin not among the opinions.


class Learnt(NamedTuple):
    """A calibration, and what it rests on."""

    calibration: Calibration
    reliability: dict[bytes, float]  # By origin.
    questions: int  # Those that two origins or more answered.


@dataclass(slots=True)
class _Tally:
    """Some successes out of some tries, both weighted."""

    hits: float = 0.0
    tries: float = 0.0

    def add(self, hits: float, tries: float) -> None:
        self.hits += hits
        self.tries += tries

    def rate(self, prior: float, prior_tries: float) -> float:
        return (self.hits + prior * prior_tries) / (self.tries + prior_tries)


class _Poll(NamedTuple):
    """A question with its head count, in which a bloc is one head."""

    question: Question
    votes: dict[bytes, float]
    worth: float


def learn(questions: Iterable[Question]) -> Learnt:
    """Estimate each origin's reliability from where it agrees and disagrees with the others."""
    shared = [
        q
        for q in questions
        if len({v.origin for v in q.opinions if _asserts(v)}) > (q.truth is None)
    ]
    blocs = _find_blocs(shared)
    usual = _usual_confidence(shared)
    polls = [_poll(question, blocs) for question in shared]

    truths = [_confirmed(poll) or _normalised(poll.votes) for poll in polls]
    for _ in range(_ROUNDS - 1):
        reliability = _reliability(_records(polls, truths), usual)
        model = Calibration(_factors(reliability, usual), _coincidences(polls, truths), blocs)
        truths = [_confirmed(poll) or _likely_truth(poll, model) for poll in polls]

    # Predicates are told apart only at the end. Inside the loop, the largest camp in each
    # predicate would confirm itself, unchecked by its record elsewhere.
    records = _records(polls, truths)
    reliability = _reliability(records, usual)
    factors = _factors(reliability, usual) | _predicate_factors(records, reliability, usual)
    model = Calibration(_rounded(factors), _rounded(_coincidences(polls, truths)), blocs)
    return Learnt(_with_rescaling(model, shared), reliability, len(shared))


def _with_rescaling(model: Calibration, questions: Sequence[Question]) -> Calibration:
    """It applies only to predicates of which some answer was confirmed."""
    known = [(q, q.truth) for q in questions if q.truth is not None]
    fitted = fit_rescaling([(fuse(q.opinions, model, q.predicate), truth) for q, truth in known])
    if fitted is None:
        return model
    scale, power = fitted
    keys = {predicate_key(question.predicate) for question, _ in known}
    return replace(
        model,
        scales=_rounded(dict.fromkeys(keys, scale)),
        powers=_rounded(dict.fromkeys(keys, power)),
    )


def _confirmed(poll: _Poll) -> dict[bytes, float] | None:
    truth = poll.question.truth
    return None if truth is None else {value: float(value == truth) for value in poll.votes}


def _asserts(opinion: Opinion) -> bool:
    return not opinion.denies and opinion.confidence > 0


def _find_blocs(questions: Sequence[Question]) -> dict[bytes, bytes]:
    """Map each origin that only repeats a busier one to that one."""
    disputed = [
        opinions
        for opinions in (list(filter(_asserts, question.opinions)) for question in questions)
        if len({opinion.value for opinion in opinions}) > 1
    ]
    activity = Counter(opinion.origin for opinions in disputed for opinion in opinions)
    busiest = sorted(activity, key=lambda origin: (-activity[origin], origin))
    # Sets as bits, so that comparing two origins is one `&`.
    asked = dict.fromkeys(busiest[:_COPY_CANDIDATES_MAX], 0)
    said = dict(asked)
    answers: dict[tuple[int, bytes], int] = {}
    for number, opinions in enumerate(disputed):
        for opinion in opinions:
            if opinion.origin in asked and opinion.share == 1:
                asked[opinion.origin] |= 1 << number
                said[opinion.origin] |= 1 << answers.setdefault(
                    (number, opinion.value), len(answers)
                )

    def repeats(origin: bytes, leader: bytes) -> bool:
        both = (asked[origin] & asked[leader]).bit_count()
        if 2 * both < activity[origin]:
            return False
        # Two imagined disagreements keep a short run of luck from counting.
        return (said[origin] & said[leader]).bit_count() >= _COPY_AGREEMENT * (both + 2)

    blocs: dict[bytes, bytes] = {}
    leaders: list[bytes] = []
    for origin in asked:
        leader = next((leader for leader in leaders if repeats(origin, leader)), None)
        if leader is None:
            leaders.append(origin)
        else:
            blocs[origin] = leader
    return blocs


def _usual_confidence(questions: Sequence[Question]) -> dict[bytes, float]:
    stated: defaultdict[bytes, _Tally] = defaultdict(_Tally)
    for question in questions:
        for opinion in filter(_asserts, question.opinions):
            stated[opinion.origin].add(opinion.confidence, 1)
    return {origin: max(tally.rate(0, 0), _RELIABILITY_MIN) for origin, tally in stated.items()}


def _poll(question: Question, blocs: Mapping[bytes, bytes]) -> _Poll:
    heads = {
        (blocs.get(opinion.origin, opinion.origin), opinion.value): opinion.share
        for opinion in filter(_asserts, question.opinions)
    }
    votes: dict[bytes, float] = {}
    for (_, value), share in heads.items():
        votes[value] = votes.get(value, 0.0) + share
    if question.truth is not None:
        return _Poll(question, votes, 1.0)
    split = 2 * (1 - sum(part * part for part in _normalised(votes).values()))
    return _Poll(question, votes, _UNANIMOUS_WORTH + (1 - _UNANIMOUS_WORTH) * split)


def _normalised(amounts: Mapping[bytes, float]) -> dict[bytes, float]:
    total = sum(amounts.values()) or 1.0
    return {value: amount / total for value, amount in amounts.items()}


def _likely_truth(poll: _Poll, model: Calibration) -> dict[bytes, float]:
    """The credit each value earns its origins.

    Fusion hedges a crowd's verdict, which would blur good origins with bad, so it is sharpened
    here. Not so among a few: there an origin's own opinion decides, and it would crown itself.
    """
    sharpness = min(max(sum(poll.votes.values()) - 2, 1), _SHARPNESS_MAX)
    confidences = fuse(poll.question.opinions, model, poll.question.predicate).confidences
    return _normalised({value: chance**sharpness for value, chance in confidences.items()})


def _records(
    polls: Sequence[_Poll], truths: Sequence[Mapping[bytes, float]]
) -> dict[tuple[bytes, str], _Tally]:
    """How often each origin was right, in each predicate."""
    records: defaultdict[tuple[bytes, str], _Tally] = defaultdict(_Tally)
    for ((predicate, opinions, _), _, worth), truth in zip(polls, truths, strict=True):
        for opinion in filter(_asserts, opinions):
            tries = worth * opinion.share
            records[opinion.origin, predicate].add(tries * truth[opinion.value], tries)
    return records


def _reliability(
    records: Mapping[tuple[bytes, str], _Tally], usual: Mapping[bytes, float]
) -> dict[bytes, float]:
    overall: defaultdict[bytes, _Tally] = defaultdict(_Tally)
    for (origin, _), record in records.items():
        overall[origin].add(record.hits, record.tries)
    return {origin: record.rate(usual[origin], _ORIGIN_PRIOR) for origin, record in overall.items()}


def _factor(reliability: float, usual: float) -> float:
    """What makes a claim at an origin's usual confidence count as its reliability.

    So an origin gains nothing by always stating 0.99, yet its surer claims still count for more.
    """
    bounded = min(max(reliability, _RELIABILITY_MIN), max(_RELIABILITY_MAX, usual))
    return odds(bounded) / odds(usual)


def _factors(
    reliability: Mapping[bytes, float], usual: Mapping[bytes, float]
) -> dict[bytes, float]:
    return {origin: _factor(rate, usual[origin]) for origin, rate in reliability.items()}


def _predicate_factors(
    records: Mapping[tuple[bytes, str], _Tally],
    reliability: Mapping[bytes, float],
    usual: Mapping[bytes, float],
) -> dict[bytes, float]:
    """Factors for the predicates in which an origin is clearly better or worse than overall."""
    factors = {}
    for (origin, predicate), record in records.items():
        rate = record.rate(reliability[origin], _PREDICATE_PRIOR)
        if abs(rate - reliability[origin]) > 0.02:
            factors[origin + predicate_key(predicate)] = _factor(rate, usual[origin])
    return factors


def _coincidences(
    polls: Sequence[_Poll], truths: Sequence[Mapping[bytes, float]]
) -> dict[bytes, float]:
    """For each predicate, the share of pairs of wrong opinions that agree: 1 for yes or no."""
    pairs: defaultdict[str, _Tally] = defaultdict(_Tally)
    for (question, votes, _), truth in zip(polls, truths, strict=True):
        heads = sum(votes.values())
        for value, count in votes.items():
            rest = heads - count
            pairs[question.predicate].add(
                (1 - truth[value]) * count * max(count - 1, 0),
                truth[value] * rest * max(rest - 1, 0),
            )
    pooled = _Tally(sum(p.hits for p in pairs.values()), sum(p.tries for p in pairs.values()))
    overall = pooled.rate(1.0, 2)
    return {
        predicate_key(predicate): min(max(tally.rate(overall, _COINCIDENCE_PRIOR), 0.001), 1.0)
        for predicate, tally in pairs.items()
    }


def _rounded(numbers: Mapping[bytes, float]) -> dict[bytes, float]:
    """Drop float noise, so that learning again from the same claims publishes nothing new."""
    return {key: float(f"{number:.4g}") for key, number in numbers.items()}
