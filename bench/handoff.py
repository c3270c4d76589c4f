"""The share of needed evidence that reaches the next agent, by the tokens it is given.

    python bench/handoff.py --data DIR [--plot docs/img/handoff.svg]

One agent remembers a chat and hands a second the task of answering one question. The baseline
passes on as much of the transcript's end as fits. Both are counted by the same token estimate.
"""

from collections import defaultdict
from pathlib import Path
from statistics import fmean

import recall_data

from crdt_memory._store.text import estimate_tokens

BUDGETS = (250, 500, 1000, 2000, 4000)
TAIL = "the transcript's tail"


def tail(chat, budget):
    kept = set()
    for turn in reversed(chat.turns):
        budget -= estimate_tokens(f"{turn.get('speaker', '')}: {turn['text']}\n")
        if budget < 0:
            break
        kept.add(turn["id"])
    return kept


def handed_over(chat, embedder):
    """For each question and budget, the share of the evidence in what the next agent reads."""
    with (
        recall_data.remembering(chat, embedder) as first,
        first.spawn(first.path.parent / "second") as second,
    ):
        for question in chat.questions:
            token = first.handoff("second", about=question["question"])
            for budget in BUDGETS:
                handoff = second.resume(token, budget=budget)
                assert estimate_tokens(handoff.render()) <= budget
                yield (
                    budget,
                    recall_data.share_found(question, recall_data.turn_ids(handoff.context)),
                )


def plot(results, path):
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "handoff"})
    figure, axes = pyplot.subplots(figsize=(6, 3.6), layout="constrained")
    for (name, shares), colour in zip(results.items(), ("C0", "C1", "grey"), strict=True):
        axes.plot(BUDGETS, shares, marker="o", label=name, color=colour)
    axes.set(xscale="log", ylim=(0, 1), xlabel="tokens passed on", ylabel="share of evidence")
    axes.set_xticks(BUDGETS, [f"{budget:,}" for budget in BUDGETS])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = recall_data.parser(__doc__)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    chats = recall_data.read_chats(options.data)
    results = {}
    with recall_data.local_embedder(options.cache) as embedder:
        for name, model in (("handoff, local embedder", embedder), ("handoff, no embedder", None)):
            shares = defaultdict(list)
            for chat in chats:
                for budget, share in handed_over(chat, model):
                    shares[budget].append(share)
            results[name] = [fmean(shares[budget]) for budget in BUDGETS]
    tails = [[(chat, tail(chat, budget)) for chat in chats] for budget in BUDGETS]
    results[TAIL] = [
        fmean(recall_data.share_found(q, kept) for chat, kept in each for q in chat.questions)
        for each in tails
    ]
    whole = fmean(sum(estimate_tokens(turn["text"]) for turn in chat.turns) for chat in chats)
    print(f"A whole chat is {whole:,.0f} tokens on average.\n")
    print(f"{'tokens':<26}" + "".join(f"{budget:>7,}" for budget in BUDGETS))
    for name, shares in results.items():
        print(f"{name:<26}" + "".join(f"{share:>7.3f}" for share in shares))
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
