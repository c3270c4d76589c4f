"""How much of a question's evidence `context` holds, beside `recall` with the same budget.

DIR holds chats between a user and an assistant, as `recall_data.py` describes them. Only questions
on standing instructions and preferences are asked.
"""

import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

from recall_data import parser, read_sets, share_found

from crdt_memory import Memory

BUDGETS = (500, 2000)
CATEGORIES = ("instruction_following", "preference_following")


def remember(view, chat):
    """Under the origins that `observe` gives to turns."""
    with view.batch() as batch:
        for turn in chat.turns:
            batch.remember(
                turn["text"],
                thread=turn["thread"],
                speaker=turn["speaker"],
                occurred_at=turn["time"],
                origin=None if turn["speaker"] == "user" else "assistant:model",
                metadata={"turn": turn["id"]},
            )


def main():
    shares = defaultdict(list)
    sets = read_sets(parser(__doc__).parse_args().data)
    for chat in sets.get("assistant") or next(iter(sets.values())):
        with tempfile.TemporaryDirectory() as folder, Memory.open(Path(folder, "m")) as memory:
            view = memory.view(user="dana")
            remember(view, chat)
            for question in (q for q in chat.questions if q["category"] in CATEGORIES):
                for budget in BUDGETS:
                    query = question["question"]
                    for verb, hits in (
                        ("recall", view.recall(query, k=budget // 25 + 1, budget=budget)),
                        ("context", view.context(query, budget=budget)),
                    ):
                        found = {hit.metadata.get("turn") for hit in hits}
                        row = question["category"], budget, verb
                        shares[row].append(share_found(question, found))
    if not shares:
        raise SystemExit(f"No question there has a category of {' or '.join(CATEGORIES)}.")
    for (category, budget, verb), each in sorted(shares.items()):
        print(f"{category:22} {budget:5} tokens  {verb:8} {mean(each):.3f} of {len(each)}")


if __name__ == "__main__":
    main()
