"""The recall that is lost by pruning half of a store, beside archiving half at random.

    python bench/prune.py --data DIR

Every other question is scored. The rest are only asked, in the "after use" row, before pruning.
"""

import random
from collections import defaultdict
from statistics import fmean

import recall_data

RANDOM_DRAWS = 3


def scores(memory, questions, archived=()):
    memory.archive(archived)
    shares = [
        recall_data.share_found(q, recall_data.turn_ids(memory.recall(q["question"])))
        for q in questions
    ]
    memory.restore(archived)
    return shares


def main():
    options = recall_data.parser(__doc__).parse_args()
    results = defaultdict(list)
    with recall_data.local_embedder(options.cache) as embedder:
        for chat in recall_data.read_chats(options.data):
            asked, scored = chat.questions[::2], chat.questions[1::2]
            with recall_data.remembering(chat, embedder) as memory:
                # All choices are made before any scored question is asked, as asking counts as use.
                everything = memory.prune(keep=0, dry_run=True).archived
                unused = memory.prune(keep=0.5, dry_run=True).archived
                for question in asked:
                    memory.recall(question["question"])
                used = memory.prune(keep=0.5, dry_run=True).archived
                results["nothing pruned"] += scores(memory, scored)
                results["prune, after use"] += scores(memory, scored, used)
                results["prune, never used"] += scores(memory, scored, unused)
                for seed in range(RANDOM_DRAWS):
                    drawn = random.Random(seed).sample(everything, len(unused))
                    results["at random"] += scores(memory, scored, drawn)
    whole = fmean(results["nothing pruned"])
    print(f"{len(results['nothing pruned'])} questions, local embedder\n")
    print(f"{'':<20}{'recall@10':>10}{'lost':>7}")
    for name, shares in results.items():
        print(f"{name:<20}{fmean(shares):>10.3f}{1 - fmean(shares) / whole:>7.0%}")


if __name__ == "__main__":
    main()
