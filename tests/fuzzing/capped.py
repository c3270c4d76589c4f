"""An agent in a process with little memory and CPU time: `python -m tests.fuzzing.capped DIR`.

It serves, tries each write in `OVER`, and prints one line of JSON. It ends when its input does.
"""

import json
import resource
import sys

from crdt_memory import LimitExceeded, Memory

MEMORY_BYTES_MAX = 256 * 1024 * 1024
CPU_SECONDS_MAX = 10
LONG = "x" * 1025


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def doubled(depth):
    """A few hundred bytes of Python, and more than any machine holds once it is written out."""
    value = ["x"]
    for _ in range(depth):
        value = [value, value]
    return value


# What each refusal must mention, and the write that earns it.
OVER = {
    "op": ("256 KiB", lambda m: m.believe("a", "b", "x" * 256 * 1024)),
    "huge note": ("256 KiB", lambda m: m.remember("x" * 30_000_000)),
    "shared parts": ("256 KiB", lambda m: m.believe("a", "b", doubled(30))),
    "depth": ("32", lambda m: m.believe("a", "b", nested(33))),
    "great depth": ("32", lambda m: m.believe("a", "b", nested(5000))),
    "premises": ("64", lambda m: m.believe("a", "b", 1, because=[f"{n:064x}" for n in range(65)])),
    "subject": ("1 KiB", lambda m: m.believe(LONG, "b", 1)),
    "predicate": ("1 KiB", lambda m: m.believe("a", LONG, 1)),
    "origin": ("1 KiB", lambda m: m.believe("a", "b", 1, origin="tool:" + LONG)),
    "user": ("1 KiB", lambda m: m.view(user=LONG).believe("a", "b", 1)),
}


def main(path):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES_MAX, MEMORY_BYTES_MAX))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_MAX, CPU_SECONDS_MAX))
    with Memory.open(path) as memory, memory.serve() as server:
        refusals = {}
        for name, (_, write) in OVER.items():
            try:
                write(memory)
            except (LimitExceeded, MemoryError) as error:
                refusals[name] = repr(error)
        print(json.dumps({"address": server.address, "refusals": refusals}), flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(sys.argv[1])
