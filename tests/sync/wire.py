"""Replicas in memory, joined by a network whose every frame a test can see, drop or change."""

import heapq
import itertools
from functools import lru_cache
from random import Random
from typing import NamedTuple

from crdt_memory import Memory
from crdt_memory._net.log import ReplicaLog
from crdt_memory._store.database import Database
from crdt_memory._store.replica import Replica, World
from crdt_memory_integrity.entry import decode_entry
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_sync import frames
from crdt_memory_sync.gossip import Gossip
from crdt_memory_sync.state import Close, Dial, Send, Settings


class Sent(NamedTuple):
    time: float
    sender: str
    receiver: str
    message: tuple
    frame: bytes


class Wire:
    """Agents are known by name, and listen at `name:1`."""

    def __init__(self, seed=0, *, loss=0.0, duplicate=0.0, jitter=0.0, **settings):
        self.random = Random(seed)
        self.loss, self.duplicate, self.jitter = loss, duplicate, jitter
        self.settings = Settings(**settings)
        self.now, self.delay = 0.0, 0.01
        self.memories, self.nodes, self.sent = {}, {}, []
        self.meddle = lambda sender, receiver, message: message  # None drops it.
        self.reachable = lambda sender, receiver: True
        self.routes = {}  # Names that lead to some agent, as a load balancer's does.
        self._world = World(
            now=lambda: int(self.now * 1e6),
            random=self.random.randbytes,
            decode_entry=lru_cache(4096)(decode_entry),
        )
        self._events, self._order = [], itertools.count()
        self._ends, self._timers = {}, {}
        self.founder = self.agent("founder", fleet=None)

    def agent(self, name, *, fleet, key=None):
        key = key or SigningKey(self.random.randbytes(32))
        replica = Replica(Database(":memory:"), key, fleet=fleet, name=name, world=self._world)
        self.memories[name] = Memory(replica)
        return self.memories[name]

    def spawn(self, name, by=None, **grant):
        """A member that holds the grants made so far, and nothing else."""
        by = by or self.founder
        memory = self.agent(name, fleet=by._replica.fleet)
        by.fleet.admit(memory.key, name=name, **grant)
        memory.apply(by.delta(spaces=()))
        return memory

    def clone(self, name, of):
        memory = self.agent(name, fleet=of._replica.fleet, key=of._replica.key)
        memory.apply(of.delta())
        return memory

    def start(self, name, *seeds):
        """Start the agent's node. An earlier one vanishes without a word, as in a crash."""
        self.nodes[name] = Gossip(
            ReplicaLog(self.memories[name]._replica),
            Random(self.random.random()),
            address=f"{name}:1",
            seeds=[f"{seed}:1" for seed in seeds],
            settings=self.settings,
        )

    def run(self, seconds):
        until = self.now + seconds
        for name, node in self.nodes.items():
            self._perform(name, node, node.tick(self.now))
        while self._events and self._events[0][0] <= until:
            self.now, _, name, node, event = heapq.heappop(self._events)
            if self.nodes.get(name) is node:
                self._perform(name, node, event())
        self.now = until

    def agree(self, *names, space="shared"):
        return len({self.memories[name].digest(space) for name in names or self.nodes}) == 1

    def entries_sent(self, since=0):
        return sum(len(getattr(one.message, "entries", ())) for one in self.sent[since:])

    def kinds_sent(self, since=0):
        return {type(one.message).__name__ for one in self.sent[since:]}

    def _at(self, time, name, node, event):
        heapq.heappush(self._events, (time, next(self._order), name, node, event))

    def _soon(self, name, node, event):
        self._at(self.now + self.delay + self.random.random() * self.jitter, name, node, event)

    def _perform(self, name, node, actions):
        for action in actions:
            match action:
                case Dial(link, address):
                    self._dial(name, node, link, address.removesuffix(":1"))
                case Send(link, message) if (node, link) in self._ends:
                    self._send(name, message, *self._ends[node, link])
                case Close(link) if (node, link) in self._ends:
                    self._close(name, *self._ends.pop((node, link)))
        wake_at = max(node.wake_at, self.now)
        if wake_at < self._timers.get(node, float("inf")):
            self._timers[node] = wake_at
            self._at(wake_at, name, node, lambda: self._on_timer(node, wake_at))

    def _on_timer(self, node, due):
        if self._timers.get(node) != due:
            return []
        del self._timers[node]
        return node.tick(self.now)

    def _dial(self, name, node, link, target):
        target = self.routes.get(target, target)
        server = self.nodes.get(target)
        if server is None or not self.reachable(name, target):
            self._soon(name, node, lambda: node.disconnected(link, self.now))
            return
        theirs, actions = server.accept(node.state.key, self.now)
        self._ends[node, link] = (target, server, theirs)
        self._ends[server, theirs] = (name, node, link)
        self._perform(target, server, actions)
        self._soon(name, node, lambda: node.connected(link, server.state.key, self.now))

    def _send(self, sender, message, name, node, link):
        if (message := self.meddle(sender, name, message)) is None:
            return
        frame = frames.encode(message)
        self.sent.append(Sent(self.now, sender, name, message, frame))
        if self.reachable(sender, name) and self.random.random() >= self.loss:
            for _ in range(1 + (self.random.random() < self.duplicate)):
                self._soon(name, node, lambda: node.receive(link, frame, self.now))

    def _close(self, sender, name, node, link):
        if self.reachable(sender, name):
            late = self.now + 2 * self.delay + self.jitter
            self._at(late, name, node, lambda: node.disconnected(link, self.now))


def write(memory, count, tag="s"):
    for number in range(count):
        memory.believe(f"{tag}{number}", "p", number)
