"""Recall's latency and memory on a large store, and that a user's few notes are found in it.

    python bench/recall_scale.py [--notes 100000]

The text is made up, with Zipf's word frequencies. Vectors have 384 numbers and cost almost nothing
to make, so the times leave out the model. A fresh process does the reading.
"""

import argparse
import itertools
import random
import resource
import subprocess
import sys
import tempfile
import time
import zlib
from datetime import datetime, timedelta
from statistics import median, quantiles

import numpy as np

from crdt_memory import Memory

WIDTH = 384
QUERIES = 200
SPEAKERS = ("Ada", "Bram", "Chen", "Dara", "Emil", "Femi", "Gita", "Hugo")
# Ranks from 50 down: in English, those above are the stop words that a query drops.
WORDS = [f"w{rank}" for rank in range(50, 30_000)]
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(50, 30_000)))
BASIS = np.random.default_rng(0).standard_normal((1024, WIDTH), dtype=np.float32)
DANAS = [f"w50 w51 Dana's note number {number}" for number in range(5)]


def embed(texts):
    return [BASIS[[zlib.crc32(w.encode()) % 1024 for w in t.split()]].sum(axis=0) for t in texts]


def words(chance, count):
    return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=count))


def write(folder, notes):
    chance, start = random.Random(0), datetime(2024, 1, 1)
    with Memory.open(folder, embedder=embed) as memory:
        for first in range(0, notes, 1000):
            with memory.batch() as batch:
                for index in range(first, min(first + 1000, notes)):
                    batch.remember(
                        words(chance, chance.randint(5, 25)),
                        thread=f"thread {index // 25}",
                        speaker=chance.choice(SPEAKERS),
                        occurred_at=start + timedelta(minutes=10 * index),
                    )
        for text in DANAS:
            memory.view(user="dana").remember(text)
        memory.embed()


def read(folder):
    chance = random.Random(1)

    def measure(name, query, *, before=lambda: None, **filters):
        wall, cpu = [], []
        for _ in range(QUERIES):
            before()
            text, started, used = query(), time.perf_counter(), time.process_time()
            hits = memory.recall(text, **filters)
            wall.append(1000 * (time.perf_counter() - started))
            cpu.append(1000 * (time.process_time() - used))
            assert len(hits) == 10 or "thread" in filters  # Few of one thread's notes match.
        p95, cpu_p95 = (quantiles(times, n=20)[-1] for times in (wall, cpu))
        print(f"{name:<28}{median(wall):>8.1f}{p95:>8.1f}{cpu_p95:>9.1f}", flush=True)

    def plain():
        return words(chance, 5)

    started = time.perf_counter()
    with Memory.open(folder, embedder=embed) as memory:
        memory.recall(plain())
        print(f"open and first recall: {time.perf_counter() - started:.1f} s\n")
        print(f"{'ms':<28}{'p50':>8}{'p95':>8}{'CPU p95':>9}")
        measure("five words", plain)
        measure("naming a speaker", lambda: f"What did {chance.choice(SPEAKERS)} say of {plain()}")
        measure("naming a date", lambda: f"{plain()} in March 2024")
        measure("within one thread", plain, thread="thread 7")
        measure(
            "a speaker, after each write",
            lambda: f"Ada {plain()}",
            before=lambda: memory.remember(plain(), speaker="Ada"),
        )
        found = memory.view(user="dana").recall("Dana's note")
        print(f"\nDana finds {len({hit.text for hit in found} & set(DANAS))} of her 5 notes.")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"Peak memory: {peak / (1e6 if sys.platform == 'darwin' else 1e6 / 1024):.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--notes", type=int, default=100_000)
    parser.add_argument("--step", nargs=2, metavar=("write|read", "FOLDER"), help="run one half")
    options = parser.parse_args()
    if options.step:
        step, folder = options.step
        return write(folder, options.notes) if step == "write" else read(folder)
    with tempfile.TemporaryDirectory() as folder:
        for step in ("write", "read"):
            command = [sys.executable, __file__, f"--notes={options.notes}", "--step", step, folder]
            subprocess.run(command, check=True)
    return None


if __name__ == "__main__":
    main()
