"""A serving replica in a process of its own, which prints its CPU time for each line it reads."""

import subprocess
import sys
from contextlib import contextmanager
from time import process_time


@contextmanager
def serving(path, peers=()):
    """Gives the node's address, and a function that reads its CPU seconds."""
    command = [sys.executable, "-P", "-m", "bench.speed.node", path, *peers]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as node:

        def cpu_seconds():
            print(file=node.stdin, flush=True)
            return float(node.stdout.readline())

        yield node.stdout.readline().strip(), cpu_seconds


if __name__ == "__main__":
    from crdt_memory import Memory

    path, *peers = sys.argv[1:]
    with Memory.open(path) as memory, memory.serve("127.0.0.1:0", peers=peers) as served:
        print(served.address, flush=True)
        for _ in sys.stdin:
            print(process_time(), flush=True)
