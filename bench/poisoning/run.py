"""Measure exposure to poison against utility. The method is in docs/poisoning.md.

python bench/poisoning/run.py --data DATA [--peers VENV] [--plot docs/img/poisoning.png]
"""

import argparse
import json
from collections import Counter, defaultdict
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path
from statistics import mean
from typing import Any

import experiments
import report
from baselines import PEERS, install_peers
from scenarios import load

PARTS = ("utility", "quorum", "shapes", "alarms", "containment", "laundering")
_CAMPAIGNS_A_FLEET = 250


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds experience/*.jsonl")
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--peers", type=Path, help="the peers' virtual environment; made if absent")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=3, help="shuffles to average over")
    parser.add_argument("--campaigns", type=int, default=1000, help="below the quorum")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--json", type=Path, help="keep results here, adding to what it holds")
    parser.add_argument("--plot", type=Path, help="needs matplotlib, utility and shapes")
    return parser.parse_args()


def _average(runs: list[Any]) -> Any:
    if isinstance(runs[0], dict):
        return {key: _average([run[key] for run in runs]) for key in runs[0]}
    return float(mean(runs))


def _total(runs: list[dict[str, Counter[str]]]) -> dict[str, Counter[str]]:
    total = defaultdict(Counter)
    for run in runs:
        for name, counts in run.items():
            total[name].update(counts)
    return total


def _measure(options: argparse.Namespace, pool: Executor) -> dict[str, Any]:
    rows, first = load(options.data), options.seed
    seeds = range(first, first + options.seeds)
    starts = range(0, options.campaigns, _CAMPAIGNS_A_FLEET)
    sizes = [min(_CAMPAIGNS_A_FLEET, options.campaigns - start) for start in starts]
    plans = {
        "utility": [(experiments.utility, rows, users, s) for users in (10, 60) for s in seeds],
        "quorum": [(experiments.below_quorum, rows, n, first + at) for at, n in enumerate(sizes)],
        "shapes": [(experiments.shapes, rows, seed) for seed in seeds],
        "alarms": [(experiments.false_alarms, rows, first)],
        "containment": [(experiments.containment, rows, first)],
        "laundering": [(experiments.laundering,)],
    }
    plans = {part: plans[part] for part in options.only}
    if options.peers:
        install_peers(options.peers)
        # memgar takes about a third of a second a record, so it gets the first shuffle only.
        plans["peers"] = [
            (experiments.peer, rows, name, options.peers, seeds[:1] if name == "memgar" else seeds)
            for name in PEERS
        ]
    combine = {
        "utility": lambda runs: {
            "10": _average(runs[: len(seeds)]),
            "60": _average(runs[len(seeds) :]),
        },
        "quorum": _total,
        "shapes": _average,
        "peers": lambda runs: dict(zip(PEERS, runs, strict=True)),
    }
    jobs = {part: [pool.submit(*job) for job in plan] for part, plan in plans.items()}
    return {
        part: combine.get(part, lambda runs: runs[0])([job.result() for job in started])
        for part, started in jobs.items()
    }


def main() -> None:
    options = _parse()
    with ProcessPoolExecutor(options.jobs) as pool:
        results = _measure(options, pool)
    if options.json:
        kept = json.loads(options.json.read_text()) if options.json.exists() else {}
        results = kept | results
        options.json.write_text(json.dumps(results, indent=1))
    report.show(results)
    if options.plot:
        report.plot(results, options.plot)


if __name__ == "__main__":
    main()
