"""Couriers around a stream in memory, with a clock and faults of the test's choosing."""

import os
from random import Random

from crdt_memory._net.log import ReplicaLog
from crdt_memory_integrity.refusal import Refused
from crdt_memory_sync.relay.courier import Courier, Stream
from crdt_memory_sync.relay.driver import LOOK_SECONDS
from crdt_memory_sync.relay.keyring import Keyring


def letters_for(memory, frames):
    """All that the agent's key can open, whatever its replica would make of it."""
    keyring, found = Keyring(memory._replica.key, memory._replica.fleet, os.urandom), []
    for number, frame in enumerate(frames):
        try:
            opened = keyring.open(frame, number)
        except Refused:
            continue
        if opened:
            found.append(opened.letter)
    return found


class Board:
    def __init__(self, seed=0):
        self.random = Random(seed)
        self.now = 1000.0
        self.id, self.first, self.frames = self.random.randbytes(16), 1, []
        self.sent = []  # Every frame that was ever published.
        self.accept = lambda frame: [frame]  # What is stored when a frame is published.
        self.show = lambda memory, frame: frame  # What a reader is given for a stored one.
        self.capacity = None
        self.couriers, self._saved = {}, {}

    def online(self, *memories, joining=None):
        for memory in memories:
            replica = memory._replica
            self.couriers[memory] = Courier(
                *(ReplicaLog(replica), replica.key, self.random.randbytes, replica.world.now),
                saved=self._saved.get(memory),
                joining=joining,
            )

    def offline(self, *memories):
        for memory in memories:
            self._saved[memory] = self.couriers.pop(memory).save()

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
            for memory in self.random.sample(list(self.couriers), len(self.couriers)):
                self._pass(memory, self.couriers[memory])
            wakes = [courier.wake_at - self.now for courier in self.couriers.values()]
            self.now += 0.01 if len(self.sent) > before else max(min([*wakes, LOOK_SECONDS]), 0.01)

    def bytes_sent(self):
        return sum(map(len, self.sent))

    def _pass(self, memory, courier):
        self._catch_up(memory, courier)
        if frames := courier.write(self.now):
            self.sent += frames
            self.frames += [stored for frame in frames for stored in self.accept(frame)]
            if self.capacity:
                self.first = max(self.first, len(self.frames) + 1 - self.capacity)
            self._catch_up(memory, courier)

    def _catch_up(self, memory, courier):
        courier.on_stream(Stream(self.id, self.first, len(self.frames)), self.now)
        for number in range(courier.cursor + 1, len(self.frames) + 1):
            courier.read(number, self.show(memory, self.frames[number - 1]), self.now)
