"""What a new process pays, as a hook or a command does: python -m bench.speed.starts

Times are CPU, and the least of several runs, which take turns. Each store is written in batches
and closed, and is not otherwise prepared. A recall's figure is the median of five queries.
"""

import argparse
import os
import random
import resource
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from time import process_time

from crdt_memory import Memory

from . import work
from .report import PAGE, write_docs

SIZES = (10_000, 100_000)
SPEAKERS = ("Ada", "Bram", "Chen", "Dara", "Emil", "Femi", "Gita", "Hugo")
# It stands in for a model, and costs only the import of numpy.
EMBEDDER = f"""
def embed(texts):
    import numpy, zlib
    chances = (numpy.random.default_rng(zlib.crc32(text.encode())) for text in texts)
    return [chance.standard_normal({work.WIDTH}) for chance in chances]
"""
RECALL = f"""
import sys, time
from crdt_memory import Memory
{EMBEDDER}
folder, query, vectors = sys.argv[1:]
started = time.process_time()
with Memory.open(folder, embedder=embed if vectors else None) as memory:
    assert len(memory.recall(query)) == 10
    print(1000 * (time.process_time() - started))
"""
EMBED = f"""
import sys
from crdt_memory import Memory
{EMBEDDER}
with Memory.open(sys.argv[1], embedder=embed) as memory:
    memory.embed()
"""
GET = """
import sys
from crdt_memory import Memory
with Memory.open(sys.argv[1]) as memory:
    print(memory.get("acme", "plan"))
"""


def run(*arguments):
    """A new Python's CPU time in ms, and what it printed."""
    # Users have compiled bytecode.
    env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    printed = subprocess.check_output([sys.executable, *arguments], env=env, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (sum(after[:2]) - sum(before[:2])), printed


def write_notes(folder, count):
    """Returns the seconds that writing took, and those that closing did."""
    chance, start, started = random.Random(0), datetime(2024, 1, 1), process_time()
    with Memory.open(folder) as memory:
        texts = [text for *_, text in work.facts(count)]
        for first in range(0, count, work.BATCH):
            with memory.batch() as batch:
                for at, text in enumerate(texts[first : first + work.BATCH], first):
                    when, speaker = start + timedelta(minutes=10 * at), chance.choice(SPEAKERS)
                    batch.remember(text, thread=f"t{at // 25}", speaker=speaker, occurred_at=when)
        written = process_time()
    return written - started, process_time() - written


def first_recalls(folders, rounds, vectors):
    """For each folder, the median query's time: for the whole process, and to open and recall."""
    queries = work.queries(list(work.facts(1000)), 5)
    times = {(folder, query): [] for query in queries for folder in folders}
    for _ in range(rounds):
        for folder, query in times:
            whole, printed = run("-c", RECALL, folder, query, "yes" * vectors)
            times[folder, query].append((whole, float(printed)))
    return [
        [
            median(min(each[part] for each in times[folder, q]) for q in queries)
            for folder in folders
        ]
        for part in (0, 1)
    ]


def gets(folder, rounds):
    with Memory.open(folder) as memory:
        memory.believe("acme", "plan", "pro")
    script = Path(sys.executable).with_name("crdt-memory")
    ways = ("-c", GET, folder), (script, "get", "acme", "plan", "--dir", folder)
    times = [[run(*way)[0] for way in ways] for _ in range(rounds)]
    return map(min, zip(*times, strict=True))


def row(label, first, second):
    return f"| {label} | {first:,.0f} ms | {second:,.0f} ms | {second / first:.2f}× |"


def lines(scratch, rounds):
    yield "| | From Python | `crdt-memory get` | Ratio |\n|---|--:|--:|--:|"
    yield row("A process that gets one belief", *gets(scratch / "get", 5 * rounds))
    folders = [scratch / str(size) for size in SIZES]
    *_, (writing, closing) = map(write_notes, folders, SIZES)
    yield f"\n| First recall | {SIZES[0]:,} notes | {SIZES[1]:,} | Ratio |\n|---|--:|--:|--:|"
    for vectors, kind in enumerate(("", ", with vectors")):
        for folder in folders if vectors else ():
            run("-c", EMBED, folder)
        whole, call = first_recalls(folders, rounds, vectors)
        yield row(f"The whole process{kind}", *whole)
        yield row(f"`open` and `recall` alone{kind}", *call)
    yield f"\nWriting {SIZES[1]:,} notes took {writing:.1f} s, and closing {closing:.1f} s more."


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--write-docs", action="store_true", help=f"update {PAGE.name}")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        text = "\n".join(lines(Path(scratch), options.rounds))
    print(text)
    if options.write_docs:
        write_docs("bench.speed.starts", text)


if __name__ == "__main__":
    main()
