"""Turn the voices on one subject and predicate into confidences. Pure: no I/O, no clock."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

_CONTESTED_MAX = 0.99


class Voice(NamedTuple):
    """What one origin says about one value."""

    origin: bytes
    value: bytes
    confidence: float
    share: float = 1.0
    denies: bool = False


class Fused(NamedTuple):
    """Each asserted value's confidence (best first), what is left, and each voice's weight."""

    confidences: dict[bytes, float]
    uncertainty: float
    weights: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Calibration:
    """What the fleet has learnt about its origins. `Calibration()` has learnt nothing."""

    reliability: Mapping[bytes, float] = field(default_factory=dict)

    @classmethod
    def from_policy(cls, shards: Mapping[bytes, object]) -> Calibration:
        """Read published shards, skipping whatever is malformed."""
        return cls(
            {
                origin: value
                for _, shard in sorted(shards.items())
                if isinstance(shard, dict)
                for origin, value in shard.items()
                if isinstance(origin, bytes) and isinstance(value, float) and 0 < value < 1
            }
        )

    def to_policy(self) -> dict[bytes, object]:
        """Split into values small enough for one policy op each."""
        rows = sorted(self.reliability.items())
        return {b"%d" % at: dict(rows[at : at + 2000]) for at in range(0, len(rows), 2000)}


def fuse(voices: Sequence[Voice], calibration: Calibration, predicate: str) -> Fused:
    """Weigh `voices` against each other; their order does not matter."""
    weights = tuple(_weight(voice, calibration) for voice in voices)
    support: dict[bytes, list[float]] = {}
    denial: dict[bytes, list[float]] = {}
    for voice, weight in zip(voices, weights, strict=True):
        (denial if voice.denies else support).setdefault(voice.value, []).append(weight)
    if len(support) == 1 and not support.keys() & denial.keys():
        ((value, own),) = support.items()
        confidence = max(1 - _doubt(own, 1.0), *own)
        confidence = own[0] if len(own) == 1 else confidence
        return Fused({value: confidence}, 1 - confidence, weights)
    odds = {
        value: (1 / _doubt(own, _CONTESTED_MAX) - 1) * _doubt(denial.get(value, ()), _CONTESTED_MAX)
        for value, own in support.items()
    }
    total = 1 + math.fsum(odds.values())
    ranked = sorted(odds, key=lambda value: (-odds[value], value))
    return Fused({value: odds[value] / total for value in ranked}, 1 / total, weights)


def _weight(voice: Voice, calibration: Calibration) -> float:
    reliability = calibration.reliability.get(voice.origin)
    if reliability is None and voice.share == 1:
        return voice.confidence
    factor = voice.share * (1 if reliability is None else reliability / (1 - reliability) / 4)
    stated = min(voice.confidence, _CONTESTED_MAX)
    return stated * factor / (stated * factor + 1 - stated)


def _doubt(weights: Sequence[float], most: float) -> float:
    """The chance that all are wrong. Later voices count for less, because sources copy."""
    ranked = enumerate(sorted(weights, reverse=True), 1)
    return math.prod(math.pow(1 - min(weight, most), 1 / rank) for rank, weight in ranked)
