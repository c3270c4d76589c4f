import time
from dataclasses import replace

import pytest


class Clock:
    """One clock for the agents that it is given, which a test can move on."""

    def __init__(self):
        self.ahead = 0

    def drive(self, memory):
        replica = memory._replica
        replica.world = replace(replica.world, now=lambda: time.time_ns() // 1000 + self.ahead)
        return memory

    def pass_days(self, days):
        self.ahead += days * 86_400 * 10**6


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def admin(founder, clock):
    """The founder, which keeps 30 days."""
    clock.drive(founder).fleet.retain(history="30d")
    return founder


@pytest.fixture
def agent(admin, spawn, clock):
    return lambda name, **grant: clock.drive(spawn(name, **grant))
