"""Measures one store in a process of its own, and prints the figures as JSON."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

from . import work
from .stores import STORES

FACTS = 5000
SINGLES = 500
QUERIES = 50
CATCH_UP = {"catch_up": (50_000, work.BATCH), "catch_up_single": (5000, 1)}
SERVER = """
import sys
from crdt_memory import Memory
with Memory.open(sys.argv[1]) as memory, memory.serve("127.0.0.1:0") as node:
    print(node.address, flush=True)
    sys.stdin.read()
"""


def timed(call, *arguments):
    start = perf_counter()
    call(*arguments)
    return perf_counter() - start


def groups(facts, size):
    return [facts[at : at + size] for at in range(0, len(facts), size)]


def writes(name, path, vectors=None):
    store, facts = STORES[name](path, vectors), list(work.facts(FACTS))
    bulk = sum(timed(store.write, some) for some in groups(facts[SINGLES:], work.BATCH))
    # The mean, so that checkpoints and index merges are paid for.
    single = sum(timed(store.write, [fact]) for fact in facts[:SINGLES]) / SINGLES
    figures = {"write": single * 1e3, "bulk": (FACTS - SINGLES) / bulk}
    if vectors is None:
        return figures
    asked = work.queries(facts, QUERIES)
    if len(store.search(asked[0])) != 10:
        raise SystemExit(f"{name} did not return ten hits")
    search = median(timed(store.search, query) for query in asked) * 1e3
    return {"write_vector": figures["write"], "bulk_vector": figures["bulk"], "search": search}


def opening(name, path):
    return {
        "open": timed(STORES[name], path, lambda texts: [[0.0] * work.WIDTH for _ in texts]) * 1e3
    }


def catching_up(name, path):
    figures = {}
    for row, (count, size) in CATCH_UP.items():
        (path / row).mkdir()
        measure = _floor_receives if name == "floor" else _replica_syncs
        figures[row] = count / measure(path / row, groups(list(work.facts(count)), size))
    return figures


def _floor_receives(path, batches):
    from .floor import Floor

    sender, receiver = Floor(path / "a.db"), Floor(path / "b.db")
    raws, author = [sender.write(some) for some in batches], sender.key.public_key()
    # Like a replica, it commits many small entries together.
    together = groups(raws, max(1, work.BATCH // len(batches[0])))
    return sum(timed(receiver.receive, some, author) for some in together)


def _replica_syncs(path, batches):
    sender = STORES["crdt-memory"](path, None)
    receiver = sender.memory.spawn(path / "receiver")
    for some in batches:
        sender.write(some)
    command = [sys.executable, "-c", SERVER, str(sender.memory.path)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        seconds = timed(receiver.sync, server.stdout.readline().strip())
    if receiver.digest() != sender.memory.digest():
        raise SystemExit("the replicas differ")
    return seconds


TASKS = {
    "plain": writes,
    "vectors": lambda name, path: writes(name, path, work.Vectors()),
    "open": opening,
    "catch-up": catching_up,
}

if __name__ == "__main__":
    task, name, folder = sys.argv[1:]
    print(json.dumps(TASKS[task](name, Path(folder))), flush=True)
    os._exit(0)  # Some peers hang or complain while the interpreter shuts down.
