"""The share of questions on a graph that get a whole proof, and what a crowded subject costs.

python bench/graph_recall.py --data DIR
"""

import argparse
import json
import re
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median

import apsw

from crdt_memory import Memory
from crdt_memory._recall.relevance import THRESHOLD

K, BUDGET = 10, 400


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@contextmanager
def relating(facts):
    with tempfile.TemporaryDirectory() as folder, Memory.open(Path(folder) / "agent") as memory:
        with memory.batch() as batch:
            for fact in facts:
                batch.relate(*fact)
        yield memory


def plain_bm25(facts):
    """SQLite's own ranking, with stemming, over each fact's words."""
    db = apsw.Connection(":memory:")
    db.execute("CREATE VIRTUAL TABLE facts USING fts5(text, tokenize=porter)")
    db.executemany("INSERT INTO facts VALUES (?)", [(" ".join(fact),) for fact in facts])

    def search(question):
        words = " OR ".join(f'"{word}"' for word in re.findall(r"[^\W_]+", question))
        query = "SELECT rowid FROM facts WHERE facts MATCH ? ORDER BY rank LIMIT ?"
        return {tuple(facts[row - 1]) for (row,) in db.execute(query, (words, K))}

    return search


def recalled(memory, question, **options):
    hits = memory.recall(question, k=K, budget=BUDGET, **options)
    ids = [id for hit in hits for id in hit.covers or [hit.id]]
    return {(claim.subject, claim.predicate, claim.value) for claim in map(memory.claim, ids)}


def proofs(folder):
    facts, questions = lines(folder / "facts.jsonl"), lines(folder / "questions.jsonl")
    with relating(facts) as memory:
        methods = {
            "plain BM25": plain_bm25(facts),
            "recall": lambda text: recalled(memory, text),
            f"min_relevance={THRESHOLD}": lambda t: recalled(memory, t, min_relevance=THRESHOLD),
        }
        for name, method in methods.items():
            share = fmean(
                any(found.issuperset(map(tuple, proof)) for proof in question["proofs"])
                for question in questions
                for found in [method(question["question"])]
            )
            print(f"{folder.name:<12}{name:<20}{share:.3f} of {len(questions)}", flush=True)


def crowding(count):
    """A subject with 20 relations, alone and then beside one with `count`, and that one."""

    def facts(name, size):
        yield from ((f"{name[0]}u{n}", "works_at", f"{name}corp") for n in range(size))
        yield from ((f"{name}shop", "sells", f"{name[0]}p{n}") for n in range(size))
        yield from ((f"{name}corp", "based_in", "oslo"), (f"{name}shop", "based_in", "rome"))

    queries = [
        "who works at {0}corp?",
        "where is the employer of {1}u7 based?",
        "what does {0}shop sell?",
        "where is the seller of {1}p7 based?",
    ]
    few = list(facts("oak", 20))
    print(f"{'CPU ms':<40}{'20, alone':>12}{'20, beside':>12}{count:>12,}")
    with relating(few) as small, relating([*few, *facts("elm", count)]) as large:
        for query in queries:
            cases = (small, "oak"), (large, "oak"), (large, "elm")
            times = (cpu_ms(memory, query.format(name, name[0])) for memory, name in cases)
            print(f"{query.format('X', 'X'):<40}" + "".join(f"{ms:12.1f}" for ms in times))


def cpu_ms(memory, query):
    times = []
    for turn in range(7):
        memory.believe("clock", "turn", turn)  # An agent writes between its recalls.
        start = time.process_time()
        memory.recall(query, k=K, budget=BUDGET)
        times.append(time.process_time() - start)
    return 1000 * median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, help="folders of facts.jsonl and questions.jsonl")
    parser.add_argument("--relations", type=int, default=20_000, help="of a crowded subject, or 0")
    options = parser.parse_args()
    for path in sorted(options.data.glob("**/facts.jsonl")) if options.data else ():
        proofs(path.parent)
    if options.relations:
        crowding(options.relations)


if __name__ == "__main__":
    main()
