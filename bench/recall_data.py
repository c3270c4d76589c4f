"""What the recall, handoff and pruning benchmarks share: the chats, the embedder and the score.

DIR (or DIR/recall and DIR/assistant) holds one folder for each chat, with `turns.jsonl` (id,
thread, speaker, time, text) and `questions.jsonl` (question, category, and evidence: turn ids).
"""

import argparse
import json
import pickle
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from crdt_memory import Memory
from crdt_memory._recall.local_embedder import LocalEmbedder


class Chat(NamedTuple):
    turns: list[dict]
    questions: list[dict]


def parser(description):
    parser = argparse.ArgumentParser(description=description.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of chats")
    parser.add_argument("--cache", type=Path, help="a file to keep vectors in between runs")
    return parser


def read_chats(data):
    def lines(path):
        return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]

    root = data / "recall" if (data / "recall").is_dir() else data
    folders = sorted(path.parent for path in root.glob("*/turns.jsonl"))
    if not folders:
        raise SystemExit(f"{root} has no folder with a turns.jsonl.")
    return [
        Chat(lines(f / "turns.jsonl"), [q for q in lines(f / "questions.jsonl") if q["evidence"]])
        for f in folders
    ]


def read_sets(data):
    """The chats of DIR/recall and DIR/assistant by name, or else DIR's own."""
    folders = [folder for name in ("recall", "assistant") if (folder := data / name).is_dir()]
    return {folder.name: read_chats(folder) for folder in folders or [data]}


def questions_of(chats):
    return [question for chat in chats for question in chat.questions]


@contextmanager
def local_embedder(cache):
    """What `embedder="local"` uses, embedding each text once however many replicas ask."""
    known = pickle.loads(cache.read_bytes()) if cache and cache.exists() else {}
    model, before = LocalEmbedder(), len(known)

    def embed(texts):
        if new := [text for text in texts if text not in known]:
            known.update(zip(new, model(new), strict=True))
        return [known[text] for text in texts]

    yield embed
    if cache and len(known) > before:
        cache.write_bytes(pickle.dumps(known))


@contextmanager
def remembering(chat, embedder, reranker=None):
    """A new agent that has remembered each turn of the chat."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Memory.open(Path(folder, "first"), embedder=embedder, reranker=reranker) as memory,
    ):
        with memory.batch() as batch:
            for turn in chat.turns:
                if turn["text"].strip():
                    batch.remember(
                        turn["text"],
                        thread=turn.get("thread"),
                        speaker=turn.get("speaker"),
                        occurred_at=turn.get("time"),
                        metadata={"turn": turn["id"]},
                    )
        yield memory


def turn_ids(hits):
    """The turns that were returned whole. An excerpt may have missed the point, so is left out."""
    return {hit.metadata["turn"] for hit in hits if "…" not in (hit.text[0], hit.text[-1])}


def share_found(question, found):
    evidence = set(question["evidence"])
    return len(evidence.intersection(found)) / len(evidence)
