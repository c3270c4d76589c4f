"""Leave one set out: choose the ranking's weights on the other sets, and measure on that one.

    python bench/recall_weights.py --data DIR

The weights start at zero, and are chosen one at a time, in one pass, with no embedder.
"""

from contextlib import ExitStack
from statistics import fmean

import recall_data

from crdt_memory._recall import signals

CHOICES = {
    "NAMED": (0.5, 1.0),
    "DATE": (0.5, 1.0),
    "NEIGHBOURS": tuple(tuple((at, weight) for at in (-1, 1, -2, 2)) for weight in (0.15, 0.3)),
    "NEARBY": (0.3, 0.6),
    "THREAD": (0.3, 0.6),
    "LENGTH": (0.05, 0.1),
    "WORDY": (0.5, 1.0),
}
ZERO = dict.fromkeys(CHOICES, 0.0) | {"NEIGHBOURS": tuple((at, 0.0) for at in (-1, 1, -2, 2))}


def share(asked, weights):
    vars(signals).update(weights)
    return fmean(
        recall_data.share_found(q, recall_data.turn_ids(memory.recall(q["question"])))
        for memory, q in asked
    )


def chosen_on(asked):
    weights, best = ZERO, share(asked, ZERO)
    for name, values in CHOICES.items():
        for value in values:
            if (found := share(asked, trial := weights | {name: value})) <= best:
                break
            weights, best = trial, found
    return weights, best


def main():
    sets = recall_data.read_sets(recall_data.parser(__doc__).parse_args().data)
    if len(sets) < 2:
        raise SystemExit("This needs both DIR/recall and DIR/assistant.")
    with ExitStack() as stack:
        asked = {name: [] for name in sets}
        for name, chats in sets.items():
            for chat in chats:
                memory = stack.enter_context(recall_data.remembering(chat, None))
                asked[name] += [(memory, question) for question in chat.questions]
        for name in sets:
            weights, best = chosen_on([x for other in sets if other != name for x in asked[other]])
            print(f"{name} left out: {share(asked[name], weights):.3f}, and {best:.3f} on the rest")
            print(f"  {weights}", flush=True)


if __name__ == "__main__":
    main()
