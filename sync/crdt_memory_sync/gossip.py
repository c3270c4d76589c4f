"""One agent's side of the protocol, as a state machine: events and the time in, actions out.

It opens no socket, reads no clock and draws only on the `Random` it is given, so the trio node
and the simulator run the very same code. It relies on its driver for two things: a link's key has
been proven, and `tick` is called at `wake_at` and after any write to the log.
"""

from collections.abc import Callable, Iterable, Sequence
from math import inf
from random import Random

from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.refusal import Refused

from . import announce, compare, fetch, frames, gaps, handshake, releases
from . import messages as m
from .heads import Heads
from .link import PeerLink
from .log import HUNG_UP, Log, Problem
from .overlay import Overlay
from .peer_status import StatusRecorder
from .probes import Probes
from .state import Action, Dial, Settings, State

_DEFAULTS = Settings()


class Gossip:
    """Not safe from two threads at once. Events on a link that is already closed are ignored."""

    def __init__(
        self,
        log: Log,
        random: Random,
        *,
        address: str | None = None,
        seeds: Iterable[str] = (),
        known: Iterable[m.Contact] = (),
        settings: Settings = _DEFAULTS,
    ) -> None:
        """`address` is where this agent listens; `known`, where members listened before."""
        self.state = State(log, random, settings, address)
        self.wake_at = -inf
        self.probes = Probes(self.state)
        self._overlay = Overlay(self.state, seeds, known)
        self._recorder = StatusRecorder(self.state)
        self._unstored: tuple[PeerLink, m.Entries] | None = None

    @property
    def has_page_to_store(self) -> bool:
        """Whether the next step, whatever its event, will be a long one."""
        return self._unstored is not None

    def tick(self, now: float) -> list[Action]:
        """Notice new entries in the log, and do whatever has come due."""
        return self._step(now, lambda: None)

    def call(
        self, address: str, now: float, *, key: bytes = b"", invite: m.Redeem | None = None
    ) -> tuple[PeerLink, list[Action]]:
        """Dial once. If `key` is given, nothing is said to any other."""
        self.state.now = now
        link = self.state.add_link(dialled=address, key=key)
        link.invite = invite
        return link, self._step(now, lambda: self.state.actions.append(Dial(link.number, address)))

    def connected(
        self, link_id: int, key: bytes, now: float, host: str | None = None
    ) -> list[Action]:
        """A `Dial` reached the holder of this key."""
        return self._on_link(link_id, now, lambda found: self._connected(found, key, host))

    def accept(self, key: bytes, now: float, host: str | None = None) -> tuple[int, list[Action]]:
        """The holder of this key has called. Returns the new link's number too."""
        self.state.now = now
        link = self.state.add_link(key=key)
        link.connected, link.host = True, host
        return link.number, self._step(now, lambda: handshake.enforce_link_limits(self.state, link))

    def receive(self, link_id: int, frame: bytes, now: float) -> list[Action]:
        return self.receive_all(link_id, [frame], now)

    def receive_all(self, link_id: int, run: Sequence[bytes], now: float) -> list[Action]:
        """Several frames in one step. Announcements in a row are stored in one transaction."""
        return self._on_link(link_id, now, lambda found: self._receive(found, run))

    def arriving(self, link_id: int, now: float) -> list[Action]:
        """Part of a frame has come. The line is slow, so asking again would only clog it."""

        def wait(found: PeerLink) -> None:
            found.heard = now
            if found.request:
                fetch.await_page(self.state, found, found.request)

        return self._on_link(link_id, now, wait)

    def disconnected(self, link_id: int, now: float, problem: Problem = HUNG_UP) -> list[Action]:
        """A connection broke, or a `Dial` failed."""
        problem = frames.sendable(problem)
        return self._on_link(link_id, now, lambda found: self.state.drop(found, problem))

    def throttled_until(self, link_id: int) -> float:
        """A driver should read nothing from this link till then: its peer has wasted time."""
        found = self.state.links.get(link_id)
        return self.state.throttled_until.get(found.key, -inf) if found else -inf

    def record(self, now: float) -> list[Action]:
        """Bring the log's record of how peers stand up to date, without the usual delay."""
        return self._step(now, self._recorder.make_due)

    def stop(self, now: float) -> list[Action]:
        """Say goodbye on every link, and call nobody again."""
        self._overlay = Overlay(self.state, (), ())

        def leave() -> None:
            for link in list(self.state.links.values()):
                self.state.close(link, "done", "the agent is closing the link")

        return self._step(now, leave)

    # A step

    def _on_link(
        self, link_id: int, now: float, handle: Callable[[PeerLink], None]
    ) -> list[Action]:
        def event() -> None:
            if link := self.state.links.get(link_id):  # Looked up late: a revocation may close it.
                handle(link)

        return self._step(now, event)

    def _step(self, now: float, event: Callable[[], None]) -> list[Action]:
        """If the log raises, nothing is lost: the next step returns this one's actions too."""
        state = self.state
        state.now = now
        self._refresh()
        if self._unstored is not None:
            (link, page), self._unstored = self._unstored, None
            self._store(link, page)
        event()
        self._run_timers()
        self._clean_up_closed()
        if self._overlay.plan_at <= now:
            self._overlay.plan()
            self._clean_up_closed()
        self.probes.advance()
        fetch.plan(state)
        self._recorder.record_if_due()
        self.wake_at = now if self._unstored else self._next_due()
        actions, state.actions = state.actions, []
        return actions

    def _refresh(self) -> None:
        """Catch up with the log. Access is decided first, so that nothing is sent against it."""
        state = self.state
        changes = state.log.poll()
        if changes is None:
            return
        state.forget_gaps()
        afresh: list[PeerLink] = []
        if changes.control is not state.control or changes.complete:
            state.control, state.level = changes.control, changes.level
            self._overlay.replan()
            for link in state.open_links():
                if not state.is_member(link.key):
                    handshake.reject(state, link)
                elif link.outdated and state.level > 1:
                    handshake.reject_outdated(state, link)
                elif changes.complete or link.spaces != state.shared_with(link.key):
                    link.spaces, link.pushes = frozenset({CONTROL}), []
                    afresh.append(link)
        if changes.complete:
            state.heads = Heads()
        announce.on_changes(state, changes)
        for link in afresh:
            self._start_sharing(link)

    def _run_timers(self) -> None:
        state, now = self.state, self.state.now
        for link in list(state.links.values()):
            if now >= self._gives_up_at(link):
                state.close(link, "timeout", "the other agent did not answer in time")
            elif now >= link.hello_at:
                handshake.say_hello(state, link)
            if link.open and not link.closed:
                if now >= announce.due(link):
                    announce.send_announcement(state, link)
                if now >= link.comparison.due:
                    releases.tell(state, link)
                    compare.ask(state, link)
                if now >= link.share_at:
                    self._overlay.share(link)

    def _gives_up_at(self, link: PeerLink) -> float:
        if link.open:
            return link.heard + self.state.settings.silence_seconds
        return link.since + self.state.settings.handshake_seconds

    def _next_due(self) -> float:
        due = min(self._overlay.plan_at, self._recorder.due(), self.probes.due)
        for link in self.state.links.values():
            fetch_at = link.request.deadline if link.request else link.fetch_at
            timers = (link.hello_at, link.comparison.due, link.share_at, fetch_at)
            due = min(due, self._gives_up_at(link), announce.due(link), *timers)
        return due

    def _clean_up_closed(self) -> None:
        ended, self.state.ended = self.state.ended, []
        for link in ended:
            self._overlay.ended(link)
            self._recorder.ended(link)
            if link.request:
                fetch.wake_others(self.state)

    # Events

    def _connected(self, link: PeerLink, key: bytes, host: str | None) -> None:
        if link.key and link.key != key and not handshake.may_have_rotated(self.state, link, key):
            detail = f"the agent at {link.dialled} is not {link.key.hex()[:12]}"
            self.state.drop(link, Problem("wrong-key", detail))
        elif not link.connected:
            link.key, link.host, link.connected = key, host, True
            handshake.say_hello(self.state, link)

    def _receive(self, link: PeerLink, run: Sequence[bytes]) -> None:
        try:
            messages = announce.merged([frames.decode(frame) for frame in run])
        except Refused as refused:
            self.state.close(link, refused.reason.value, refused.detail)
            return
        for message in messages:
            if link.connected and not link.closed:
                self._dispatch(link, message)

    def _dispatch(self, link: PeerLink, message: m.Message) -> None:
        state = self.state
        link.heard = state.now
        if isinstance(message, m.Bye):
            state.drop(link, Problem(*message))
        elif isinstance(message, m.Hello | m.Proof):
            self._on_handshake(link, message)
        else:
            self._open(link)  # A peer that talks like this knows this agent, whatever was lost.
            if link.open and not link.closed:
                self._handle(link, message)

    def _on_handshake(self, link: PeerLink, message: m.Hello | m.Proof) -> None:
        state = self.state
        if isinstance(message, m.Hello):
            if handshake.check_hello(state, link, message):
                self._refresh()
                handshake.on_hello(state, link, message)
        elif handshake.on_proof(state, link, message):
            self._refresh()
            if state.is_member(link.key):
                handshake.answer(state, link)
            else:
                handshake.reject(state, link)
        if link.hello and link.hello.knows_you:
            self._open(link)

    def _open(self, link: PeerLink) -> None:
        state = self.state
        if link.open or link.closed or link.hello is None or not state.is_member(link.key):
            return
        link.open, link.hello_at, link.invite = True, inf, None
        link.proof, link.proof_bytes = {}, 0
        self._overlay.opened(link)
        handshake.close_duplicate(state, link)
        if not link.closed:
            self._start_sharing(link)
            releases.start(state, link)

    def _start_sharing(self, link: PeerLink) -> None:
        announce.reset_link(self.state, link)
        link.unfinished = True
        compare.restart(self.state, link)

    def _handle(self, link: PeerLink, message: m.Message) -> None:
        state = self.state
        match message:
            case m.Have():
                if message.entries:
                    fetch.store(state, link, message.entries)
                    self._refresh()
                if not link.closed:
                    announce.on_heads(state, link, message.heads)
            case m.Entries():
                if fetch.ask_for_more(state, link, message):
                    # The request leaves first, so the peer reads a page while this side verifies.
                    self._unstored = (link, message)
                else:
                    self._store(link, message)
            case m.Compare():
                compare.on_compare(state, link, message)
            case m.Compared():
                compare.on_compared(state, link, message)
            case m.Want():
                fetch.on_want(state, link, message)
            case m.Unmet():
                fetch.on_unmet(state, link, message)
            case m.WantBodies():
                gaps.on_want_bodies(state, link, message)
            case m.Bodies():
                gaps.on_bodies(state, link, message)
            case m.Peers():
                self._overlay.on_peers(link, message)
            case m.Releases():
                releases.on_releases(state, link, message)
            case m.Probe():
                self.probes.on_probe(link, message)
            case m.Echo():
                self.probes.on_echo(link, message)

    def _store(self, link: PeerLink, page: m.Entries) -> None:
        if not link.closed:
            taken = fetch.store(self.state, link, page.entries)
            self._refresh()
            fetch.after_page(self.state, link, page, taken)
