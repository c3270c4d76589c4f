"""Fetching all that the reachable agents hold of a space right now, by Chang's echo algorithm.

Gossip gets entries everywhere, but never says when. A probe does. It spreads over every link that
shares the space, and an agent's *parent* is the peer from which it came first. Each agent:

    1. fetches the heads that came with the probe, so that it can pass them on;
    2. probes its other links and, if it has a relay, makes a full pass over that;
    3. fetches the heads that each echo names;
    4. echoes to its parent, naming the heads that the parent may lack.

Any other probe with the same id is echoed at once, with nothing: that agent's entries travel
through its parent. So when the initiator is done, it holds whatever any agent that it can reach,
through however many others, held when the probe began.

A probe is repeated until its echo is final, and each repeat is answered. A link that stays silent
is therefore dead, not merely waiting for others, and is given up.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from math import inf

from . import announce
from .link import PeerLink
from .log import Head
from .lru import Lru
from .messages import FINGERPRINT_BYTES, HEADS_MAX, Echo, Probe
from .state import State

PROBE_SECONDS_MAX = 10

_SILENCE_SECONDS = 5
_REPEAT_SECONDS = (
    2  # Any sooner, and a machine that is short of CPU does little but answer repeats.
)
_LOOK_SECONDS = 0.25
_RELAY_POLL_SECONDS = 0.01
_RUNNING_MAX = 256
_FINISHED_MAX = 1024


class Reach(IntEnum):
    """How a probe ended. The highest of its branches stands for the whole."""

    ALL = 0
    SOME = 1  # An agent or a relay did not answer.
    INTERRUPTED = 2  # A link closed under it. Another probe may find another way.


RelayPass = Callable[[], Reach | None]
"""Says how a pass over the relay ended, or None while it runs."""


@dataclass(slots=True)
class _Branch:
    since: float
    ask_at: float = -inf
    heads: tuple[Head, ...] | None = None  # Those that the peer named, once it has.
    done: bool = False


@dataclass(slots=True)
class _Running:
    space: str
    since: float
    parent: PeerLink | None = None
    report: Callable[[Reach], object] | None = None  # The initiator's.
    branches: dict[PeerLink, _Branch] = field(default_factory=dict)
    relay: RelayPass | None = None
    spreading: bool = False
    ready: bool = False
    reach: Reach = Reach.ALL


class Probes:
    def __init__(self, state: State) -> None:
        self.start_relay_pass: Callable[[], RelayPass] | None = None
        self.due = inf
        self._state = state
        self._requests: deque[tuple[str, Callable[[Reach], object]]] = deque()
        self._running: dict[bytes, _Running] = {}
        # With the parent's number.
        self._finished: Lru[bytes, tuple[int | None, Reach]] = Lru(_FINISHED_MAX)
        self._started = inf

    def request(self, space: str, report: Callable[[Reach], object]) -> None:
        """From any thread. The next step starts a probe, and a later one calls `report`."""
        self._requests.append((space, report))

    def on_probe(self, link: PeerLink, probe: Probe) -> None:
        state, running = self._state, self._running.get(probe.id)
        if not link.shares(probe.space):
            state.send(link, Echo(probe.id, Reach.ALL, ()))
        elif running:
            state.send(link, Echo(probe.id, None if running.parent is link else Reach.ALL, ()))
        elif probe.id in self._finished:
            parent, reach = self._finished[probe.id]
            if parent == link.number:
                self._echo(link, probe.id, probe.space, reach)
            else:
                state.send(link, Echo(probe.id, Reach.ALL, ()))
        elif len(self._running) >= _RUNNING_MAX:
            self._echo(link, probe.id, probe.space, Reach.SOME)
        else:
            running = self._running[probe.id] = _Running(probe.space, state.now, link)
            running.branches[link] = _Branch(state.now, heads=probe.heads)
            announce.on_heads(state, link, probe.heads)

    def on_echo(self, link: PeerLink, echo: Echo) -> None:
        running = self._running.get(echo.id)
        branch = running.branches.get(link) if running else None
        if running and branch and branch.heads is None and echo.reach is not None:
            branch.heads, running.reach = echo.heads, max(running.reach, Reach(echo.reach))
            announce.on_heads(self._state, link, echo.heads)

    def advance(self) -> None:
        """Call it in every step, after the log was polled and any calls were made."""
        state, self.due = self._state, inf
        self._started = min(self._started, state.now)
        while self._requests:
            space, report = self._requests.popleft()
            probe_id = state.random.randbytes(FINGERPRINT_BYTES)
            self._running[probe_id] = _Running(space, state.now, report=report)
        for probe_id, running in list(self._running.items()):
            if running.ready:
                self._finish(probe_id, running)
                continue
            running.ready = self._spread(probe_id, running)
            if not running.ready and state.now >= running.since + PROBE_SECONDS_MAX:
                running.ready, running.reach = True, max(running.reach, Reach.SOME)
            if running.ready and not self.start_relay_pass:
                self._finish(probe_id, running)
                continue
            # With a relay, the echo waits for the next step, whose poll has seen what that brought.
            wait = 0 if running.ready else _RELAY_POLL_SECONDS if running.relay else _LOOK_SECONDS
            self.due = min(self.due, state.now + wait)

    def _spread(self, probe_id: bytes, running: _Running) -> bool:
        """True once nothing is left to wait for."""
        if not running.spreading:
            if not self._follow_branches(probe_id, running):
                return False
            running.relay = self.start_relay_pass() if self.start_relay_pass else None
            running.spreading = True
        for link in self._state.open_links():
            if link.shares(running.space) and not link.outdated and link not in running.branches:
                running.branches[link] = _Branch(self._state.now)
        if running.relay and (reach := running.relay()) is not None:
            running.relay, running.reach = None, max(running.reach, reach)
        done = self._follow_branches(probe_id, running)
        return done and not running.relay and not any(map(self._opens, self._state.links.values()))

    def _follow_branches(self, probe_id: bytes, running: _Running) -> bool:
        state = self._state
        for link, branch in running.branches.items():
            if branch.done:
                continue
            if (reach := self._outcome(link, branch)) is not None:
                branch.done, running.reach = True, max(running.reach, reach)
            elif branch.heads is None and state.now >= branch.ask_at:
                branch.ask_at = state.now + _REPEAT_SECONDS
                if len(heads := _unconfirmed(link, running.space)) <= HEADS_MAX:
                    state.send(link, Probe(probe_id, running.space, heads))
        return all(branch.done for branch in running.branches.values())

    def _outcome(self, link: PeerLink, branch: _Branch) -> Reach | None:
        state = self._state
        if branch.heads is not None:
            unsure = [head for head in branch.heads if head not in state.heads]
            passed = [head.hash for head in unsure if head.position < state.heads.top(head.chain)]
            held = state.log.held(passed) if passed else set()
            branch.heads = tuple(head for head in unsure if head.hash not in held)
            if not branch.heads:
                return Reach.ALL
            offers = [link.offers.get(head.chain, {}).get(head.hash) for head in branch.heads]
            if all(offer and offer.problem for offer in offers):
                return Reach.SOME
        if link.closed:
            return Reach.INTERRUPTED
        return Reach.SOME if state.now >= max(branch.since, link.heard) + _SILENCE_SECONDS else None

    def _opens(self, link: PeerLink) -> bool:
        """Whether a link is worth waiting for. After the first calls, most that hang are dead."""
        state = self._state
        if link.open or not (link.dialled or state.is_member(link.key)):
            return False
        return state.now < (link.since if link.connected else self._started) + _SILENCE_SECONDS

    def _finish(self, probe_id: bytes, running: _Running) -> None:
        del self._running[probe_id]
        parent = running.parent
        self._finished.put(probe_id, (parent.number if parent else None, running.reach))
        if parent:
            self._echo(parent, probe_id, running.space, running.reach)
        elif running.report:
            running.report(running.reach)

    def _echo(self, link: PeerLink, probe_id: bytes, space: str, reach: Reach) -> None:
        """Too many heads for one message are left to the link's comparison, and a later repeat."""
        heads = _unconfirmed(link, space)
        fits = len(heads) <= HEADS_MAX
        self._state.send(link, Echo(probe_id, reach, heads) if fits else Echo(probe_id, None, ()))


def _unconfirmed(link: PeerLink, space: str) -> tuple[Head, ...]:
    return tuple(head for head in link.lacks if head.space == space and link.shares(space))
