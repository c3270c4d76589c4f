"""Telling a space's readers what this agent holds, which is how any loss comes to light."""

from collections.abc import Sequence
from math import inf

from crdt_memory_integrity.names import CONTROL

from ..backoff import Backoff
from ..log import Log, Release
from ..messages import BODIES_MAX, RELEASES_MAX
from .delivery import DeliveryTracker
from .keyring import Keyring
from .messages import REPORTED_HEADS_MAX, Report

HEARTBEAT_SECONDS = 3600
# Every agent reads every report, so this keeps them to about ten a second in a fleet of any size.
_PAUSE_SECONDS_PER_READER = 0.1


class Reporter:
    """Reports a change soon, a suspected loss ever more rarely, and otherwise once an hour."""

    def __init__(self, log: Log, delivery: DeliveryTracker, keyring: Keyring) -> None:
        self.wake_at = inf
        self._log = log
        self._delivery = delivery
        self._keyring = keyring
        self._reported: dict[str, tuple[object, ...]] = {}
        self._unchecked = delivery.watch()  # Every other space is as it was last reported.
        self._everywhere: object = None  # What may change any space's summary.
        self._last = -inf
        self._repeat_at = -inf
        self._loss_backoff = Backoff(2, HEARTBEAT_SECONDS)
        self._releases_told = 0
        self._untold: list[Release] = []  # Learnt from gossip, and not seen on the relay.
        self._on_relay: dict[bytes, Release] = {}

    def saw_releases(self, releases: Sequence[Release]) -> None:
        """These members' releases are on the stream, so need no passing on."""
        self._on_relay.update((release[0], release) for release in releases)

    def suspect_loss(self, now: float) -> None:
        """Something may have been missed, though it may just have been for other readers."""
        self._repeat_at = min(self._repeat_at, max(self._loss_backoff.until, now + 1))

    def frames(
        self, stream: bytes, read_to: int, now: float, time: int, *, urgent: bool, level: int
    ) -> list[bytes]:
        delivery, repeat = self._delivery, now >= self._repeat_at
        everywhere = self._keyring.renewals, self._log.gaps(None)
        if repeat or everywhere != self._everywhere:
            self._everywhere = everywhere
            self._unchecked.update(delivery.readers)
        if self._has_releases_to_pass_on(level):
            self._reported.pop(CONTROL, None)
            self._unchecked.add(CONTROL)
        spaces = [one for one in self._unchecked if len(delivery.readers.get(one, ())) > 1]
        due = [one for one in spaces if repeat or self._reported.get(one) != self._summary(one)]
        self._unchecked.intersection_update(due)
        allowed_at = self._last + _PAUSE_SECONDS_PER_READER * len(delivery.readers[CONTROL])
        if due and now < allowed_at and not urgent:
            self.wake_at = allowed_at
            return []
        frames = []
        # Whoever is joining takes the control space's report to be the last of them.
        for space in sorted(due, key=lambda space: (space == CONTROL, space)):
            heads = delivery.heads.in_space(space).heads("")[:REPORTED_HEADS_MAX]
            listed = tuple((head.author, head.position, head.hash) for head in heads)
            releases = self._next_releases() if space == CONTROL else ()
            report = Report(stream, read_to, time, listed, self._gaps(space), releases)
            frames += self._keyring.seal(space, delivery.readers[space], report)
            self._reported[space], self._last = self._summary(space), now
        if repeat:
            self._loss_backoff.fail(now)
            self._repeat_at = now + HEARTBEAT_SECONDS
        self.wake_at = self._repeat_at
        return frames

    def _has_releases_to_pass_on(self, level: int) -> bool:
        """Until the fleet is upgraded, an admin needs word of members that have no relay."""
        if level < 2 and not self._untold:
            news, self._releases_told = self._log.releases(self._releases_told, RELEASES_MAX - 1)
            self._untold = [one for one in news if self._on_relay.get(one[0]) != one]
        return bool(self._untold)

    def _next_releases(self) -> tuple[Release, ...]:
        untold, self._untold = self._untold, []
        return (self._log.release, *untold)

    def _summary(self, space: str) -> tuple[object, ...]:
        heads = self._delivery.heads.in_space(space).fingerprint("")
        return heads, self._gaps(space), self._keyring.current(space, self._delivery.readers[space])

    def _gaps(self, space: str) -> tuple[bytes, ...]:
        return tuple(self._log.gaps(frozenset((space,)))[:BODIES_MAX])
