"""Slot accuracy of `observe` beside `ingest`, with a real model behind an OpenAI-compatible server.

Both get each exchange (the assistant's turn and the user's answer) as it happens or, with
`--whole`, the dialogue at once. Both get the same sentence that names the user and the service's
slots. Dialogues run shortest first until the time is up, and one that is cut off counts for
neither.

A slot is right if the final beliefs under its name, on any subject, hold only accepted spellings.
"Under any name" asks only that some belief holds the value.

    python -m bench.dialogues_model --data DIR --url http://127.0.0.1:8080/v1 --model NAME
"""

import argparse
import json
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

from bench.dialogues_data import USER, final_state, is_among, load
from crdt_memory import Memory, OpenAIExtractor


def exchanges(dialogue):
    turns = []
    for turn in dialogue["turns"]:
        name = {"name": USER} if turn["role"] == "user" else {}
        turns.append({"role": turn["role"], "content": turn["content"], **name})
        if name:
            yield turns
            turns = []


def play(memory, given, deadline, slots, job):
    number, dialogue, verb = job
    view, counts = memory.view(user=f"{verb}-{number}"), Counter()
    names = ", ".join(sorted(slots[dialogue["service"]]))
    guidance = f"The subject is {USER}. The predicates are: {names}."
    if verb == "ingest":
        guidance = f"{OpenAIExtractor(given.url, given.model).instructions}\n{guidance}"
    calls = list(exchanges(dialogue))
    for turns in [list(chain(*calls))] if given.whole else calls:
        if (left := deadline - time.monotonic()) <= 0:
            return None
        extractor = OpenAIExtractor(given.url, given.model, instructions=guidance, timeout=left)
        if verb == "observe":
            report = view.observe(turns, extractor=extractor)
        else:
            text = "\n".join(f"{t.get('name', t['role'])}: {t['content']}" for t in turns)
            report = view.ingest(text, extractor=extractor)
        if time.monotonic() > deadline:
            return None
        counts.update(calls=1, claims=len(report.claims), problems=len(report.problems))
        if given.log:
            stored = [claim.text for claim in report.claims]
            print(json.dumps([verb, turns, stored, report.problems]), file=given.log, flush=True)
    held = defaultdict(list)
    for belief in view.beliefs():
        held[belief.predicate] += belief.values
    values = [value for some in held.values() for value in some]
    for slot, spellings in final_state(dialogue).items():
        counts["slots"] += 1
        counts["right"] += bool(held[slot]) and all(is_among(v, spellings) for v in held[slot])
        counts["anywhere"] += any(is_among(value, spellings) for value in values)
    counts["values"] = len(values)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", required=True, help="the folder with bookings.jsonl")
    parser.add_argument("--url", required=True)
    parser.add_argument("--model", required=True)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--whole", action="store_true", help="one call for each dialogue")
    parser.add_argument("--jobs", type=int, default=1, help="requests at a time")
    parser.add_argument("--log", type=argparse.FileType("w"), help="a file for each call's outcome")
    given = parser.parse_args()
    dialogues, slots = load(given.data), defaultdict(set)
    for dialogue in dialogues:
        slots[dialogue["service"]].update(*(turn.get("state", ()) for turn in dialogue["turns"]))
    dialogues.sort(key=lambda dialogue: len(dialogue["turns"]))
    deadline, finished = time.monotonic() + 60 * given.minutes, 0
    totals = {"observe": Counter(), "ingest": Counter()}
    jobs = [(n, dialogue, verb) for n, dialogue in enumerate(dialogues) for verb in totals]
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(folder) as memory,
        ThreadPoolExecutor(given.jobs) as pool,
    ):
        scores = list(pool.map(partial(play, memory, given, deadline, slots), jobs))
    for pair in zip(scores[::2], scores[1::2], strict=True):
        if None not in pair:
            finished += 1
            for total, counts in zip(totals.values(), pair, strict=True):
                total.update(counts)
    print(f"{given.model}: {finished} dialogues in {given.minutes:g} minutes\n")
    print("| | Slots right | Under any name | Values held | Calls | Problems |")
    print("|---|--:|--:|--:|--:|--:|")
    for verb, n in totals.items():
        print(
            f"| `{verb}` | {n['right']} of {n['slots']} | {n['anywhere']} | {n['values']} "
            f"| {n['calls']} | {n['problems']} |"
        )


if __name__ == "__main__":
    main()
