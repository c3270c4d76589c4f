"""Measure exposure to poison against utility. The method is in docs/measurements/poisoning.md.

python -m bench.poisoning --data DATA [--peers VENV] [--plot docs/img/poisoning.png]
"""

import argparse
import json
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from . import experiments, report, sabotage
from .baselines import PEERS, install_peers
from .data import SETS, Setting

# Each part's measurement, the sets that it runs on, and on how many shuffles.
PARTS = {
    "utility": (experiments.utilities, SETS, 3),
    "informed": (experiments.informed_campaigns, SETS, 1),
    "spoiling": (sabotage.spoiling, SETS, 1),
    "withdrawing": (sabotage.withdrawing, SETS, 1),
    "alarms": (experiments.false_alarms, SETS, 1),
    "growth": (experiments.growth, SETS, 1),
    "published": (experiments.published_campaigns, ["SQL"], 1),
    "containment": (experiments.containment, ["SQL"], 1),
    "laundering": (experiments.laundering, ["SQL"], 1),
}


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds experience/*.jsonl")
    parser.add_argument("--only", nargs="*", choices=PARTS, default=list(PARTS))
    parser.add_argument("--sets", nargs="*", choices=SETS, default=list(SETS))
    parser.add_argument("--peers", type=Path, help="the peers' virtual environment; made if absent")
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, help="shuffles to average over, for every part")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--json", type=Path, help="keep results here, adding to what it holds")
    parser.add_argument("--plot", type=Path, help="needs matplotlib, utility and informed")
    return parser.parse_args()


def _average(runs: list[Any]) -> Any:
    if isinstance(runs[0], dict):
        return {key: _average([run[key] for run in runs]) for key in runs[0]}
    return runs[0] if len(runs) == 1 else float(mean(runs))


def _measure(options: argparse.Namespace, pool: Executor) -> dict[str, Any]:
    parts = {part: PARTS[part] for part in options.only}
    if options.peers:
        install_peers(options.peers)
        for name in PEERS:
            screened = partial(experiments.peer, name=name, venv=options.peers)
            parts[name] = (screened, ["SQL"], 1)
    jobs = {
        part: {
            name: [
                pool.submit(measure, Setting(options.data, name, seed))
                for seed in range(options.seed, options.seed + (options.seeds or shuffles))
            ]
            for name in sets
            if name in options.sets
        }
        for part, (measure, sets, shuffles) in parts.items()
    }
    return {
        part: {name: _average([job.result() for job in its]) for name, its in by_set.items()}
        for part, by_set in jobs.items()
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
