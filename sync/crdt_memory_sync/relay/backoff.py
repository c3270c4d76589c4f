"""Keeping a fault that repeats from becoming a storm."""

from math import inf

_CALM_SECONDS = 30


class Backoff:
    """A wait that doubles while trouble keeps coming, and starts again after a calm."""

    def __init__(self, first_seconds: float, longest_seconds: float) -> None:
        self.until = -inf
        self._first = first_seconds
        self._longest = longest_seconds
        self._wait = 0.0

    def strike(self, now: float) -> None:
        calm = now > self.until + max(2 * self._wait, _CALM_SECONDS)
        self._wait = self._first if calm else min(2 * self._wait, self._longest)
        self.until = now + self._wait
