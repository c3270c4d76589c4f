"""Measures one store in a process of its own, and prints the figures as JSON."""

import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from time import perf_counter, sleep

from . import work
from .node import serving
from .stores import STORES

SCALE = float(os.environ.get("BENCH_SCALE", 1))
FACTS = round(5000 * SCALE)
SINGLES = round(500 * SCALE)
QUERIES = 50
CATCH_UP = {"catch_up": (10 * FACTS, work.BATCH), "catch_up_single": (FACTS, 1)}
ARRIVALS = round(200 * SCALE)
ARRIVAL_GAP_SECONDS = 0.05
RECEIVERS = 4
FINISH_EVERY = 100  # Sooner than a write would do it, so that the two are timed apart.


def timed(call, *arguments):
    start = perf_counter()
    call(*arguments)
    return perf_counter() - start


def groups(facts, size):
    return [facts[at : at + size] for at in range(0, len(facts), size)]


def writes(name, path, vectors=None):
    store, facts = STORES[name](path, vectors), list(work.facts(FACTS))
    finish = getattr(store, "finish", None) or (lambda: None)
    bulk = sum(timed(store.write, some) for some in groups(facts[SINGLES:], work.BATCH))
    bulk += timed(finish)

    def one_by_one(facts):
        """Means in ms, so that checkpoints and index merges are paid for."""
        calls = deferred = 0
        for some in groups(facts, FINISH_EVERY):
            calls += sum(timed(store.write, [fact]) for fact in some)
            deferred += timed(finish)
        return calls / SINGLES * 1e3, (calls + deferred) / SINGLES * 1e3

    call, whole = one_by_one(facts[:SINGLES])
    figures = {"write": call, "write_indexed": whole, "bulk": (FACTS - SINGLES) / bulk}
    if vectors is None:
        figures["rewrite"] = one_by_one([(*f[:2], f"not {f[2]}") for f in facts[:SINGLES]])[1]
        if hasattr(store, "memory"):
            figures["close"] = timed(store.memory.close) * 1e3
        return figures
    asked = work.queries(facts, QUERIES)
    if len(store.search(asked[0])) != 10:
        raise SystemExit(f"{name} did not return ten hits")
    search = median(timed(store.search, query) for query in asked) * 1e3
    return {"write_vector": whole, "bulk_vector": figures["bulk"], "search": search}


def opening(name, path):
    return {
        "open": timed(STORES[name], path, lambda texts: [[0.0] * work.WIDTH for _ in texts]) * 1e3
    }


def catching_up(name, path):
    figures = {}
    for row, (count, size) in CATCH_UP.items():
        (path / row).mkdir()
        measure = _floor_receives if name == "floor" else _replica_syncs
        figures[row] = count / measure(name, path / row, groups(list(work.facts(count)), size))
    return figures


def _floor_receives(name, path, batches):
    from .floor import Floor

    sender, receiver = Floor(path / "a.db"), Floor(path / "b.db")
    raws, author = [sender.write(some) for some in batches], sender.key.public_key()
    # Like a replica, it commits many small entries together.
    together = groups(raws, max(1, work.BATCH // len(batches[0])))
    return sum(timed(receiver.receive, some, author) for some in together)


def _replica_syncs(name, path, batches):
    sender = STORES[name](path, None)
    receiver = sender.memory.spawn(path / "receiver")
    for some in batches:
        sender.write(some)
    with serving(sender.memory.path) as (address, _):
        seconds = timed(receiver.sync, address)
    if receiver.digest() != sender.memory.digest():
        raise SystemExit("the replicas differ")
    return seconds


def arriving(name, path):
    """Five processes gossip, and one writes. All that the others spend meanwhile is counted."""
    writer, addresses, clocks = STORES[name](path, None).memory, [], []
    folders = [path / f"receiver-{number}" for number in range(RECEIVERS)]
    for folder in folders:
        writer.spawn(folder).close()
    with ExitStack() as stack:
        for folder in folders:
            address, clock = stack.enter_context(serving(folder, addresses))
            addresses.append(address)
            clocks.append(clock)
        stack.enter_context(writer.serve(peers=addresses))
        writer.believe("the fleet", "is", "connected")
        sleep(2)
        before = sum(clock() for clock in clocks)
        for fact in work.facts(ARRIVALS):
            writer.believe(*fact)
            writer.flush()  # Or on a busy machine some would arrive together.
            sleep(ARRIVAL_GAP_SECONDS)
        seconds = sum(clock() for clock in clocks) - before
    for folder in folders:
        with type(writer).open(folder) as receiver:
            if receiver.digest() != writer.digest():
                raise SystemExit("the replicas differ")
    return {"arrival": seconds / RECEIVERS / ARRIVALS * 1e3}


def disk(name, path):
    """What claims written one by one add to a closed store."""
    short = ((f"customer-{number}", "plan", "pro") for number in range(FACTS))
    figures = {}
    for row, facts in (("disk_short", short), ("disk", work.facts(FACTS))):
        STORES[name](path / row, None).memory.close()
        empty = _bytes_in(path / row)
        with STORES[name](path / row, None).memory as memory:
            for fact in facts:
                memory.believe(*fact)
        figures[row] = (_bytes_in(path / row) - empty) / FACTS
    return figures


def _bytes_in(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


TASKS = {
    "plain": writes,
    "vectors": lambda name, path: writes(name, path, work.Vectors()),
    "open": opening,
    "catch-up": catching_up,
    "arrival": arriving,
    "disk": disk,
}

if __name__ == "__main__":
    task, name, folder = sys.argv[1:]
    print(json.dumps(TASKS[task](name, Path(folder))), flush=True)
    os._exit(0)  # Some peers hang or complain while the interpreter shuts down.
