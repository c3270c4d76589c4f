"""How often fusion picks the true value, and whether its confidence can be taken at its word.

    python bench/fusion.py --data DIR [--plot docs/img/fusion.svg]

DIR (or DIR/fusion) holds one folder for each set, with `claims.csv` (subject, predicate, value,
source) and `truth.csv` (subject, predicate, value). The truth is used only for scoring,
unless `--confirm 0.1` has a trusted origin confirm that share of it. Only the rest is then scored.
"""

import argparse
import csv
import random
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from crdt_memory import Memory

METHODS = ("last writer wins", "majority vote", "uncalibrated", "calibrated")
BINS = 10


class Answer(NamedTuple):
    confidence: float
    credit: float  # 1 if right. A tie of k values that holds the truth earns 1/k.


def read_rows(path, *columns):
    with path.open(newline="", encoding="utf-8") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


def judge(confidences, truth):
    best = max(confidences.values())
    tied = [value.strip().casefold() for value, share in confidences.items() if share == best]
    return Answer(best, tied.count(truth.strip().casefold()) / len(tied))


def baselines(claims, truth):
    said = defaultdict(list)
    for subject, predicate, value, _ in claims:
        said[subject, predicate].append(value.strip().casefold())
    last, majority = [], []
    for question, value in truth.items():
        values = said[question]
        shares = {option: count / len(values) for option, count in Counter(values).items()}
        # Any claim is as likely as another to be written last, so this is the mean over orders.
        last.append(Answer(1.0, shares.get(value.strip().casefold(), 0.0)))
        majority.append(judge(shares, value))
    return last, majority


def ask(memory, truth):
    answers = []
    for (subject, predicate), value in truth.items():
        belief = memory.get(subject, predicate)
        options = (*belief.support, *belief.alternatives)
        answers.append(judge({option.value: option.confidence for option in options}, value))
    return answers


def exchange(one, other):
    one.apply(other.delta(one.version()))
    other.apply(one.delta(other.version()))


def fused(claims, truth, confirmed):
    """Deal the claims to three replicas, sync, calibrate on one and read from another."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        admin = stack.enter_context(Memory.open(Path(folder, "a")))
        others = [stack.enter_context(admin.spawn(Path(folder, name))) for name in "bc"]
        dealt = random.Random(0).sample(claims, len(claims))
        for number, agent in enumerate([admin, *others]):
            with agent.batch() as batch:
                for subject, predicate, value, source in dealt[number::3]:
                    batch.believe(subject, predicate, value, origin=f"source:{source}")
        for other in (*others, others[0]):
            exchange(admin, other)
        before = ask(others[0], truth)

        with admin.batch() as batch:
            for (subject, predicate), value in confirmed.items():
                batch.believe(subject, predicate, value, origin="tool:check", markers=["confirmed"])
        started = time.process_time()
        admin.fleet.calibrate()
        seconds = time.process_time() - started
        for other in others:
            exchange(admin, other)
        after = ask(others[0], truth)
        if ask(others[1], truth) != after or {o.digest() for o in others} != {admin.digest()}:
            raise SystemExit("The replicas disagree.")
    return before, after, seconds


def binned(answers):
    bins = defaultdict(list)
    for answer in answers:
        bins[min(int(answer.confidence * BINS), BINS - 1)].append(answer)
    return bins


def score(answers):
    """Accuracy, and expected calibration error."""
    gaps = (sum(a.credit - a.confidence for a in group) for group in binned(answers).values())
    return fmean(a.credit for a in answers), sum(map(abs, gaps)) / len(answers)


def plot(results, path):
    """One reliability diagram for each set. A dot's area is its share of the answers."""
    import matplotlib

    matplotlib.use("agg")
    import matplotlib.pyplot as plt

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fusion", "font.size": 9})
    rows = -(-len(results) // 3)
    figure, grid = plt.subplots(
        rows, 3, figsize=(8, 2.5 * rows + 0.5), sharex=True, sharey=True, layout="constrained"
    )
    for axes, (name, methods) in zip(grid.flat, results.items(), strict=False):
        axes.plot([0, 1], [0, 1], color="0.8", linewidth=1)
        for method, colour in [("majority vote", "#d9822b"), ("calibrated", "#1f62a8")]:
            groups = [g for _, g in sorted(binned(methods[method]).items()) if len(g) >= 5]
            x = [fmean(answer.confidence for answer in group) for group in groups]
            y = [fmean(answer.credit for answer in group) for group in groups]
            sizes = [200 * len(group) / len(methods[method]) for group in groups]
            axes.plot(x, y, color=colour, linewidth=1, label=method)
            axes.scatter(x, y, sizes, color=colour)
        axes.set(title=name, xlim=(0, 1.05), ylim=(0, 1.05))
    grid.flat[0].legend(frameon=False)
    figure.supxlabel("confidence")
    figure.supylabel("share that was right")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def print_row(name, claims, scores, seconds):
    cells = [name, claims, *(f"{right:.3f} / {error:.3f}" for right, error in scores), seconds]
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--plot", type=Path, help="draw reliability diagrams (needs matplotlib)")
    parser.add_argument("--confirm", type=float, default=0.0, help="a share of the truth")
    parser.add_argument("--seed", type=int, default=0, help="chooses that share")
    options = parser.parse_args()
    root = options.data / "fusion" if (options.data / "fusion").is_dir() else options.data
    folders = sorted(path.parent for path in root.glob("*/claims.csv"))
    if not folders:
        parser.error(f"no folder in {root} holds a claims.csv")

    print("Each cell is accuracy / calibration error.\n")
    print(f"| set | claims | {' | '.join(METHODS)} | `calibrate()`, CPU s |\n|{'---|' * 7}")
    results = {}
    for folder in folders:
        claims = read_rows(folder / "claims.csv", "subject", "predicate", "value", "source")
        asked = {claim[:2] for claim in claims}
        labels = read_rows(folder / "truth.csv", "subject", "predicate", "value")
        truth = {label[:2]: label[2] for label in labels if label[:2] in asked}
        chosen = random.Random(options.seed).sample(
            sorted(truth), int(options.confirm * len(truth))
        )
        confirmed = {question: truth.pop(question) for question in chosen}
        before, after, seconds = fused(claims, truth, confirmed)
        answers = (*baselines(claims, truth), before, after)
        results[folder.name] = dict(zip(METHODS, answers, strict=True))
        print_row(folder.name, f"{len(claims):,}", map(score, answers), f"{seconds:.1f}")
    by_method = ([score(methods[method]) for methods in results.values()] for method in METHODS)
    print_row("**mean**", "", [map(fmean, zip(*s, strict=True)) for s in by_method], "")
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
