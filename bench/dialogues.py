"""A check of the pipeline, not of a model: the extractor replays the annotated changes.

Each turn goes to one of three replicas, drawn at random. They sync after a turn by chance, and at
the end. Then each must hold the annotated state, with no dispute, and `at=` must give
the state after each of the user's turns.

    python -m bench.dialogues --data DIR
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from bench.dialogues_data import USER, annotated_changes, equals_state, final_state, load
from crdt_memory import Memory

SYNC_CHANCES = [1, 0.25, 0]
START = datetime(2024, 3, 1, tzinfo=UTC)


def sync(replicas):
    hub, *others = replicas
    for source, target in [(other, hub) for other in others] + [(hub, other) for other in others]:
        assert target.apply(source.delta(target.version()))


def play(replicas, user, dialogue, chance, dice):
    views = [replica.view(user=user) for replica in replicas]
    states, counts = [], Counter()
    for minute, (turn, changes) in enumerate(annotated_changes(dialogue)):
        time = START + timedelta(minutes=minute)
        message = {"role": turn["role"], "content": turn["content"], "time": time}
        report = dice.choice(views).observe([message], extractor=lambda _, c=changes: c)
        counts["problems"] += len(report.problems)
        if "state" in turn:
            states.append((time, turn["state"]))
        if dice.random() < chance:
            sync(replicas)
    sync(replicas)
    held = [view.beliefs() for view in views]
    counts["right"] += all(equals_state(beliefs, final_state(dialogue)) for beliefs in held)
    counts["disputes"] += sum("disputed" in b.markers for beliefs in held for b in beliefs)
    slots = {slot for _, state in states for slot in state}
    for time, state in states:
        then = filter(None, (views[0].get(USER, slot, at=time) for slot in slots))
        counts["moments"] += 1
        counts["moments right"] += equals_state(then, state)
    return counts


def play_all(chance, numbered):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        first = stack.enter_context(Memory.open(Path(folder, "a")))
        replicas = [first, *(stack.enter_context(first.spawn(Path(folder, n))) for n in "bc")]
        played = (
            play(replicas, f"user-{n}", each, chance, random.Random(n)) for n, each in numbered
        )
        return sum(played, Counter())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True, help="the folder with bookings.jsonl")
    parser.add_argument("--limit", type=int, help="only this many dialogues")
    parser.add_argument("--sync", type=float, nargs="+", default=SYNC_CHANCES, help="its chances")
    parser.add_argument("--jobs", type=int, default=1, help="processes, each with its own fleet")
    given = parser.parse_args()
    dialogues, passed = load(given.data)[: given.limit], True
    print(f"{__doc__.splitlines()[0]}\n")
    print("| Chance of a sync | Final state right | Disputes | Right with `at=` | Problems |")
    print("|---|--:|--:|--:|--:|")
    shares = [list(enumerate(dialogues))[job :: given.jobs] for job in range(given.jobs)]
    for chance in given.sync:
        with ProcessPoolExecutor(given.jobs) as pool:
            total = sum(pool.map(partial(play_all, chance), shares), Counter())
        print(
            f"| {chance:g} | {total['right']} of {len(dialogues)} | {total['disputes']} "
            f"| {total['moments right']:,} of {total['moments']:,} | {total['problems']} |",
            flush=True,
        )
        passed &= total["right"] == len(dialogues) and not total["disputes"]
        passed &= total["moments right"] == total["moments"]
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
