"""The share of a question's evidence that is in the top 10, beside plain BM25 and plain vectors.

python bench/recall.py --data DIR
"""

from collections import defaultdict
from statistics import fmean

import apsw
import numpy as np
import recall_data

K = 10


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


def plain_vectors(chat, embedder):
    """The nearest by cosine, with each turn embedded as `speaker: text`."""
    texts = [f"{turn.get('speaker', '')}: {turn['text']}" for turn in chat.turns]
    vectors = np.array(embedder(texts))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    for query in embedder([question["question"] for question in chat.questions]):
        yield [chat.turns[index]["id"] for index in np.argsort(-(vectors @ query))[:K]]


def ours(chat, embedder):
    with recall_data.remembering(chat, embedder) as memory:
        for question in chat.questions:
            yield [hit.metadata["turn"] for hit in memory.recall(question["question"], k=K)]


def main():
    options = recall_data.parser(__doc__).parse_args()
    chats = recall_data.read_chats(options.data)
    categories = sorted({str(q.get("category")) for chat in chats for q in chat.questions})
    print(f"{sum(len(chat.questions) for chat in chats)} questions on {len(chats)} chats\n")
    print(f"{'recall@10':<28}{'all':>7}" + "".join(f"{'cat. ' + c:>8}" for c in categories))
    with recall_data.local_embedder(options.cache) as embedder:
        methods = {
            "plain BM25": plain_bm25,
            "plain vectors": lambda chat: plain_vectors(chat, embedder),
            "crdt-memory, no embedder": lambda chat: ours(chat, None),
            "crdt-memory, local embedder": lambda chat: ours(chat, embedder),
        }
        for name, method in methods.items():
            shares = defaultdict(list)
            for chat in chats:
                for question, found in zip(chat.questions, method(chat), strict=True):
                    share = recall_data.share_found(question, found)
                    shares[str(question.get("category"))].append(share)
            overall = fmean(share for some in shares.values() for share in some)
            columns = "".join(f"{fmean(shares[category]):>8.3f}" for category in categories)
            print(f"{name:<28}{overall:>7.3f}{columns}", flush=True)


if __name__ == "__main__":
    main()
