"""Exponential back-off, for every retry and poll that slows down."""

from math import inf

_RESET_SECONDS = 30


def next_wait(last: float, first: float, longest: float, *, factor: float = 2) -> float:
    """The wait that follows `last`, which is 0 to start again. The caller adds any jitter."""
    return min(max(last * factor, first), longest)


class Backoff:
    """A timer for work that gives no sign of success: it resets after a while without failures."""

    def __init__(self, first_seconds: float, longest_seconds: float) -> None:
        self.until = -inf
        self._first = first_seconds
        self._longest = longest_seconds
        self._wait = 0.0

    def fail(self, now: float) -> None:
        if now > self.until + max(2 * self._wait, _RESET_SECONDS):
            self._wait = 0
        self._wait = next_wait(self._wait, self._first, self._longest)
        self.until = now + self._wait
