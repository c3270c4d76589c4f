"""Speed beside other stores, all on the same work in one run: python -m bench.speed"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from .report import PAGE, plot, tables, write_docs

ROOT = Path(__file__).parents[2]
PEERS = ROOT / "bench" / ".peers"
RELEASE = "0.1.0"
RELEASE_COMMIT = "5623efb"
PACKAGES = ("crdt_memory", "sync/crdt_memory_sync", "integrity/crdt_memory_integrity")
TASKS = {
    "crdt-memory": ("plain", "vectors", "open", "catch-up", "arrival", "disk"),
    "ours, durable": ("plain",),
    RELEASE: ("plain", "vectors", "open", "catch-up", "arrival", "disk"),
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


def release_packages(checkout, scratch):
    """A folder with the released packages and nothing else, so that its benchmarks are not run."""
    if checkout is None:
        checkout = scratch / "checkout"
        checkout.mkdir()
        command = ["git", "archive", RELEASE_COMMIT, *PACKAGES]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
        if archive.returncode:
            raise SystemExit(f"Only a full clone has {RELEASE}. Give a checkout with --release.")
        subprocess.run(["tar", "-x", "-C", checkout], input=archive.stdout, check=True)
    for package in map(Path, PACKAGES):
        shutil.copytree(checkout / package, scratch / "packages" / package.name)
    return scratch / "packages"


def measure(name, tasks, python, paths, scale):
    # Users have compiled bytecode, so every store gets it before its import is timed.
    env = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    env.update(PYTHONPATH=os.pathsep.join(map(str, paths)), BENCH_SCALE=str(scale))
    figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        for task in tasks:
            folder = Path(scratch) / ("vectors" if task == "open" else task)
            folder.mkdir(exist_ok=True)
            command = [python, "-P", "-m", "bench.speed.worker", task, name, folder]
            done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
            if done.returncode:
                raise SystemExit(f"{name} failed at {task}:\n{done.stderr[-2000:]}")
            figures.update(json.loads(done.stdout.splitlines()[-1]))
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="each figure is their median")
    parser.add_argument("--write-docs", action="store_true", help=f"update {PAGE.name}")
    parser.add_argument("--release", type=Path, help=f"a checkout of {RELEASE}; else git gives it")
    parser.add_argument("--scale", type=float, default=1, help="0.2 makes a quick trial")
    options = parser.parse_args()
    peers_python = install_peers()
    samples = defaultdict(lambda: defaultdict(list))
    here = [ROOT, ROOT / "sync", ROOT / "integrity"]
    with tempfile.TemporaryDirectory() as scratch:
        released = [release_packages(options.release, Path(scratch)), ROOT]
        for number in range(1, options.rounds + 1):
            for name, tasks in TASKS.items():
                print(f"round {number} of {options.rounds}: {name}", file=sys.stderr)
                is_ours = name in ("crdt-memory", "ours, durable", "floor", RELEASE)
                python = sys.executable if is_ours else peers_python
                wanted = [task for task in tasks if task != "disk" or number == 1]
                paths = released if name == RELEASE else here
                for row, figure in measure(name, wanted, python, paths, options.scale).items():
                    samples[row][name].append(figure)
    results = {row: {n: median(each) for n, each in by.items()} for row, by in samples.items()}
    print(tables(results))
    if options.write_docs:
        plot(results, ROOT / "docs" / "img" / "speed.png")
        write_docs("bench.speed", f"{tables(results)}\n\n![The figures as bars](../img/speed.png)")


if __name__ == "__main__":
    main()
