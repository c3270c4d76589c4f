"""Relay protocols around a stream in memory, with a clock and faults of the test's choosing."""

import os
from collections import Counter
from random import Random

from crdt_memory import Memory
from crdt_memory._net.log import ReplicaLog
from crdt_memory._store import directory
from crdt_memory._store.database import Database
from crdt_memory._store.replica import Replica, World
from crdt_memory_integrity.refusal import Refused
from crdt_memory_sync.relay.driver import POLL_SECONDS
from crdt_memory_sync.relay.keyring import Keyring
from crdt_memory_sync.relay.messages import Entries
from crdt_memory_sync.relay.protocol import RelayProtocol
from crdt_memory_sync.relay.state import StreamInfo
from crdt_memory_sync.relay.topics import is_among


def found(path, level):
    key, db = directory.ensure_key(path), Database(directory.database_path(path))
    return Memory(Replica(db, key, name="founder", path=path, world=World(level=level)))


def agree(agents, space="shared"):
    return len({agent.digest(space) for agent in agents}) == 1


def copies(memory, frames, word):
    """How often the word is in the entries that the agent's key can open."""
    sent = [one.content for one in messages_for(memory, frames)]
    return sum(raw.count(word) for one in sent if isinstance(one, Entries) for raw in one.entries)


def messages_for(memory, frames):
    """All that the agent's key can open, whatever its replica would make of it."""
    keyring, messages = Keyring(memory._replica.key, memory._replica.fleet, os.urandom), []
    for number, frame in enumerate(frames):
        try:
            opened = keyring.open(getattr(frame, "data", frame), number)
        except Refused:
            continue
        if opened:
            messages.append(opened.message)
    return messages


class SimulatedRelay:
    def __init__(self, seed=0):
        self.random = Random(seed)
        self.now = 1000.0
        self.id, self.first, self.frames = self.random.randbytes(16), 1, []
        self.sent = []  # Every frame that was ever published.
        self.accept = lambda frame: [frame]  # What is stored when a frame is published.
        self.show = lambda memory, frame: frame  # What a reader is given for a stored one, or None.
        self.received = Counter()  # Bytes, by agent.
        self.uploaded = Counter()
        self.capacity = None
        self.protocols, self._saved = {}, {}

    def online(self, *memories, joining=None):
        for memory in memories:
            replica = memory._replica
            self.protocols[memory] = RelayProtocol(
                *(ReplicaLog(replica), replica.key, self.random.randbytes, replica.world.now),
                saved=self._saved.get(memory),
                joining=joining,
            )

    def offline(self, *memories):
        for memory in memories:
            self._saved[memory] = self.protocols.pop(memory).save()

    def visit(self, memory, seconds=30):
        self.online(memory)
        self.run(seconds)
        self.offline(memory)

    def wipe(self):
        self.id, self.first, self.frames = self.random.randbytes(16), 1, []

    def purge(self):
        self.first = len(self.frames) + 1

    def run(self, seconds):
        end = self.now + seconds
        while self.now < end:
            before = len(self.sent)
            for memory in self.random.sample(list(self.protocols), len(self.protocols)):
                self._pass(memory, self.protocols[memory])
            wakes = [protocol.wake_at - self.now for protocol in self.protocols.values()]
            self.now += 0.01 if len(self.sent) > before else max(min([*wakes, POLL_SECONDS]), 0.01)

    def _pass(self, memory, protocol):
        self._catch_up(memory, protocol)
        if frames := protocol.write(self.now):
            self.sent += frames
            self.uploaded[memory] += sum(len(frame.data) for frame in frames)
            self.frames += [stored for frame in frames for stored in self.accept(frame)]
            protocol.published(frames)
            if self.capacity:
                self.first = max(self.first, len(self.frames) + 1 - self.capacity)
            self._catch_up(memory, protocol)

    def _catch_up(self, memory, protocol):
        protocol.on_stream(StreamInfo(self.id, self.first, len(self.frames)), self.now)
        for number, data in self._shown(memory, protocol.cursor, None, lambda: protocol.wanted):
            if fetch := protocol.read(number, data, self.now):
                for page in self._shown(memory, *fetch[1:], lambda: fetch[:1]):
                    protocol.read_backfill(fetch, *page, self.now)
                protocol.read(number, data, self.now, fetched=True)
        protocol.reached_end()

    def _shown(self, memory, after, before, topics):
        for number in range(max(after + 1, self.first), before or len(self.frames) + 1):
            topic, data, _ = self.frames[number - 1]
            wanted = topics() is None or is_among(topic, topics())
            if wanted and (data := self.show(memory, data)) is not None:
                self.received[memory] += len(data)
                yield number, data
