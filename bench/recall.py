"""The share of a question's evidence that is in the top 10, beside plain BM25.

    python bench/recall.py --data DIR [--no-vectors]

Each set's questions are also put to the other set's chats, where the right answer is nothing.
"""

import random
from collections import defaultdict
from statistics import fmean

import apsw
import recall_data

from crdt_memory._recall.relevance import THRESHOLD

K = 10
STRAYS = 50  # For each chat.


def plain_bm25(chat):
    """SQLite's own ranking, with stemming, over each turn's speaker and text."""
    db = apsw.Connection(":memory:")
    db.execute("CREATE VIRTUAL TABLE turns USING fts5(id UNINDEXED, text, tokenize=porter)")
    rows = [(turn["id"], f"{turn.get('speaker', '')} {turn['text']}") for turn in chat.turns]
    db.executemany("INSERT INTO turns VALUES (?, ?)", rows)
    for question in chat.questions:
        words = "".join(c if c.isalnum() else " " for c in question["question"]).split()
        query = "SELECT id FROM turns WHERE turns MATCH ? ORDER BY rank LIMIT ?"
        yield [turn for (turn,) in db.execute(query, (" OR ".join(f'"{w}"' for w in words), K))]


def ours(chats, strays, embedder):
    """What is found for each question, the same at the threshold, and which strays get nothing."""
    found, kept, empty, chance = [], [], [], random.Random(0)
    for chat in chats:
        with recall_data.remembering(chat, embedder) as memory:
            for question in chat.questions:
                for results, least in ((found, None), (kept, THRESHOLD)):
                    hits = memory.recall(question["question"], k=K, min_relevance=least)
                    results.append([hit.metadata["turn"] for hit in hits])
            for stray in chance.sample(strays, min(STRAYS, len(strays))):
                empty.append(not memory.recall(stray["question"], min_relevance=THRESHOLD))
    return found, kept, empty


def report(name, questions, found):
    shares = defaultdict(list)
    for question, turns in zip(questions, found, strict=True):
        shares[str(question.get("category"))].append(recall_data.share_found(question, turns))
    overall = fmean(share for some in shares.values() for share in some)
    columns = "".join(f"{fmean(shares[category]):>8.3f}" for category in sorted(shares))
    print(f"{name:<28}{overall:>7.3f}{columns}", flush=True)


def measure(chats, strays, embedder):
    questions = recall_data.questions_of(chats)
    categories = sorted({str(question.get("category")) for question in questions})
    print(f"{'recall@10':<28}{'all':>7}" + "".join(f"{name[:7]:>8}" for name in categories))
    report("plain BM25", questions, [turns for chat in chats for turns in plain_bm25(chat)])
    for model in (None, embedder) if embedder else (None,):
        found, kept, empty = ours(chats, strays, model)
        report(f"crdt-memory, {'local' if model else 'no'} embedder", questions, found)
        report(f"  min_relevance={THRESHOLD}", questions, kept)
        if empty:
            print(f"{'  strays that get nothing':<28}{fmean(empty):>7.3f}")


def main():
    parser = recall_data.parser(__doc__)
    parser.add_argument("--no-vectors", action="store_true", help="leave out the embedder")
    options = parser.parse_args()
    sets = recall_data.read_sets(options.data)
    with recall_data.local_embedder(options.cache) as embedder:
        for name, chats in sets.items():
            others = [chat for other in sets if other != name for chat in sets[other]]
            print(f"\n{name}: {len(recall_data.questions_of(chats))} questions, {len(chats)} chats")
            strays = recall_data.questions_of(others)
            measure(chats, strays, None if options.no_vectors else embedder)


if __name__ == "__main__":
    main()
