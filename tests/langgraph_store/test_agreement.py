"""Random operations give the same answers as LangGraph's own `InMemoryStore`.

Set CRDT_MEMORY_STORE_SEEDS for a longer run.
"""

import asyncio
import os
import random

import pytest

pytest.importorskip("langgraph")

from langgraph.store.base import GetOp, Item, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from crdt_memory.langgraph import CrdtStore

SEEDS = int(os.environ.get("CRDT_MEMORY_STORE_SEEDS", "6"))
LABELS = ["users", "Users", "é", "e\u0301", "a/b"]
KEYS = ["k", "K", "", " k", "世界", "k" * 2000]
WORDS = ["pizza", "tea", "rain", "😀", "世界", "line\nbreak"]


def embed(texts):
    """Unrelated texts get unrelated vectors, so only equal texts tie."""
    return [[random.Random(f"{n}{text}").uniform(-1, 1) for n in range(4)] for text in texts]


class Chooser(random.Random):
    def namespace(self, least=1, labels=LABELS):
        return tuple(self.choices(labels[: self.choice([1, 2, 9])], k=self.randint(least, 3)))

    def anything(self, depth=0):
        return self.choice(
            [
                lambda: self.choice([None, True, False, 0, 1, 1.0, -2.5, 2**60, "", "1"]),
                lambda: self.choice(WORDS),
                lambda: [self.anything(depth + 1) for _ in range(self.randint(0, 2))],
                lambda: {key: self.anything(depth + 1) for key in self.sample("xy", 1)},
            ][: 4 if depth < 2 else 2]
        )()

    def value(self):
        text = f"{' '.join(self.choices(WORDS, k=2))} {self.random()}"
        return {"text": text, "n": self.randint(0, 4), "any": self.anything()}

    def filter(self):
        tests = [
            ("n", self.randint(0, 4)),
            ("n", {self.choice(["$gt", "$gte", "$lt", "$lte"]): self.choice([1, 2.5, "3"])}),
            ("n", {"$gte": 1, "$ne": 2}),
            ("any", self.anything()),
            ("any", {self.choice(["$eq", "$ne"]): self.anything()}),
            ("absent", None),
        ]
        return dict(self.sample(tests, self.choice([0, 0, 1, 1, 2])))

    def page(self):
        return {"limit": self.choice([0, 1, 3, 10, 100]), "offset": self.choice([0, 0, 0, 1, 4])}

    def op(self, queries):
        kind = self.choices(["put", "delete", "get", "search", "list"], [6, 2, 3, 4, 2])[0]
        if kind == "search":
            query = self.choice([None, *WORDS[:2]]) if queries else None
            return SearchOp(self.namespace(0), self.filter(), query=query, **self.page())
        if kind == "list":
            sides = self.sample(["prefix", "suffix"], self.randint(0, 2))
            conditions = [MatchCondition(s, self.namespace(0, ["*", *LABELS])) for s in sides]
            return ListNamespacesOp(tuple(conditions), self.choice([None, 1, 2]), **self.page())
        address = (self.namespace(), self.choice(KEYS))
        if kind == "get":
            return GetOp(*address)
        return PutOp(*address, self.value() if kind == "put" else None)


class Reference(InMemoryStore):
    """But for one quirk: it lists, and sorts by, namespaces that were only read or are empty."""

    def __init__(self, **options):
        super().__init__(**options)
        self.begun = {}

    def batch(self, ops):
        results = [self.alone(op) if not isinstance(op, PutOp) else None for op in ops]
        puts = {(op.namespace, op.key): op for op in ops if isinstance(op, PutOp)}
        self.begun |= {op.namespace: None for op in puts.values() if op.value is not None}
        super().batch(puts.values())
        return results

    def alone(self, op):
        held = {name: self._data[name] for name in self.begun if self._data[name]}
        self._data.clear()
        self._data.update(held)
        return super().batch([op])[0]


def plain(result):
    if isinstance(result, list):
        return [plain(each) for each in result]
    if not isinstance(result, Item):
        return result
    score = getattr(result, "score", None)
    return result.namespace, result.key, repr(result.value), score and round(score, 9)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_batches_agree_in_values_order_and_scores(founder, spawn, merge, seed):
    choose = Chooser(seed)
    index = [None, {"embed": embed}, {"embed": embed, "fields": ["text"]}][seed % 3]
    reference, agents = Reference(index=index), [founder, spawn("billing")]
    stores = [CrdtStore(agent, index=index) for agent in agents]
    store, found = stores[0], 0
    for _ in range(150):
        if choose.random() < 0.1:
            merge(*agents)
            store = choose.choice(stores)
        ops = [choose.op(queries=index is not None) for _ in range(choose.choice([1, 1, 2, 6]))]
        results = asyncio.run(store.abatch(ops)) if choose.random() < 0.1 else store.batch(ops)
        assert plain(results) == plain(reference.batch(ops)), ops
        found += sum(map(bool, results))
    assert found > 30


def test_with_no_index_a_query_only_reorders_the_same_items(founder):
    choose, reference, store = Chooser(0), Reference(), CrdtStore(founder)
    puts = [op for op in (choose.op(False) for _ in range(150)) if isinstance(op, PutOp)]
    for each in (reference, store):
        each.batch(puts)
    for _ in range(20):
        word = choose.choice(WORDS[:3])
        op = SearchOp(choose.namespace(0), choose.filter(), limit=100, query=word)
        (ours,), (theirs,) = store.batch([op]), reference.batch([op])
        assert sorted(p[:3] for p in plain(ours)) == sorted(p[:3] for p in plain(theirs))
        matches = [word in repr(item.value) for item in ours]
        assert matches == sorted(matches, reverse=True) == [i.score is not None for i in ours]
