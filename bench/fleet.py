"""A large fleet on the simulated network: does it converge, and what does the gossip cost?

    python bench/fleet.py [--agents 500] [--loss 0.1] [--writes 40] [--seed 0]

It counts messages and simulated seconds, so the machine's speed changes no figure. It exits with
1 if the fleet does not converge or a target is missed.
"""

import argparse
import sys
import time
from random import Random

from crdt_memory.testing import Simulation
from crdt_memory.testing._agreement import in_step

COPIES_MAX = 2
IDLE_GROWTH_MAX = 1.1
IDLE_SECONDS = 30  # Each timer of the protocol fires in that time.
GROWTH = 10


def converge(simulation):
    """Simulated seconds until all hold the same entries. Then let the last replies arrive."""
    seconds = 0
    while not in_step(simulation._agents):
        if seconds > 600:
            simulation.assert_converged()
        simulation.advance(0.5)
        seconds += 0.5
    simulation.advance(15)
    return seconds


def idle_bytes(simulation):
    """Sent by each agent in a second, while nobody writes."""
    before = simulation._traffic.bytes
    simulation.advance(IDLE_SECONDS)
    return (simulation._traffic.bytes - before) / len(simulation) / IDLE_SECONDS


def measure(agents, loss, writes, seed):
    """Random agents write four times a second. Then the same agents make the store grow."""
    random = Random(seed)
    with Simulation(agents, seed=seed, loss=loss) as simulation:
        simulation.advance(10)  # They find their peers.
        authors = random.choices(list(simulation), k=writes)
        for number, author in enumerate(authors):
            author.believe(f"customer {number % 7}", "plan", random.choice(["free", "pro"]))
            simulation.advance(0.25)
        seconds = converge(simulation)
        copies = simulation._traffic.entries / writes / (agents - 1)
        small = idle_bytes(simulation)
        for number in range(writes * (GROWTH - 1)):
            authors[number % 4].mark_open(f"order {number}", "status")
        converge(simulation)
        large = idle_bytes(simulation)
        simulation.assert_converged()
    return {"seconds": seconds, "copies": copies, "small": small, "large": large}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--agents", type=int, default=500)
    parser.add_argument("--loss", type=float, default=0.1)
    parser.add_argument("--writes", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    found = measure(options.agents, options.loss, options.writes, options.seed)
    growth = found["large"] / found["small"]
    print(f"{options.agents} agents, {options.loss:.0%} of messages lost: all converge")
    print(f"last write to last agent   {found['seconds']:.1f} simulated s")
    print(
        f"copies sent of each entry  {found['copies']:.2f} an agent (target: {COPIES_MAX} at most)"
    )
    print(f"idle, {options.writes:5} entries        {found['small']:.0f} bytes/s an agent")
    print(f"idle, {options.writes * GROWTH:5} entries        {found['large']:.0f} bytes/s an agent")
    print(f"took {time.process_time():.0f} CPU s")
    return found["copies"] > COPIES_MAX or growth > IDLE_GROWTH_MAX


if __name__ == "__main__":
    sys.exit(main())
