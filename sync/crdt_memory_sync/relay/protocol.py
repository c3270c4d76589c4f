"""One agent's side of the relay, as a state machine.

The package's docstring has the theory.

A driver repeats one pass: `on_stream`, then `read` each frame after `cursor`, then publish what
`write` returns. Nothing is assumed of the stream. A frame counts as sent once it is read back,
and an entry as delivered once its readers report it.
"""

from collections.abc import Callable, Iterator, Sequence
from math import inf
from typing import NamedTuple

import msgpack

from crdt_memory_integrity.authority import ControlState
from crdt_memory_integrity.entry import decode_header, hash_header
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.refusal import Reason, Refused

from ..backoff import Backoff
from ..log import Chain, Head, Log, PeerStatus, Problem, outdated
from ..messages import Proof
from ..state import logger
from . import saved_state
from .clocks import ReportedClocks
from .delivery import DeliveryTracker
from .joining import JoinAttempt, JoinHandler
from .keyring import Keyring, Opened
from .messages import Bodies, Entries, JoinRefused, JoinRequest, RelayMessage, Report
from .outbox import Outbox
from .peer_status import ReaderStatus
from .reports import Reporter

_LONGEST_WAIT_SECONDS = 300
_OUTDATED = Problem(
    Reason.NEWER_FORMAT.value, "some of what it holds is of a newer format; upgrade crdt-memory"
)


class StreamInfo(NamedTuple):
    """What the relay says of its stream."""

    id: bytes  # Changes if the stream is deleted and made again.
    first: int
    last: int


class _Seen(NamedTuple):
    head: Head
    parent: bytes | None
    raw: bytes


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
        self.taken = 0
        self.problem: Problem | None = None  # A lasting one, which does not stop the work.
        self.paused = False  # It is sending nothing for a while, since frames were lost.
        self._log = log
        self._clock = clock
        self._joining = joining
        self._control = ControlState()
        self._keyring = Keyring(key, log.fleet, random)
        self._delivery = DeliveryTracker(log)
        self._outbox = Outbox(log, self._delivery, self._keyring, random)
        self._reporter = Reporter(log, self._delivery, self._keyring)
        self._join_handler = JoinHandler(log, self._keyring)
        stream_id, self.cursor = saved_state.load(saved, self._delivery, self._keyring)
        self._stream = StreamInfo(stream_id, 1, self.cursor)
        self._unseen: set[bytes] = set()  # Frames that were written and not yet read back.
        self._expired: set[Chain] = set()
        self._heard: set[bytes] = set()
        self._ahead: set[bytes] = set()
        self._statuses: dict[bytes, ReaderStatus] = {}
        self._pause = Backoff(0.25, _LONGEST_WAIT_SECONDS)  # While the stream loses frames.
        self._repairs = Backoff(1, _LONGEST_WAIT_SECONDS)
        self._drained = False
        self._spaces: set[str] = {CONTROL}
        self._level = 1
        self._outdated: set[bytes] = set()  # Members whose last report was 0.1's.
        self._clocks = ReportedClocks()

    @property
    def delivered(self) -> bool:
        """Whether every reader has, or can read from the stream, all that `write` last saw."""
        return self._drained and not (self._unseen or self._expired)

    @property
    def wake_at(self) -> float:
        """When to make another pass, if nothing else happens."""
        if self.paused:
            return self._pause.until
        if not self._is_member(self._log.key):
            return inf
        repair_at = self._repairs.until if self._expired or self._delivery.missed else inf
        return min(self._outbox.wake_at, self._reporter.wake_at, repair_at)

    def on_stream(self, stream: StreamInfo, now: float) -> None:
        self._poll()
        if stream.id != self._stream.id or stream.last < self.cursor:
            if self.cursor:
                logger.warning("The relay's stream was wiped. What others lack will be resent.")
                self._lost_frames(now)
            self._delivery.forget_stream()
            self._keyring.received.clear()
            self.cursor = 0
        if stream.first != self._stream.first and self._keyring.expired(stream.first):
            self._lost_frames(now)
        if self.cursor < stream.first - 1:
            self.cursor = stream.first - 1
            self._reporter.suspect_loss(now)
        self._clocks.on_stream(stream.id, stream.last, self._clock())
        self._stream = stream
        self._expired = self._delivery.expired(stream.first)

    def read(self, sequence: int, frame: bytes, now: float) -> None:
        """Take the next frame, which is empty if the stream no longer has it."""
        try:
            opened = self._keyring.open(frame, sequence)
        except Refused as refused:
            self._skip(sequence, refused, now)
        else:
            if opened:
                self._take(opened, sequence, now)
        self._unseen.discard(frame)
        self.cursor = sequence

    def write(self, now: float, *, urgent: bool = False) -> list[bytes]:
        """Frames to publish, in order. With `hurry`, nothing waits for another agent to send it."""
        self._poll()
        if self._unseen:
            self._lost_frames(now)
        self._drained, self.paused = False, now < self._pause.until
        if self.paused:
            return []
        frames = self._join_handler.frames()
        if self._joining:
            frames += self._joining.frames(self._keyring, self._stream.id, self.cursor)
        if self._is_member(self._log.key):
            self._repair(now)
            if self._join_handler.take_admitted() or urgent:
                self._outbox.make_all_due()
            frames += self._outbox.frames(self._control, now)
            self._drained = self._outbox.drained
            place = (self._stream.id, self.cursor)
            frames += self._reporter.frames(
                *place, now, self._clock(), urgent=urgent, level=self._level
            )
        self._unseen = set(frames)
        return frames

    def statuses(self) -> list[PeerStatus]:
        """Of the members whose status may have changed since the last call."""
        heard, self._heard, time = self._heard, set(), self._clock()
        members = sorted(filter(self._is_member, heard))
        for key in set(members) - self._statuses.keys():
            own_keys = self._control.keys_of(self._log.key)
            self._statuses[key] = ReaderStatus(self._delivery, own_keys, key)
        found = [self._status(key, time) for key in members]
        self._ahead = (self._ahead - heard) | {one.key for one in found if one.key and one.ahead}
        return found

    def save(self) -> bytes:
        """What spares a later run from reading or sending anything twice. It holds secrets."""
        return saved_state.save(self._stream.id, self.cursor, self._delivery, self._keyring)

    def _status(self, key: bytes, time: int) -> PeerStatus:
        old = key in self._outdated
        refused = old and self._level > 1
        return (
            self._statuses[key]
            .at(time)
            ._replace(
                problem=outdated(self._control.names[key], self._level) if refused else None,
                outdated=old,
                clock_skew=self._clocks.skews.get(key),
            )
        )

    def _is_member(self, key: bytes) -> bool:
        return key in self._control.members

    def _poll(self) -> None:
        """Heads and readers come from one snapshot, so no entry outruns a revocation."""
        if (changes := self._log.poll()) is None:
            return
        for chain, heads in changes.heads.items():
            self._delivery.set_heads(chain, heads)
        self._heard |= self._ahead | (self._outdated if changes.level != self._level else set())
        self._level = changes.level
        spaces = {space for space, _ in changes.heads} - self._spaces
        if changes.control is not self._control:
            self._control = changes.control
            spaces |= self._spaces | self._delivery.readers.keys()
        for space in spaces:
            self._list_readers(space)

    def _list_readers(self, space: str) -> None:
        self._spaces.add(space)
        control, me = self._control, self._log.key
        readers = [key for key in control.members if control.reads(key, space)]
        # A space that this agent may no longer read is one in which it has nobody to write to.
        self._delivery.set_readers(space, frozenset(readers if me in readers else [me]))

    def _skip(self, sequence: int, refused: Refused, now: float) -> None:
        logger.debug("Skipped all or part of the relay's frame %d: %s", sequence, refused)
        self._reporter.suspect_loss(now)
        if refused.reason == Reason.NEWER_FORMAT:
            self.problem = _OUTDATED

    def _lost_frames(self, now: float) -> None:
        self._unseen.clear()
        self._drained = False
        self._keyring.renew()
        self._pause.fail(now)
        if self._joining:
            self._joining.requested = False

    def _repair(self, now: float) -> None:
        missed = self._delivery.missed
        if (self._expired or missed) and now >= self._repairs.until:
            if missed:
                self._keyring.renew()
            self._delivery.forget(self._expired.union(*missed.values()))
            self._expired = set()
            self._repairs.fail(now)

    def _take(self, opened: Opened, sequence: int, now: float) -> None:
        message = opened.message
        match message.content:
            case Proof() as proof:
                self._join_handler.on_proof(message.sender, proof, self._control)
            case JoinRequest() as request:
                self._on_join_request(message.sender, request)
            case JoinRefused() as refusal:
                if self._joining:
                    self._joining.on_refused(message.sender, refusal)
            case _ if not self._control.reads(message.sender, message.space):
                self._reporter.suspect_loss(now)
            case _ if message.space != CONTROL and not self._may_read(message.space):
                self._reporter.suspect_loss(now)
            case Entries(entries):
                self._on_entries(opened, entries, sequence, now)
            case Report() as report:
                self._on_report(message, report, sequence, now)
            case Bodies(bodies):
                self._log.fill(bodies)
                self._outbox.asked.get(message.space, set()).difference_update(dict(bodies))
        self._poll()
        if self._joining and not self._joining.done:
            self._joining.check(self._log, self._delivery)

    def _may_read(self, space: str) -> bool:
        allowed = self._control.reads(self._log.key, space)
        if allowed and space not in self._spaces:
            self._list_readers(space)
        return allowed

    def _on_entries(self, opened: Opened, raws: Sequence[bytes], sequence: int, now: float) -> None:
        message, seen = opened.message, []
        for raw in raws:
            try:
                if (found := _peek(raw)).head.space == message.space:
                    seen.append(found)
            except Refused as refused:
                self._skip(sequence, refused, now)
        if not seen:
            return
        hashes = [one.head.hash for one in seen]
        held = self._log.held(hashes)
        if new := [one.raw for one in seen if one.head.hash not in held]:
            taken, problems = self._log.ingest(new)
            self.taken += taken
            for problem in problems[:1]:
                logger.warning("Refused an entry from the relay: %s", problem)
            self._poll()
            held = self._log.held(hashes)
        if not held.issuperset(hashes):
            self._reporter.suspect_loss(now)
        if opened.key_sequence < self._stream.first:
            return
        for parent, last in _runs([one for one in seen if one.head.hash in held]):
            more = self._delivery.seen_on_stream(
                message.audience, parent, last, sequence, opened.key_sequence
            )
            if more and message.sender != self._log.key:
                self._outbox.suppress_repair(last.chain)

    def _on_report(self, message: RelayMessage, report: Report, sequence: int, now: float) -> None:
        if report.stream != self._stream.id:
            return
        sender, space = message.sender, message.space
        if sender == self._log.key or not self._delivery.reported(sender, space, report):
            return
        self._heard.add(sender)
        self._clocks.on_report(sender, report.time, sequence, self._clock())
        if space == CONTROL:
            self._delivery.assume_empty(sender, report)
            self._log.learn_releases(report.releases)
            self._reporter.saw_releases([r for r in report.releases if self._is_member(r[0])])
            (self._outdated.discard if report.releases else self._outdated.add)(sender)
        if report.gaps:
            self._outbox.asked.setdefault(space, set()).update(report.gaps)
        heads = self._delivery.heads
        unlike = {one[2] for one in report.heads if Head(space, *one) not in heads}
        if unlike and self._log.held(sorted(unlike)) != unlike:
            self._reporter.suspect_loss(now)

    def _on_join_request(self, sender: bytes, request: JoinRequest) -> None:
        returning = self._is_member(sender)
        if sender == self._log.key or not self._join_handler.on_request(sender, request):
            return
        if returning and request.stream == self._stream.id:
            # Its last try was cut short. It cannot report until it has its grant, so this does.
            nothing = Report(request.stream, request.read_to, self._clock(), (), ())
            self._delivery.assume_empty(sender, nothing)
            self._keyring.renew()


def _peek(raw: bytes) -> _Seen:
    """An entry's place in its chain, or `Refused`. Nothing is verified."""
    try:
        header_bytes = msgpack.unpackb(raw, max_map_len=0, max_ext_len=0)[0]
        header = decode_header(header_bytes)
    except (ValueError, TypeError, LookupError, RecursionError, msgpack.UnpackException):
        raise Refused(Reason.MALFORMED, "this is no entry") from None
    head = Head(header.space, header.author, header.position, hash_header(header_bytes))
    return _Seen(head, header.parent, raw)


def _runs(seen: list[_Seen]) -> Iterator[tuple[bytes | None, Head]]:
    """For each unbroken run: the parent of its first entry, and its last."""
    start = 0
    for at, one in enumerate(seen):
        if at + 1 == len(seen) or seen[at + 1].parent != one.head.hash:
            yield seen[start].parent, one.head
            start = at + 1
