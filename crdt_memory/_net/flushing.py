"""Waiting until other agents hold what this one wrote."""

import time

from crdt_memory._errors import Timeout
from crdt_memory._store.replica import Replica
from crdt_memory_sync.backoff import next_wait

from . import peers
from .nodes import Nodes

_FIRST_WAIT_SECONDS = 0.002
_LONGEST_WAIT_SECONDS = 0.05


def flush(replica: Replica, wanted: int, timeout: float) -> list[str]:
    """It reads the stored confirmations, so it works whichever process is serving."""
    latest, nodes = peers.latest(replica), replica.service(Nodes)
    deadline, wait = time.monotonic() + timeout, _FIRST_WAIT_SECONDS
    while True:
        with replica.db.read():
            held = {space: peers.holders(replica, space, one) for space, one in latest.items()}
            needed = {space: min(wanted, len(peers.readers(replica, space))) for space in latest}
            control = replica.control()
        # More members may be learnt of at any moment, so too small a fleet is waited out too.
        others = len(control.members.keys() - {replica.key.public})
        short = [space for space in latest if len(held[space]) < needed[space]]
        if not short and others >= wanted:
            return sorted(control.names[key] for key in set().union(*held.values()))
        if time.monotonic() >= deadline:
            if others < wanted:
                raise Timeout(
                    f"{wanted} peer(s) cannot confirm: the fleet has {others} other agent(s).\n"
                    "hint: invite more agents, or ask for fewer peers."
                )
            space = short[-1]
            raise Timeout(
                f"After {timeout:g} s, {len(held[space])} of {needed[space]} peer(s) hold this "
                f"agent's latest write in {space!r}. It is safe here, and will be sent later.\n"
                "hint: check that this replica is being served; `drift` shows each peer's state."
            )
        for running in tuple(nodes.running):
            running.record_now()
        time.sleep(wait)
        wait = next_wait(wait, _FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS, factor=1.5)
