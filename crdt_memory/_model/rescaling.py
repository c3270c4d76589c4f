"""Fitting how sure fusion should be, to questions whose answers were confirmed.

Agreement alone cannot say how often all the origins are wrong together, or whether a crowd deserves
more belief than it is given. A few known answers can. This is Platt scaling on the values' odds:
two numbers, chosen to make the best value's confidence most likely, given whether it was right.
"""

import math
from collections.abc import Sequence

from .fusion import POWER_RANGE, SCALE_RANGE, Fused, rescaled

# How firmly a few answers leave the confidences as they were: the weights of two normal priors.
_SCALE_PRIOR = 1.0
_POWER_PRIOR = 4.0
# Chance gives a smaller gain in log-likelihood 95 times in 100 (chi-squared, two degrees).
_SIGNIFICANT_GAIN = 3.0
_ANSWERS_MAX = 2000
_STEPS = (0.8, 0.4, 0.2, 0.1, 0.05, 0.02)


def fit_rescaling(answers: Sequence[tuple[Fused, bytes]]) -> tuple[float, float] | None:
    """The scale and the power, from each fused answer and its true value.

    None unless the answers show that the confidences are off: a fit to a few would add noise.
    """
    sample = [
        (fused, next(iter(fused.confidences)), truth)
        for fused, truth in answers[:: len(answers) // _ANSWERS_MAX + 1]
        if fused.confidences and fused.uncertainty > 0
    ]

    def loss(point: tuple[float, float]) -> float:
        scale, power = map(math.exp, point)
        if not (
            SCALE_RANGE[0] < scale < SCALE_RANGE[1] and POWER_RANGE[0] < power < POWER_RANGE[1]
        ):
            return math.inf
        total = (_SCALE_PRIOR * point[0] ** 2 + _POWER_PRIOR * point[1] ** 2) / 2
        for fused, best, truth in sample:
            sure = rescaled(fused.confidences, fused.uncertainty, scale, power)[0][best]
            total -= math.log(max(sure if best == truth else 1 - sure, 1e-6))
        return total

    point = (0.0, 0.0)  # Logarithms. A compass search is enough for two numbers.
    least = unscaled = loss(point)
    for step in _STEPS:
        while True:
            moves = ((a * step, b * step / 4) for a in (-1, 0, 1) for b in (-1, 0, 1) if a or b)
            near = [(point[0] + a, point[1] + b) for a, b in moves]
            found, nearby = min((loss(each), each) for each in near)
            if found >= least:
                break
            least, point = found, nearby
    if unscaled - least < _SIGNIFICANT_GAIN:
        return None
    return math.exp(point[0]), math.exp(point[1])
