"""One agent's side of the relay, as a state machine.

The package's docstring has the theory.

A driver repeats one pass: `read` each frame after `cursor` that is `wanted`, then publish what
`write` returns. Every few seconds it starts with `on_stream`. Nothing is assumed of the stream. A
frame counts as sent once it is read back, and an entry as delivered once its readers report it.
"""

from collections.abc import Callable
from math import inf

from crdt_memory_integrity.keys import SigningKey

from ..backoff import Backoff
from ..log import Chain, Log, PeerStatus, Problem
from ..messages import Proof
from ..state import logger
from . import leaving, topics
from .backfill import Fetch
from .joining import JoinAttempt
from .messages import Entries
from .receiving import Receiver
from .state import RelayState, StreamInfo
from .topics import Frame

_LONGEST_WAIT_SECONDS = 300


class RelayProtocol:
    def __init__(
        self,
        log: Log,
        key: SigningKey,
        random: Callable[[int], bytes],
        clock: Callable[[], int],
        *,
        saved: bytes | None = None,
        joining: JoinAttempt | None = None,
    ) -> None:
        """`random` must be fit for secrets. `clock` dates reports, in microseconds since 1970."""
        self.paused = False  # It is sending nothing for a while, since frames were lost.
        self._state = RelayState(log, key, random, clock, joining)
        self._state.load(saved)
        self._receiver = Receiver(self._state)
        self._checked = self.cursor  # No frame up to here left the stream before it was read.
        self._unseen: set[bytes] = set()  # Frames that were written and not yet read back.
        self._expired: set[Chain] = set()
        self._pause = Backoff(0.25, _LONGEST_WAIT_SECONDS)  # While the stream loses frames.
        self._repairs = Backoff(1, _LONGEST_WAIT_SECONDS)
        self._drained = False

    @property
    def cursor(self) -> int:
        return self._state.cursor

    @property
    def taken(self) -> int:
        """How many new entries it has stored."""
        return self._receiver.taken

    @property
    def problem(self) -> Problem | None:
        """A lasting one, which does not stop the work."""
        return self._receiver.problem

    @property
    def followed(self) -> tuple[str, ...] | None:
        """This agent's topics, or None at level 1, where it reads every frame."""
        return self._state.members.followed if self._state.keyring.level > 1 else None

    @property
    def wanted(self) -> tuple[str, ...] | None:
        """Those worth reading at the cursor: nothing opens that came before its first secret."""
        if self.followed is None or self._state.keyring.received:
            return self.followed
        return topics.inbox(self._state.log.fleet, self._state.log.key), topics.LEVEL_1

    @property
    def delivered(self) -> bool:
        """Whether every reader has, or can read from the stream, all that `write` last saw."""
        return self._drained and not (self._unseen or self._expired)

    @property
    def wake_at(self) -> float:
        """When to make another pass, if nothing else happens."""
        state = self._state
        if self.paused:
            return self._pause.until
        times = [state.joining.wake_at if state.joining else inf]
        if state.log.key in state.members:
            times += [state.outbox.wake_at, state.reporter.wake_at]
            times += [self._repairs.until if self._expired or state.delivery.missed else inf]
        return min(times)

    def on_stream(self, stream: StreamInfo, now: float) -> bool:
        """True if it is another stream than before, which is to be read from its start."""
        state = self._state
        state.members.poll()
        if wiped := stream.id != state.stream.id or stream.last < state.cursor:
            if state.stream.last or state.cursor:
                logger.warning("The relay's stream was wiped. What others lack will be resent.")
                self._lost_frames(now)
            state.delivery.forget_stream()
            state.keyring.forget_stream()
            state.backfills.fetched.clear()
            state.cursor = self._checked = 0
        if stream.first != state.stream.first and state.keyring.expire(stream.first):
            self._renew(now)
        if 0 < self._checked < stream.first - 1:
            state.reporter.suspect_loss(now)
            state.delivery.missed_frames()
        state.cursor = self._checked = max(state.cursor, stream.first - 1)
        state.statuses.clocks.on_stream(stream.id, stream.last, state.clock())
        state.stream = stream
        self._expired = state.delivery.expired(stream.first)
        return wiped

    def read(
        self, sequence: int, frame: bytes, now: float, *, fetched: bool = False
    ) -> Fetch | None:
        """Take the next frame, which is empty if the stream no longer has it.

        If it returns frames to fetch, pass those to `read_backfill`, and then this one again.
        """
        if opened := self._receiver.open(frame, sequence, now):
            if not fetched and (fetch := self._receiver.to_fetch(opened, sequence)):
                return fetch
            self._receiver.take(opened, sequence, now)
        self._unseen.discard(frame)
        self._state.cursor = sequence
        return None

    def read_backfill(self, fetch: Fetch, sequence: int, frame: bytes, now: float) -> None:
        opened = self._receiver.open(frame, sequence, now)
        if opened and isinstance(opened.message.content, Entries | Proof):
            self._receiver.take(opened, sequence, now)
        self._state.backfills.fetched[fetch.topic] = sequence

    def reached_end(self) -> None:
        """All that it wants has been read, of the stream as `on_stream` described it."""
        self._state.cursor = self._checked = max(self.cursor, self._state.stream.last)

    def write(self, now: float, *, urgent: bool = False) -> list[Frame]:
        """Frames to publish, in order. If `urgent`, nothing waits for another agent to send it."""
        state = self._state
        state.members.poll()
        if self._unseen:
            self._lost_frames(now)
        self._drained, self.paused = False, now < self._pause.until
        if self.paused:
            return []
        control, place = state.members.control, (state.stream.id, state.cursor)
        admitting = state.join_handler.has_admitted
        frames = state.join_handler.frames(state.delivery)
        if state.joining:
            frames += state.joining.frames(state.keyring, *place, now)
        if state.log.key in state.members:
            self._repair(now)
            frames += state.outbox.frames(control, state.cursor, now, urgent=urgent or admitting)
            self._drained = state.outbox.drained
            frames += state.reporter.frames(control, place, now, state.clock(), urgent=urgent)
        elif leaving.has_left(state.log.key, control, state.delivery):
            frames += leaving.frames(
                state.log, control, state.delivery, state.keyring, state.stream.first
            )
            self._drained = True
        self._unseen = {frame.data for frame in frames}
        return frames

    def published(self, frames: list[Frame]) -> bool:
        """The relay says that it has stored these. True if any is to be read back."""
        if followed := self.followed:
            others = (frame for frame in frames if not topics.is_among(frame.topic, followed))
            self._unseen.difference_update(frame.data for frame in others)
        return bool(self._unseen)

    def statuses(self) -> list[PeerStatus]:
        """Of the members whose status may have changed since the last call."""
        return self._state.statuses.changed(self._state.keyring.level)

    def save(self) -> bytes:
        """What spares a later run from reading or sending anything twice. It holds secrets."""
        return self._state.save(all_sent=not self._unseen)

    def _lost_frames(self, now: float) -> None:
        self._unseen.clear()
        self._renew(now)
        self._state.reporter.start_again()
        if self._state.joining:
            self._state.joining.requested = False

    def _renew(self, now: float) -> None:
        self._drained = False
        self._state.keyring.renew()
        self._state.backfills.start_again(self._state.delivery.readers)
        self._pause.fail(now)

    def _repair(self, now: float) -> None:
        state, missed = self._state, self._state.delivery.missed
        if (self._expired or missed) and now >= self._repairs.until:
            if missed and state.keyring.level < 2:
                state.keyring.renew()
            chains = self._expired.union(*missed.values())
            state.delivery.forget(chains)
            state.backfills.start_again(space for space, _ in chains)
            self._expired = set()
            self._repairs.fail(now)
