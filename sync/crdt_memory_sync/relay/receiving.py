"""What an agent makes of each message that it can open."""

from collections.abc import Sequence

from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.refusal import Reason, Refused

from ..log import Head, Problem
from ..messages import Proof
from ..state import logger
from . import leaving, runs
from .backfill import Fetch
from .keyring import Opened
from .messages import (
    Backfill,
    Bodies,
    Entries,
    JoinRefused,
    JoinRequest,
    Occasion,
    Report,
    ShortReport,
    Welcome,
)
from .state import RelayState

_CATCH_UP_SECONDS = 10  # A joiner that gets nothing more for this long says what it holds.
_OUTDATED = Problem(
    Reason.NEWER_FORMAT.value, "some of what it holds is of a newer format; upgrade crdt-memory"
)


class Receiver:
    def __init__(self, state: RelayState) -> None:
        self.taken = 0
        self.problem: Problem | None = None
        self._state = state

    def open(self, frame: bytes, sequence: int, now: float) -> Opened | None:
        try:
            return self._state.keyring.open(frame, sequence)
        except Refused as refused:
            self._skip(sequence, refused, now)
            return None

    def to_fetch(self, opened: Opened, sequence: int) -> Fetch | None:
        """What must be read before this message. A stranger's backfill may prove it a member."""
        state, (sender, space, _, content) = self._state, opened.message
        stranger = space == CONTROL and sender not in state.members
        if isinstance(content, Backfill) and (stranger or self._is_allowed(sender, space)):
            return state.backfills.to_fetch(opened, content, sequence, joining=state.is_joining)
        return None

    def take(self, opened: Opened, sequence: int, now: float) -> None:
        state, (sender, space, _, content) = self._state, opened.message
        match content:
            case Proof():
                state.join_handler.on_proof(sender, content, state.members.control)
            case JoinRequest():
                self._on_join_request(sender, content)
            case JoinRefused() | Welcome():
                if state.joining:
                    state.joining.on_answer(sender, content)
            case _ if not self._is_allowed(sender, space):
                self._suspect_loss(now)
            case Entries(entries):
                self._on_entries(opened, entries, sequence, now)
            case Backfill():
                if not state.backfills.on_notice(opened, content, sequence, now):
                    self._suspect_loss(now, space)
            case Report():
                self._on_report(opened, content, Occasion.SURVEY, sequence, now)
                if state.joining:
                    state.joining.on_level_1_reports(state.delivery)
            case ShortReport():
                self._on_short_report(opened, content, sequence, now)
            case Bodies(bodies):
                state.log.fill(bodies)
                state.outbox.asked.get(space, set()).difference_update(dict(bodies))
        state.members.poll()
        self._adopt_secret(opened, now)
        if state.joining and state.is_joining:
            state.joining.check(state.delivery)
            quiet = state.is_joining and opened.level > 1
            state.reporter.quiet_until = now + (_CATCH_UP_SECONDS if quiet else 0)

    def _is_allowed(self, sender: bytes, space: str) -> bool:
        state, control = self._state, self._state.members.control
        return state.members.may_read(space) and (
            control.reads(sender, space)
            or sender == state.log.key
            or leaving.has_writes_outstanding(sender, space, state.log, control, state.delivery)
        )

    def _adopt_secret(self, opened: Opened, now: float) -> None:
        state, delivery, (sender, space, audience, _) = (
            self._state,
            self._state.delivery,
            opened.message,
        )
        if (
            opened.level == state.keyring.level > 1
            and audience == delivery.audience(space)
            and sender in delivery.readers[space]
            and sender != state.log.key
            and opened.key_sequence >= state.stream.first
            and not delivery.doubts.is_doubted(space, sender, now)
            and state.keyring.adopt(space, delivery.readers[space], opened.secret_id)
        ):
            delivery.doubts.relied_on(space, sender)

    def _skip(self, sequence: int, refused: Refused, now: float) -> None:
        logger.debug("Skipped all or part of the relay's frame %d: %s", sequence, refused)
        self._suspect_loss(now)
        if refused.reason == Reason.NEWER_FORMAT:
            self.problem = _OUTDATED

    def _suspect_loss(self, now: float, space: str = CONTROL) -> None:
        """A joiner sees much that it cannot use before its grant, and reports soon in any case."""
        if self._state.log.key in self._state.members:
            self._state.reporter.suspect_loss(now, space)

    def _on_entries(self, opened: Opened, raws: Sequence[bytes], sequence: int, now: float) -> None:
        state, message, seen = self._state, opened.message, []
        for raw in raws:
            try:
                if (found := runs.peek(raw)).head.space == message.space:
                    seen.append(found)
            except Refused as refused:
                self._skip(sequence, refused, now)
        if not seen:
            return
        if lacking := state.delivery.lacking_entries(seen):
            taken, problems = state.log.ingest([one.raw for one in lacking])
            self.taken += taken
            for problem in problems[:1]:
                logger.warning("Refused an entry from the relay: %s", problem)
            state.members.poll()
            if state.delivery.lacking_entries(lacking):
                self._suspect_loss(now, message.space)
        if opened.key_sequence < state.stream.first:
            return
        held = state.log.held([one.head.hash for one in seen])
        for run in runs.unbroken([one for one in seen if one.head.hash in held]):
            more = state.delivery.seen_on_stream(
                message.audience, run, sequence, opened.key_sequence
            )
            if more and message.sender != state.log.key:
                state.outbox.suppress_repair(run.last.chain)

    def _on_short_report(
        self, opened: Opened, short: ShortReport, sequence: int, now: float
    ) -> None:
        space, public = opened.message.space, short.occasion != Occasion.RECEIPT
        if (heads := self._state.lists.expand(space, short.heads, public=public)) is None:
            self._suspect_loss(now, space)
        else:
            report = Report(*short[:3], heads, short.gaps, short.releases)
            self._on_report(opened, report, short.occasion, sequence, now)

    def _on_report(
        self, opened: Opened, report: Report, occasion: int, sequence: int, now: float
    ) -> None:
        state, delivery, (sender, space, *_) = self._state, self._state.delivery, opened.message
        if report.stream != state.stream.id or sender == state.log.key:
            return
        if not delivery.reported(sender, space, report):
            return
        state.statuses.on_report(sender, space, report, sequence)
        if space == CONTROL:
            if occasion == Occasion.SURVEY:
                delivery.assume_empty(sender, report)
            state.log.learn_releases(report.releases)
            state.reporter.saw_releases([r for r in report.releases if r[0] in state.members])
        self._on_missed(sender, min(report.read_to, sequence), opened.level, now)
        if report.gaps:
            state.outbox.asked.setdefault(space, set()).update(report.gaps)
        if delivery.lacking(Head(space, *one) for one in report.heads):
            self._suspect_loss(now, space)

    def _on_missed(self, reader: bytes, read_to: int, level: int, now: float) -> None:
        """The fault may lie with a secret, or with whoever was relied on, so neither is kept."""
        state, missed = self._state, self._state.delivery.missed
        for space in [space for space, key in missed if key == reader]:
            if level < state.keyring.level:  # It runs 0.1, which no repair would help.
                del missed[space, reader]
            elif level > 1:
                state.keyring.retire(space, read_to)
                state.delivery.doubts.on_loss(space, now)

    def _on_join_request(self, sender: bytes, request: JoinRequest) -> None:
        state = self._state
        returning = sender in state.members
        if sender == state.log.key or not state.join_handler.on_request(sender, request):
            return
        if returning and request.stream == state.stream.id:
            # Its last try was cut short. It cannot report until it has its grant, so this does.
            nothing = Report(request.stream, request.read_to, state.clock(), (), ())
            state.delivery.assume_empty(sender, nothing)
            if state.keyring.level < 2:
                state.keyring.renew()
            for space in [space for space, key in state.delivery.missed if key == sender]:
                state.keyring.retire(space, min(request.read_to, state.cursor))
