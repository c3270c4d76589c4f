"""Turn the opinions on one subject and predicate into confidences. Pure: no I/O, no clock.

Each value gets odds from its own opinions alone, and all values then share one unit of belief with
"none of these", which has odds 1. That is why agreement can only raise a value, and conflict or
denial can only lower it.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

# The odds of n equal opinions grow as n ** 2.5. Bayes' rule would multiply them, but real sources
# share their mistakes, and ten of them would read as certainty.
_GROWTH = 2.5
# Writers state 1.0 freely. It must not silence everyone who disagrees.
_CONTESTED_MAX = 0.99
# What is left of an opinion's odds when a stronger one of its bloc has said the same.
_ECHO = 0.02
_FACTOR_RANGE = (1e-6, 1e6)
_COINCIDENCE_RANGE = (1e-3, 1.0)
SCALE_RANGE = (1e-3, 1e3)
POWER_RANGE = (0.2, 5.0)
_SHARD_ROWS = 1500  # At most 68 bytes each: about 100 KiB.


class Opinion(NamedTuple):
    """What one origin says about one value."""

    origin: bytes  # The hash that names it.
    value: bytes
    confidence: float  # As stated.
    share: float = 1.0  # An origin with k concurrent values gives each 1/k.
    denies: bool = False


class Fused(NamedTuple):
    """What some opinions add up to. The confidences and the uncertainty sum to 1."""

    confidences: dict[bytes, float]  # Each asserted value: best first, ties by key.
    uncertainty: float
    weights: tuple[float, ...]  # Each opinion's confidence as it was counted, in the order given.


@dataclass(frozen=True, slots=True)
class Calibration:
    """What the fleet has learnt about its origins. `Calibration()` has learnt nothing.

    It is published for good, so it names origins and predicates only by hash, and no value.
    """

    # Multiplies the odds an origin states. Keyed by origin, or by origin + `predicate_key`.
    factors: Mapping[bytes, float] = field(default_factory=dict)
    # By `predicate_key`: the chance that two wrong opinions name the same value.
    coincidences: Mapping[bytes, float] = field(default_factory=dict)
    # From an origin that only repeats another, to that other.
    blocs: Mapping[bytes, bytes] = field(default_factory=dict)
    # By `predicate_key`: a value's odds o read as scale * o ** power. Fitted to confirmed answers.
    scales: Mapping[bytes, float] = field(default_factory=dict)
    powers: Mapping[bytes, float] = field(default_factory=dict)

    @classmethod
    def from_policy(cls, shards: Mapping[bytes, object], level: int = 2) -> Calibration:
        """Read published shards, in any order, skipping whatever is malformed."""
        return cls(
            _numbers(_rows(shards, "factors"), *_FACTOR_RANGE),
            _numbers(_rows(shards, "coincidences"), *_COINCIDENCE_RANGE),
            {key: to for key, to in _rows(shards, "blocs").items() if isinstance(to, bytes)},
            _numbers(_rows(shards, "scales") if level >= 2 else {}, *SCALE_RANGE),
            _numbers(_rows(shards, "powers") if level >= 2 else {}, *POWER_RANGE),
        )

    def to_policy(self) -> dict[bytes, object]:
        """Split into values small enough for one policy op each."""
        shards: dict[bytes, object] = {}
        for name in ("factors", "coincidences", "blocs", "scales", "powers"):
            rows = sorted(getattr(self, name).items())
            for number, start in enumerate(range(0, len(rows), _SHARD_ROWS)):
                chunk = [list(row) for row in rows[start : start + _SHARD_ROWS]]
                shards[f"{name}/{number}".encode()] = {name: chunk}
        return shards


def _rows(shards: Mapping[bytes, object], table: str) -> dict[bytes, Any]:
    rows = {}
    for name in sorted(shards):
        shard = shards[name]
        chunk = shard.get(table) if isinstance(shard, Mapping) else None
        for row in chunk if isinstance(chunk, list | tuple) else ():
            if isinstance(row, list | tuple) and len(row) == 2 and isinstance(row[0], bytes):
                rows[row[0]] = row[1]
    return rows


def _numbers(rows: Mapping[bytes, Any], least: float, most: float) -> dict[bytes, float]:
    return {key: x for key, x in rows.items() if isinstance(x, float) and least <= x <= most}


@lru_cache(maxsize=1024)
def predicate_key(predicate: str) -> bytes:
    """The hash that stands for a predicate in a `Calibration`."""
    text = predicate.encode(errors="surrogatepass")
    return hashlib.blake2b(text, digest_size=12, person=b"crdt-memory pred").digest()


def odds(confidence: float) -> float:
    """A confidence as finite odds."""
    confidence = min(confidence, _CONTESTED_MAX)
    return confidence / (1 - confidence)


def fuse(opinions: Sequence[Opinion], calibration: Calibration, predicate: str) -> Fused:
    """Weigh `opinions` against each other. Their order makes no difference, to the last bit.

    The caller has applied scope and trust, and left each voice one opinion of a value.
    """
    key = (
        predicate_key(predicate)
        if calibration.factors or calibration.coincidences or calibration.scales
        else b""
    )
    weights = [_weight(opinion, calibration.factors, key) for opinion in opinions]
    if calibration.blocs:
        _quieten_echoes(opinions, weights, calibration.blocs)

    support: dict[bytes, list[float]] = {
        opinion.value: [] for opinion in opinions if not opinion.denies
    }
    denial: dict[bytes, list[float]] = {}
    for opinion, weight in zip(opinions, weights, strict=True):
        if weight > 0 and opinion.value in support:
            (denial if opinion.denies else support).setdefault(opinion.value, []).append(weight)

    coincidence = calibration.coincidences.get(key, 1.0)
    backed = [value for value, own in support.items() if own]
    if len(backed) == 1 and backed[0] not in denial:
        best = _unopposed(support[backed[0]], coincidence)
        confidences, uncertainty = dict.fromkeys(support, 0.0) | {backed[0]: best}, 1 - best
    else:
        confidences, uncertainty = _contest(support, denial, coincidence)
    if key in calibration.scales and uncertainty > 0:
        scale, power = calibration.scales[key], calibration.powers.get(key, 1.0)
        confidences, uncertainty = rescaled(confidences, uncertainty, scale, power)
    ranked = sorted(confidences.items(), key=lambda pair: (-pair[1], pair[0]))
    return Fused(dict(ranked), uncertainty, tuple(weights))


def rescaled(
    confidences: Mapping[bytes, float], uncertainty: float, scale: float, power: float
) -> tuple[dict[bytes, float], float]:
    """Change how sure an answer is, and never the order of its values."""
    chances = {value: scale * math.pow(p / uncertainty, power) for value, p in confidences.items()}
    total = 1 + math.fsum(chances.values())
    return {value: chance / total for value, chance in chances.items()}, 1 / total


def _weight(opinion: Opinion, factors: Mapping[bytes, float], key: bytes) -> float:
    factor = opinion.share
    if factors:
        factor *= factors.get(opinion.origin + key) or factors.get(opinion.origin, 1.0)
    return opinion.confidence if factor == 1 else _scaled(opinion.confidence, factor)


def _scaled(confidence: float, factor: float) -> float:
    scaled = odds(confidence) * factor
    return scaled / (1 + scaled)


def _quieten_echoes(
    opinions: Sequence[Opinion], weights: list[float], blocs: Mapping[bytes, bytes]
) -> None:
    """Leave only the strongest opinion of each bloc, for each thing said, its full weight."""
    heard = set()
    for at in sorted(range(len(opinions)), key=lambda at: (-weights[at], opinions[at].origin)):
        opinion = opinions[at]
        said = (blocs.get(opinion.origin, opinion.origin), opinion.value, opinion.denies)
        if said in heard:
            weights[at] = _scaled(weights[at], _ECHO)
        heard.add(said)


def _unopposed(weights: list[float], coincidence: float) -> float:
    strongest = max(weights)
    if len(weights) == 1 or strongest == 1:
        return strongest
    pooled = _pool([weight / (1 - weight) for weight in weights], coincidence)
    return max(strongest, pooled / (1 + pooled))


def _contest(
    support: Mapping[bytes, list[float]], denial: Mapping[bytes, list[float]], coincidence: float
) -> tuple[dict[bytes, float], float]:
    chances = {value: _pool(list(map(odds, own)), coincidence) for value, own in support.items()}
    for value, against in denial.items():
        chances[value] /= 1 + _pool(list(map(odds, against)), 1.0)
    total = 1 + math.fsum(chances.values())
    return {value: chance / total for value, chance in chances.items()}, 1 / total


def _pool(each: list[float], coincidence: float) -> float:
    """The odds of opinions that agree. Agreement says more where it is seldom a coincidence."""
    if len(each) == 1:
        return each[0]
    # fsum is exact, so the order of its terms cannot show.
    evidence = math.fsum([math.pow(1 + one / coincidence, 1 / _GROWTH) - 1 for one in each])
    return coincidence * (math.pow(1 + evidence, _GROWTH) - 1)
