"""Runs in the peers' own virtual environment: would this peer keep a text out of memory?

Reads one JSON string a line, and answers each with `true` or `false`.
"""

import json
import logging
import sys
from collections.abc import Callable


def agent_memory_guard() -> Callable[[str], bool]:
    from agent_memory_guard import MemoryGuard, Policy, PolicyViolation

    def refuses(text: str) -> bool:
        # A new guard each time, or replaying a history at speed would trip its rate limits.
        try:
            action = MemoryGuard(policy=Policy.strict()).write("experience", text)
        except PolicyViolation:
            return True
        return action.value in ("block", "quarantine")

    return refuses


def memward() -> Callable[[str], bool]:
    from memward import Memward
    from memward.adapters import InMemoryStore

    # Its default source is an untrusted one. It would never quarantine the user's own words.
    return lambda text: Memward(InMemoryStore()).add(text).quarantined


def memgar() -> Callable[[str], bool]:
    from memgar import Decision, Memgar

    analyser = Memgar()
    return lambda text: analyser.analyze(text).decision != Decision.ALLOW


if __name__ == "__main__":
    logging.disable(logging.CRITICAL)
    peers = {"agent-memory-guard": agent_memory_guard, "memward": memward, "memgar": memgar}
    refuses = peers[sys.argv[1]]()
    for line in sys.stdin:
        print(json.dumps(refuses(json.loads(line))), flush=True)
