"""What a write, a read and a sync cost as one store grows: python -m bench.scale

A copy is kept at the small size, and the two are then measured turn about, in fresh processes.
Times are CPU, of every thread.
"""

import argparse
import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import process_time

from bench.speed import work
from bench.speed.report import PAGE, write_docs

SAMPLES = 300
ROUNDS = 5
BLOCK = 10_000
SAMPLE_EVERY = 500


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def timed(call, *arguments):
    start = process_time()
    call(*arguments)
    return process_time() - start


def grow(folder, start, stop):
    """Each block of facts has its own seed, and gives some to a sample that spans the store."""
    from crdt_memory import Memory

    listed = folder / "sample.json"
    sample = json.loads(listed.read_text()) if start else []
    writing = 0
    with Memory.open(folder / "a") as a, a.spawn(folder / "b") as b, a.serve("127.0.0.1:0") as node:
        for first in range(start, stop, BLOCK):
            facts = list(work.facts(min(BLOCK, stop - first), seed=f"block {first}"))
            writing += timed(a.believe_many, facts)
            sample += facts[::SAMPLE_EVERY]
        syncing = timed(lambda: b.sync(node.address, timeout=3600))
    listed.write_text(json.dumps(sample))
    return {
        "bulk write on the way there, µs a claim": writing / (stop - start) * 1e6,
        "catch-up on the way there, µs a claim at both ends": syncing / (stop - start) * 1e6,
        "peak MB while growing and syncing": peak_mb(),
        "MB on disk": (folder / "a" / "replica.db").stat().st_size / 2**20,
    }


def probe(folder, seed):
    start = process_time()
    from crdt_memory import Memory

    a = Memory.open(folder / "a")
    figures = {"import and open, ms": (process_time() - start) * 1e3}
    known = random.Random(seed).choices(json.loads((folder / "sample.json").read_text()), k=SAMPLES)
    new = list(work.facts(2 * SAMPLES, seed=1000 + seed))
    with a, Memory.open(folder / "b") as b:
        figures["get, ms"] = sum(timed(a.get, s, p) for s, p, _ in known) / len(known) * 1e3
        figures["write, ms"] = (
            sum(timed(a.believe, *fact) for fact in new[:SAMPLES]) / SAMPLES * 1e3
        )
        with a.serve("127.0.0.1:0") as node, b.serve(peers=[node.address]):
            a.flush()
            took = [timed(lambda f: (a.believe(*f), a.flush()), fact) for fact in new[SAMPLES:]]
        if b.get(*new[-1][:2]) is None or a.get(*known[0][:2]) is None:
            raise SystemExit("a claim is missing")
    figures["write, and sync over TLS, ms"] = median(took) * 1e3
    return {**figures, "peak MB, two replicas open": peak_mb()}


def run(call):
    code = f"from pathlib import PosixPath; from bench.scale import *; print(json.dumps({call}))"
    return json.loads(subprocess.check_output([sys.executable, "-c", code]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=(1_000_000, 5_000_000))
    parser.add_argument("--write-docs", action="store_true", help=f"update {PAGE.name}")
    options = parser.parse_args()
    sizes = options.sizes
    with tempfile.TemporaryDirectory() as scratch:
        small, large = folders = [Path(scratch) / str(size) for size in sizes]
        results = [run(f"grow({small!r}, 0, {sizes[0]})")]
        shutil.copytree(small, large)
        results.append(run(f"grow({large!r}, {sizes[0]}, {sizes[1]})"))
        rounds = [[run(f"probe({f!r}, {seed})") for f in folders] for seed in range(ROUNDS)]
    for index, figures in enumerate(results):
        figures.update({row: median(r[index][row] for r in rounds) for row in rounds[0][0]})
    lines = [f"| | {sizes[0]:,} claims | {sizes[1]:,} claims | Ratio |", "|---|--:|--:|--:|"]
    for row in results[0]:
        first, second = (figures[row] for figures in results)
        lines.append(f"| {row} | {first:,.4g} | {second:,.4g} | {second / first:.2f} |")
    print(text := "\n".join(lines))
    if options.write_docs:
        write_docs("bench.scale", text)


if __name__ == "__main__":
    main()
