"""Speed beside other stores, all on the same work in one run: python -m bench.speed"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from .report import plot, tables, write_docs

ROOT = Path(__file__).parents[2]
PEERS = ROOT / "bench" / ".peers"
TASKS = {
    "crdt-memory": ("plain", "vectors", "open", "catch-up"),
    "ours, durable": ("plain",),
    "floor": ("plain", "catch-up"),
    "LangGraph": ("plain", "vectors", "open"),
    "LangGraph, WAL": ("plain", "vectors"),
    "mem0": ("vectors", "open"),
    "pycrdt": ("plain",),
    "Loro": ("plain",),
}


def install_peers():
    python = PEERS / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
    requirements = Path(__file__).with_name("peers.txt")
    subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", requirements], check=True)
    return python


def measure(name, python):
    # Users have compiled bytecode, so every store gets it before its import is timed.
    env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for task in TASKS[name]:
            folder = Path(scratch) / ("vectors" if task == "open" else task)
            folder.mkdir(exist_ok=True)
            command = [python, "-m", "bench.speed.worker", task, name, folder]
            done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
            if done.returncode:
                raise SystemExit(f"{name} failed at {task}:\n{done.stderr[-2000:]}")
            figures.update(json.loads(done.stdout.splitlines()[-1]))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each figure is their median")
    parser.add_argument("--write-docs", action="store_true", help="update docs/performance.md")
    options = parser.parse_args()
    peers_python = install_peers()
    samples = defaultdict(lambda: defaultdict(list))
    for number in range(1, options.rounds + 1):
        for name in TASKS:
            print(f"round {number} of {options.rounds}: {name}", file=sys.stderr)
            python = (
                sys.executable
                if name in ("crdt-memory", "ours, durable", "floor")
                else peers_python
            )
            for row, figure in measure(name, python).items():
                samples[row][name].append(figure)
    results = {row: {n: median(each) for n, each in by.items()} for row, by in samples.items()}
    print(tables(results))
    if options.write_docs:
        write_docs(ROOT / "docs" / "performance.md", tables(results))
        plot(results, ROOT / "docs" / "img" / "speed.png")


if __name__ == "__main__":
    main()
