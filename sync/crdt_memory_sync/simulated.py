"""A network in one thread, which drives the real protocol from a seed.

It is harsher than TCP: frames on one connection are lost, repeated and overtaken, and nobody is
told when a peer crashes or a route is cut.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from heapq import heappop, heappush
from math import inf
from random import Random

from . import frames
from .gossip import Gossip
from .log import Problem
from .messages import Message
from .state import Action, Dial, Send

_DELAY_SECONDS = 0.005, 0.05
_LATE_SECONDS = 3
_EVENTS_AT_ONCE_MAX = 100_000
_REFUSED = Problem("unreachable", "nothing listens there")


@dataclass(slots=True, eq=False)
class _Process:
    """One run of an agent. Its connections die with it."""

    address: str
    gossip: Gossip
    ends: dict[int, "_End"] = field(default_factory=dict)
    tick_at: float = inf
    alive: bool = True


@dataclass(slots=True, eq=False)
class _End:
    process: _Process
    link_id: int
    other: "_End | None" = None

    @property
    def open(self) -> bool:
        return self.process.alive and self.link_id in self.process.ends


Tap = Callable[[str, bytes, Message, int], None]
"""Sees each message as it is sent: from where, to which key, and the size of its frame."""


class Network:
    """Time passes only in `run`. `cuts` holds the (from, to) routes that carry nothing."""

    def __init__(self, random: Random, *, loss: float, duplicate: float, tap: Tap) -> None:
        self.now = 0.0
        self.cuts: set[tuple[str, str]] = set()
        self.drops: Callable[[str, Message], bool] = lambda sender, message: False
        self.trace = sha256()  # Of every frame that arrived, with its time and place.
        self._random = random
        self._loss = loss
        self._duplicate = duplicate
        self._tap = tap
        self._processes: dict[str, _Process] = {}
        self._stepping: _Process | None = None
        self._queue: list[tuple[float, int, Callable[[], object]]] = []
        self._serial = 0

    def start(self, address: str, gossip: Gossip, *, after: float = 0) -> None:
        """Kill whatever runs at the address, and run this there."""
        self.stop(address)
        process = self._processes[address] = _Process(address, gossip, alive=False)

        def begin() -> None:
            process.alive = self._processes.get(address) is process
            self.wake(address)

        self.after(after, begin)

    def stop(self, address: str) -> None:
        if process := self._processes.pop(address, None):
            process.alive = False

    def wake(self, address: str) -> None:
        """Its log has new entries."""
        process = self._processes.get(address)
        if process and process.alive and process is not self._stepping:
            self._tick_by(process, self.now)

    def after(self, seconds: float, event: Callable[[], object]) -> None:
        self._at(self.now + seconds, event)

    def run(self, seconds: float) -> None:
        end, at_once = self.now + seconds, 0
        while self._queue and self._queue[0][0] <= end:
            time, _, event = heappop(self._queue)
            at_once = at_once + 1 if time == self.now else 0
            if at_once > _EVENTS_AT_ONCE_MAX:
                raise AssertionError("An agent keeps asking to be woken at the same moment.")
            self.now = time
            event()
        self.now = end

    def _at(self, time: float, event: Callable[[], object]) -> None:
        self._serial += 1
        heappush(self._queue, (time, self._serial, event))

    def _tick_by(self, process: _Process, time: float) -> None:
        if time < process.tick_at:
            process.tick_at = time
            self._at(time, partial(self._tick, process))

    def _tick(self, process: _Process) -> None:
        if process.alive and process.tick_at <= self.now:
            process.tick_at = inf
            self._step(process, process.gossip.tick)

    def _step(self, process: _Process, event: Callable[[float], list[Action]]) -> None:
        self._stepping = process
        actions = event(self.now)
        self._stepping = None
        for action in actions:
            if isinstance(action, Dial):
                end = process.ends[action.link_id] = _End(process, action.link_id)
                self._cross(process.address, action.address, partial(self._on_dial, end, action))
            elif isinstance(action, Send):
                self._send(process.ends[action.link_id], action.message)
            else:
                self._hang_up(process.ends.pop(action.link_id), after=_DELAY_SECONDS[1])
        self._tick_by(process, max(process.gossip.wake_at, self.now))

    def _cross(self, source: str, target: str, event: Callable[[], None], after: float = 0) -> None:
        if (source, target) not in self.cuts:
            self.after(after + self._random.uniform(*_DELAY_SECONDS), event)

    def _on_dial(self, caller: _End, dial: Dial) -> None:
        home, server = caller.process, self._processes.get(dial.address)
        if (dial.address, home.address) in self.cuts or not caller.open:
            return  # A handshake needs both directions.
        if server is None or not server.alive:
            self._step(home, partial(home.gossip.disconnected, caller.link_id, problem=_REFUSED))
            return

        def accept(now: float) -> list[Action]:
            link_id, actions = server.gossip.accept(home.gossip.state.key, now)
            caller.other = server.ends[link_id] = _End(server, link_id, caller)
            return actions

        self._step(server, accept)
        self._step(home, partial(home.gossip.connected, caller.link_id, server.gossip.state.key))

    def _send(self, end: _End, message: Message) -> None:
        assert end.other is not None, "the protocol sent on a link that is not connected"
        source, target = end.process.address, end.other.process.address
        frame, random = frames.encode(message), self._random.random
        self._tap(source, end.other.process.gossip.state.key, message, len(frame))
        if random() < self._loss or self.drops(source, message):
            return
        arrive = partial(self._arrive, end.other, frame)
        self._cross(source, target, arrive)
        if random() < self._duplicate:
            self._cross(source, target, arrive, after=random() * _LATE_SECONDS)

    def _arrive(self, end: _End, frame: bytes) -> None:
        if end.open:
            self.trace.update(f"{self.now!r} {end.process.address}".encode() + frame)
            self._step(end.process, partial(end.process.gossip.receive, end.link_id, frame))
        else:
            self._hang_up(end)

    def _hang_up(self, end: _End, after: float = 0) -> None:
        """Tell the other end, unless the news is lost and leaves it half open."""
        other = end.other
        if other is None or self._random.random() < self._loss:
            return

        def notice() -> None:
            if other.open:
                self._step(other.process, partial(other.process.gossip.disconnected, other.link_id))

        self._cross(end.process.address, other.process.address, notice, after)
