"""Telling a space's readers what this agent holds, which is how any loss comes to light.

Every member reads the control space. If all reported each change of it to all, an admission would
cost each agent a frame from every other. So in a large fleet of level 2, only the authors of the
new entries are told at once. The others hear at the next hourly report.
"""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

from crdt_memory_integrity.authority import ControlState
from crdt_memory_integrity.names import CONTROL

from ..backoff import Backoff
from ..log import Log, Release
from ..messages import BODIES_MAX, RELEASES_MAX
from . import topics
from .delivery import DeliveryTracker
from .head_lists import HeadLists
from .keyring import Keyring
from .messages import Listed, Occasion, Report, ShortReport
from .topics import Frame

HEARTBEAT_SECONDS = 3600
# The pause between an agent's reports keeps them to about ten a second in a fleet of any size, or
# at level 2 to one a second for each space, if that is more.
_PAUSE_SECONDS_PER_MEMBER = 0.1
_PAUSE_SECONDS_PER_READER = 1
_SMALL_FLEET = 6


class Summary(NamedTuple):
    """A space is reported again when this changes."""

    heads: Listed
    gaps: tuple[bytes, ...]
    secret_id: bytes | None  # At level 1, so that a new reader hears from everyone.


class Reporter:
    """Reports a change soon, a suspected loss ever more rarely, and otherwise once an hour."""

    def __init__(
        self,
        log: Log,
        delivery: DeliveryTracker,
        keyring: Keyring,
        lists: HeadLists,
        random: Callable[[int], bytes],
    ) -> None:
        self.wake_at = inf
        self.quiet_until = -inf  # While it is being sent its past, reports would only be stale.
        self.reported: dict[str, Summary] = {}
        self.surveyed: int | None = None  # When it last reported on every space, in microseconds.
        self._log = log
        self._delivery = delivery
        self._keyring = keyring
        self._lists = lists
        self._random = random
        self._unchecked = delivery.watch()  # Every other space is as it was last reported.
        self._everywhere: object = None  # What may change any space's summary.
        self._last = -inf
        self._heartbeat_at: float | None = None
        self._suspected: set[str] = set()
        self._suspected_at = inf
        self._spread_until: float | None = None
        self._loss_backoff = Backoff(2, HEARTBEAT_SECONDS)
        self._releases_told = 0
        self._untold: list[Release] = []  # Learnt from gossip, and not seen on the relay.
        self._on_relay: dict[bytes, Release] = {}

    def saw_releases(self, releases: Sequence[Release]) -> None:
        """These members' releases are on the stream, so need no passing on."""
        self._on_relay.update((release[0], release) for release in releases)

    def suspect_loss(self, now: float, space: str = CONTROL) -> None:
        """Something may have been missed, though it may just have been for other readers.

        A loss in the control space, or in an unknown one, may hide any other.
        """
        self._suspected.add(space if self._keyring.level > 1 else CONTROL)
        self._suspected_at = min(self._suspected_at, max(self._loss_backoff.until, now + 1))

    def start_again(self) -> None:
        """Earlier reports may be lost."""
        self.reported.clear()
        self._unchecked.update(self._delivery.readers)

    def frames(
        self,
        control: ControlState,
        place: tuple[bytes, int],
        now: float,
        time: int,
        *,
        urgent: bool,
    ) -> list[Frame]:
        """`place` is the stream, and how far it has been read."""
        if self._heartbeat_at is None:  # A restart within the hour is no news.
            self.surveyed = self.surveyed or time
            since = abs(time - self.surveyed) / 1e6 if self._keyring.level > 1 else inf
            self._heartbeat_at = now + HEARTBEAT_SECONDS - since
        self.wake_at = min(self._heartbeat_at, self._suspected_at)
        suspected = self._suspected if now >= self._suspected_at else set()
        survey = now >= self._heartbeat_at or CONTROL in suspected
        due = self._due(set(self._delivery.readers) if survey else suspected)
        if due and not urgent and now < (allowed_at := self._allowed_at(due, now, survey=survey)):
            self.wake_at = allowed_at
            return []
        frames = []
        # At level 1, whoever is joining takes the control space's report to be the last of them.
        for space in sorted(due, key=lambda space: (space == CONTROL, space)):
            frames += self._report(
                space, control, (*place, time), survey=survey, whole=survey or space in suspected
            )
            self.reported[space], self._last = self._summary(space), now
        self._spread_until = None
        if survey:
            self._heartbeat_at, self.surveyed = now + HEARTBEAT_SECONDS, time
        if survey or suspected:
            self._loss_backoff.fail(now)
            self.wake_at, self._suspected, self._suspected_at = self._heartbeat_at, set(), inf
        return frames

    def _due(self, regardless: set[str]) -> list[str]:
        delivery = self._delivery
        self._unchecked.update(regardless)
        if (everywhere := (self._keyring.renewals, self._log.gaps(None))) != self._everywhere:
            self._everywhere = everywhere
            self._unchecked.update(delivery.readers)
        if self._has_releases_to_pass_on():
            self.reported.pop(CONTROL, None)
            self._unchecked.add(CONTROL)
        spaces = [one for one in self._unchecked if len(delivery.readers.get(one, ())) > 1]
        due = [
            one
            for one in spaces
            if one in regardless or self.reported.get(one) != self._summary(one)
        ]
        self._unchecked.intersection_update(due)
        return due

    def _allowed_at(self, due: list[str], now: float, *, survey: bool) -> float:
        readers = self._delivery.readers
        pause = _PAUSE_SECONDS_PER_MEMBER * len(readers[CONTROL])
        if self._keyring.level < 2:
            return self._last + pause
        public = [one for one in due if not self._is_for_authors(one, survey=survey)]
        audience = max((len(readers[one]) for one in public), default=1)
        pause = min(pause, _PAUSE_SECONDS_PER_READER * audience)
        # If all found at once that a space needs a secret, each would make one for all the others.
        if all(self._keyring.current(one, readers[one]) for one in public):
            self._spread_until = None
        elif self._spread_until is None:
            self._spread_until = now + pause * int.from_bytes(self._random(2)) / 2**16
        return max(self._last + pause, self.quiet_until, self._spread_until or -inf)

    def _is_for_authors(self, space: str, *, survey: bool) -> bool:
        return self._is_crowded(space) and space in self.reported and not survey

    def _is_crowded(self, space: str) -> bool:
        return space == CONTROL and len(self._delivery.readers[CONTROL]) > _SMALL_FLEET

    def _report(
        self,
        space: str,
        control: ControlState,
        when: tuple[bytes, int, int],
        *,
        survey: bool,
        whole: bool,
    ) -> list[Frame]:
        keyring, readers, gaps = self._keyring, self._delivery.readers[space], self._gaps(space)
        releases = self._next_releases() if space == CONTROL else ()
        if keyring.level < 2:
            return keyring.seal(
                space, readers, Report(*when, self._lists.own(space), gaps, releases)
            )
        heads = self._lists.shorten(space, whole=whole)
        if not self._is_for_authors(space, survey=survey):
            occasion = Occasion.SURVEY if survey else Occasion.CHANGE
            frames = keyring.seal(
                space, readers, ShortReport(*when, heads, gaps, releases, occasion)
            )
            # It would wake the whole fleet, which can as well read it at its next poll.
            return (
                [one._replace(wakes=False) for one in frames] if self._is_crowded(space) else frames
            )
        receipt, frames = ShortReport(*when, heads, gaps, releases, Occasion.RECEIPT), []
        for author in self._new_authors(control):
            if keyring.current(space, readers):
                frames += keyring.seal(
                    space, readers, receipt, topics.inbox(self._log.fleet, author)
                )
            else:
                frames += keyring.seal_for(author, space, receipt)
        return frames

    def _new_authors(self, control: ControlState) -> list[bytes]:
        """The other members whose control entries, under any of their keys, are not confirmed."""
        keys = {
            head[0] for head in set(self._lists.own(CONTROL)) - set(self.reported[CONTROL].heads)
        }
        keys |= {key for key in control.predecessors if keys.intersection(control.keys_of(key))}
        return sorted(key for key in keys if key in control.members and key != self._log.key)

    def _has_releases_to_pass_on(self) -> bool:
        """Until the fleet is upgraded, an admin needs word of members that have no relay."""
        if self._keyring.level < 2 and not self._untold:
            news, self._releases_told = self._log.releases(self._releases_told, RELEASES_MAX - 1)
            self._untold = [one for one in news if self._on_relay.get(one[0]) != one]
        return bool(self._untold)

    def _next_releases(self) -> tuple[Release, ...]:
        untold, self._untold = self._untold, []
        return (self._log.release, *untold)

    def _summary(self, space: str) -> Summary:
        keyring, readers = self._keyring, self._delivery.readers[space]
        secret_id = keyring.current(space, readers) if keyring.level < 2 else None
        return Summary(self._lists.own(space), self._gaps(space), secret_id)

    def _gaps(self, space: str) -> tuple[bytes, ...]:
        return tuple(self._log.gaps(frozenset((space,)))[:BODIES_MAX])
