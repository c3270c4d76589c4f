"""What a cross-encoder adds to recall, and what it costs. It needs torch and transformers.

python bench/recall_reranker.py --data DIR [--sample 200]
"""

import random
import time
from statistics import fmean

import recall_data
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from crdt_memory._recall.reranking import CANDIDATES

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
BATCH = 10


class CrossEncoder:
    def __init__(self):
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self.model = AutoModelForSequenceClassification.from_pretrained(MODEL).eval()
        self.seconds = []

    @torch.inference_mode()
    def __call__(self, query, texts):
        started, scores, ordered = time.process_time(), {}, sorted(texts, key=len)
        for at in range(0, len(ordered), BATCH):  # Texts of like length need little padding.
            batch = ordered[at : at + BATCH]
            inputs = self.tokenizer(
                [query] * len(batch), batch, padding=True, truncation=True, return_tensors="pt"
            )
            scores.update(zip(batch, self.model(**inputs).logits[:, 0].tolist(), strict=True))
        self.seconds.append(time.process_time() - started)
        return [scores[text] for text in texts]


def share(chats, embedder, reranker=None, k=10):
    shares = []
    for chat in chats:
        with recall_data.remembering(chat, embedder, reranker) as memory:
            for question in chat.questions:
                found = recall_data.turn_ids(memory.recall(question["question"], k=k))
                shares.append(recall_data.share_found(question, found))
    return fmean(shares)


def sampled(chats, count):
    questions = recall_data.questions_of(chats)
    chosen = random.Random(0).sample(questions, min(count or len(questions), len(questions)))
    some = (chat._replace(questions=[q for q in chat.questions if q in chosen]) for chat in chats)
    return [chat for chat in some if chat.questions]


def main():
    parser = recall_data.parser(__doc__)
    parser.add_argument("--sample", type=int, help="ask only so many of each set's questions")
    options = parser.parse_args()
    torch.set_num_threads(1)
    reranker = CrossEncoder()
    with recall_data.local_embedder(options.cache) as embedder:
        for name, chats in recall_data.read_sets(options.data).items():
            chats, reranker.seconds = sampled(chats, options.sample), []
            print(f"{name}, {len(recall_data.questions_of(chats))} questions")
            print(f"  local embedder    {share(chats, embedder):.3f}")
            print(f"  and the reranker  {share(chats, embedder, reranker):.3f}")
            print(f"  all candidates    {share(chats, embedder, k=CANDIDATES):.3f}")
            print(f"  CPU s a query     {fmean(reranker.seconds):.2f}", flush=True)


if __name__ == "__main__":
    main()
