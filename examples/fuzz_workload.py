"""Fuzz a workload of your own: agents that hand out support tickets.

    python examples/fuzz_workload.py

The first version looks before it writes, which works on one machine and fails under a partition.
The second asks for a quorum, and survives the same schedules.
"""

from random import Random

from crdt_memory import Memory
from crdt_memory.testing import fuzz

TICKETS = ["T-1", "T-2"]


def take_if_free(agent: Memory, random: Random) -> None:
    ticket = random.choice(TICKETS)
    if agent.get(ticket, "owner") is None:
        agent.believe(ticket, "owner", agent.name)


def require_a_majority(founder: Memory) -> None:
    founder.fleet.define("owner", quorum=2)


def vote_once(agent: Memory, random: Random) -> None:
    """Second a proposal if there is one, or else make one."""
    ticket = random.choice(TICKETS)
    belief = agent.get(ticket, "owner")
    if belief is None:
        agent.believe(ticket, "owner", agent.name)
    elif all(claim.author != agent.name for claim in belief.claims):
        agent.believe(ticket, "owner", belief.value)


def no_ticket_has_two_owners(agent: Memory) -> None:
    for belief in agent.beliefs(predicate="owner"):
        owners = {claim.value for claim in belief.claims if claim.status == "live"}
        assert len(owners) <= 1, f"{belief.subject} is owned by {sorted(owners)}."


def main() -> None:
    # An agent restored from a backup can forget its vote and cast another, so disks are spared.
    check = no_ticket_has_two_owners
    try:
        fuzz(take_if_free, seeds=20, check=check, disk_loss=False)
    except AssertionError as failure:
        print(failure)
    fuzz(vote_once, seeds=20, check=check, disk_loss=False, setup=require_a_majority)
    print("\nWith a quorum, the same 20 schedules pass.")


if __name__ == "__main__":
    main()
