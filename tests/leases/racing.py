"""Agents on real sockets, racing for one lease."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from crdt_memory_sync.gossip import Gossip
from crdt_memory_sync.state import Settings


def call_only_seeds(monkeypatch):
    """So that a test decides who is linked to whom."""
    gossip = partial(Gossip, settings=Settings(dials=0))
    monkeypatch.setattr("crdt_memory._net.serving.Gossip", gossip)


def serve_in_a_line(agents):
    peers = []
    for agent in agents:
        peers = [agent.serve(peers=peers).address]


def assert_one_wins_each_race(agents, rounds):
    barrier = threading.Barrier(len(agents))

    def contend(agent):
        barrier.wait()
        return agent.lease("task", ttl=600)

    with ThreadPoolExecutor(len(agents)) as pool:
        for _ in range(rounds):
            leases = list(pool.map(contend, agents))
            [winner] = [one.name for one, lease in zip(agents, leases, strict=True) if lease.held]
            assert {lease.holder for lease in leases} == {winner}
            for lease in leases:
                lease.release()
