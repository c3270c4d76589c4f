"""Telling a space's readers what this agent holds, which is how any loss comes to light."""

from math import inf

from crdt_memory_integrity.names import CONTROL

from ..log import Log
from ..messages import BODIES_MAX
from .backoff import Backoff
from .keyring import Keyring
from .ledger import Ledger
from .letters import REPORTED_HEADS_MAX, Report

HEARTBEAT_SECONDS = 3600
# Every agent reads every report, so this keeps them to about ten a second in a fleet of any size.
_PAUSE_SECONDS_PER_READER = 0.1


class Reporter:
    """Reports a change soon, a doubt ever more rarely, and otherwise once an hour."""

    def __init__(self, log: Log, ledger: Ledger, keyring: Keyring) -> None:
        self.wake_at = inf
        self._log = log
        self._ledger = ledger
        self._keyring = keyring
        self._said: dict[str, tuple[object, ...]] = {}
        self._last = -inf
        self._repeat_at = -inf
        self._doubts = Backoff(2, HEARTBEAT_SECONDS)

    def doubt(self, now: float) -> None:
        """Something may have been missed, though it may just have been for other readers."""
        self._repeat_at = min(self._repeat_at, max(self._doubts.until, now + 1))

    def frames(
        self, stream: bytes, read_to: int, now: float, time: int, *, hurry: bool
    ) -> list[bytes]:
        ledger, repeat = self._ledger, now >= self._repeat_at
        spaces = [space for space, readers in ledger.readers.items() if len(readers) > 1]
        due = [one for one in spaces if repeat or self._said.get(one) != self._summary(one)]
        rested_at = self._last + _PAUSE_SECONDS_PER_READER * len(ledger.readers[CONTROL])
        if due and now < rested_at and not hurry:
            self.wake_at = rested_at
            return []
        frames = []
        # Whoever is joining takes the control space's report to be the last of them.
        for space in sorted(due, key=lambda space: (space == CONTROL, space)):
            heads = ledger.heads.within(frozenset((space,))).heads("")[:REPORTED_HEADS_MAX]
            listed = tuple((head.author, head.position, head.hash) for head in heads)
            report = Report(stream, read_to, time, listed, self._gaps(space))
            frames += self._keyring.seal(space, ledger.readers[space], report)
            self._said[space], self._last = self._summary(space), now
        if repeat:
            self._doubts.strike(now)
            self._repeat_at = now + HEARTBEAT_SECONDS
        self.wake_at = self._repeat_at
        return frames

    def _summary(self, space: str) -> tuple[object, ...]:
        heads = self._ledger.heads.within(frozenset((space,))).fingerprint("")
        return heads, self._gaps(space), self._keyring.current(space, self._ledger.readers[space])

    def _gaps(self, space: str) -> tuple[bytes, ...]:
        return tuple(self._log.gaps(frozenset((space,)))[:BODIES_MAX])
