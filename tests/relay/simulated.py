"""Relay protocols around a stream in memory, with a clock and faults of the test's choosing."""

import os
from random import Random

from crdt_memory._net.log import ReplicaLog
from crdt_memory_integrity.refusal import Refused
from crdt_memory_sync.relay.driver import POLL_SECONDS
from crdt_memory_sync.relay.keyring import Keyring
from crdt_memory_sync.relay.protocol import RelayProtocol, StreamInfo


def messages_for(memory, frames):
    """All that the agent's key can open, whatever its replica would make of it."""
    keyring, found = Keyring(memory._replica.key, memory._replica.fleet, os.urandom), []
    for number, frame in enumerate(frames):
        try:
            opened = keyring.open(frame, number)
        except Refused:
            continue
        if opened:
            found.append(opened.message)
    return found


class SimulatedRelay:
    def __init__(self, seed=0):
        self.random = Random(seed)
        self.now = 1000.0
        self.id, self.first, self.frames = self.random.randbytes(16), 1, []
        self.sent = []  # Every frame that was ever published.
        self.accept = lambda frame: [frame]  # What is stored when a frame is published.
        self.show = lambda memory, frame: frame  # What a reader is given for a stored one.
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

    def bytes_sent(self):
        return sum(map(len, self.sent))

    def _pass(self, memory, protocol):
        self._catch_up(memory, protocol)
        if frames := protocol.write(self.now):
            self.sent += frames
            self.frames += [stored for frame in frames for stored in self.accept(frame)]
            if self.capacity:
                self.first = max(self.first, len(self.frames) + 1 - self.capacity)
            self._catch_up(memory, protocol)

    def _catch_up(self, memory, protocol):
        protocol.on_stream(StreamInfo(self.id, self.first, len(self.frames)), self.now)
        for number in range(protocol.cursor + 1, len(self.frames) + 1):
            protocol.read(number, self.show(memory, self.frames[number - 1]), self.now)
