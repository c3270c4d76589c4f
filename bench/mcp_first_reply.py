"""Measure how soon a new server answers, and how soon another replica's recalls what it was told.

Run `python -m bench.mcp_first_reply [--embedder local]`.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import trio

from crdt_memory import Memory
from tests.mcp_server.hosts import call, over_stdio, recalled

RUNS = 5
NOTES = 1000


async def measure(folder, flags):
    with Memory.open(folder / "intake") as intake:
        with intake.batch() as batch:
            for n in range(NOTES):
                batch.remember(f"Parcel {n} left the depot")
        intake.spawn(folder / "billing").close()
        with intake.serve() as gossip:
            address = gossip.address
    seconds = {}
    start = time.perf_counter()
    async with over_stdio(folder / "intake", "--listen", address, *flags) as first:
        seconds["first reply"] = time.perf_counter() - start
        await recalled(first, "parcel 7")
        seconds["first recall"] = time.perf_counter() - start
        async with over_stdio(folder / "billing", "--peer", address, *flags) as second:
            await recalled(second, "parcel 7")
            start = time.perf_counter()
            await call(first, "remember", text="Dana prefers e-mail")
            with trio.fail_after(60):
                while "Dana prefers e-mail" not in await recalled(second, "Dana e-mail"):
                    pass
            seconds["told to recalled"] = time.perf_counter() - start
    return seconds


def main():
    runs = []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(trio.run(measure, Path(folder), sys.argv[1:]))
    for name in runs[0]:
        times = [run[name] for run in runs]
        print(f"{name}: median {statistics.median(times):.2f} s, worst {max(times):.2f} s")


if __name__ == "__main__":
    main()
