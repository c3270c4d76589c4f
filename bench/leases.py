"""Leases among real processes and sockets: `python -m bench.leases race` or `history`.

`race`: each agent is a serving process. In each round all ask for one lease at the same moment,
and keep it until all have their answer. `--shape line` links each to the next alone.

`history`: the CPU time of each call, after ever more renewals and earlier holders of the name.
"""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.synchronize import Barrier
from pathlib import Path
from unittest.mock import patch

from crdt_memory import Memory
from crdt_memory_sync.gossip import Gossip
from crdt_memory_sync.state import Settings

_TTL = 3600
_WAIT_SECONDS = 120


def _contend(path: Path, pipe: Connection, barrier: Barrier, rounds: int, line: bool) -> None:
    with Memory.open(path) as agent, ExitStack() as stack:
        if line:  # It calls only the address that it is given, and none that it hears of.
            only_seeds = partial(Gossip, settings=Settings(dials=0))
            stack.enter_context(patch("crdt_memory._net.serving.Gossip", only_seeds))
        pipe.send(agent.serve(peers=pipe.recv()).address)
        results = []
        for _ in range(rounds):
            barrier.wait()
            start = time.perf_counter()
            with agent.lease("task", ttl=_TTL) as lease:
                held, seconds = lease.held, time.perf_counter() - start
                barrier.wait()
                results.append((held, lease.holder, seconds))
                barrier.wait()
            if path.name == "agent0" and len(results) % 20 == 0:
                print(f"{len(results)} races run", file=sys.stderr)
        pipe.send(results)
        barrier.wait()


def race(folder: Path, agents: int, rounds: int, shape: str) -> bool:
    names, context = [f"agent{n}" for n in range(agents)], multiprocessing.get_context("spawn")
    with Memory.open(folder / "founder") as founder:
        for name in names:
            founder.spawn(folder / name).close()
    barrier, pipes, workers = context.Barrier(agents, timeout=_WAIT_SECONDS), [], []
    address: list[str] = []
    for name in names:
        pipe, theirs = context.Pipe()
        arguments = (folder / name, theirs, barrier, rounds, shape == "line")
        workers.append(context.Process(target=_contend, args=arguments, daemon=True))
        workers[-1].start()
        theirs.close()
        pipes.append(pipe)
    for pipe in pipes:
        pipe.send(address)
        address = [pipe.recv()]
    by_round = list(zip(*(pipe.recv() for pipe in pipes), strict=True))
    for worker in workers:
        worker.join()
    winners = [
        [name for name, (held, _, _) in zip(names, answers, strict=True) if held]
        for answers in by_round
    ]
    exact = sum(len(won) == 1 for won in winners)
    agreed = sum(
        [holder for _, holder, _ in answers] == won * agents
        for won, answers in zip(winners, by_round, strict=True)
    )
    waits = sorted(seconds * 1000 for answers in by_round for _, _, seconds in answers)
    print(f"{agents} agents, {shape}: one holder in {exact} of {rounds} races")
    print(f"all named that holder in {agreed}")
    print("wins:", dict(sorted(Counter(name for won in winners for name in won).items())))
    print(f"ms to an answer: median {statistics.median(waits):.0f}, longest {waits[-1]:.0f}")
    return exact == agreed == rounds


def history(folder: Path, sizes: list[int]) -> None:
    print("past renewals  past holders   CPU µs: take and release   renew    held")
    for size in sizes:
        with Memory.open(folder / str(size)) as agent:
            for _ in range(size // 10):
                with agent.lease("task", ttl=_TTL) as lease:
                    for _ in range(10):
                        lease.renew()
            take = _cpu(lambda: agent.lease("task", ttl=_TTL).release())
            with agent.lease("task", ttl=_TTL) as lease:
                renew, held = _cpu(lease.renew), _cpu(partial(bool, lease))
        print(f"{size:13,} {size // 10:13,} {take:26.0f} {renew:7.0f} {held:7.0f}")


def _cpu(call: Callable[[], object], times: int = 50) -> float:
    start = time.process_time()
    for _ in range(times):
        call()
    return (time.process_time() - start) / times * 1e6


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["race", "history"])
    parser.add_argument("--agents", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--shape", choices=["mesh", "line"], default="mesh")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1000, 10_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "race":
            return not race(Path(folder), options.agents, options.rounds, options.shape)
        history(Path(folder), options.sizes)
    return False


if __name__ == "__main__":
    sys.exit(main())
