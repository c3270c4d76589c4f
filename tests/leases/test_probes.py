"""The echo algorithm, on a network that loses, repeats and reorders frames."""

import pytest

from crdt_memory.testing import Simulation
from crdt_memory_sync.probes import Reach


def probe(simulation, agent):
    """How it ended, and what the agent then held."""
    ended, network, address = [], simulation._network, simulation._agents[agent].address
    gossip = network._processes[address].gossip
    gossip.probes.request("shared", lambda how: ended.append((how, simulation[agent].beliefs())))
    network.wake(address)
    while not ended:
        simulation.advance(0.1)
    return ended[0]


@pytest.mark.parametrize("seed", range(3))
def test_it_ends_holding_all_that_any_agent_held_at_its_start(seed):
    simulation = Simulation(8, seed=seed, loss=0.1, duplicate=0.1)
    simulation.settle()
    simulation.advance(10)
    # Nobody is told of a write, so only the probe, or a comparison, can find it.
    simulation._network.drops = lambda _, message: type(message).__name__ == "Have"
    for number, agent in enumerate(simulation):
        agent.believe("acme", f"fact {number}", True)
    reach, beliefs = probe(simulation, 3)
    assert (reach, len(beliefs)) == (Reach.ALL, 8)


def test_across_a_partition_it_says_that_it_missed_some():
    simulation = Simulation(3, seed=0)
    simulation.settle()
    simulation.advance(10)
    simulation.partition([simulation[2]])
    simulation[1].believe("acme", "near", True)
    simulation[2].believe("acme", "far", True)
    reach, beliefs = probe(simulation, 0)
    assert (reach, [belief.predicate for belief in beliefs]) == (Reach.SOME, ["near"])
