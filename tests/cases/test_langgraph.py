"""The LangGraph store, with a hosted embedder's limits and the SQL stores' options."""

import asyncio

import pytest

pytest.importorskip("langgraph")

from langgraph.store.base import PutOp

from crdt_memory import Invalid, Memory
from crdt_memory.langgraph import CrdtStore

NS = ("docs",)


def hosted(texts):
    """Refuses what OpenAI's embeddings do, at their worst of one token a byte."""
    sizes = [len(text.encode()) for text in texts]
    if not 0 < len(texts) <= 2048 or min(sizes) == 0 or max(sizes) > 8192 or sum(sizes) > 300_000:
        raise ValueError("400 Bad Request")
    return [[float("pizza" in text), 0.1] for text in texts]


ODD_TEXTS = {
    "empty": [""],
    "long": ["tea " * 10_000],
    "long, with no spaces": ["茶" * 14_000],
    "many": [f"tea {n}" for n in range(2100)],
    "many and long": [f"tea {n} " * 1000 for n in range(60)],
}


@pytest.mark.parametrize("kind", ODD_TEXTS)
def test_a_search_stays_within_an_embedders_limits(founder, kind):
    texts = [*ODD_TEXTS[kind], "pizza"]
    CrdtStore(founder).batch([PutOp(NS, str(n), {"text": text}) for n, text in enumerate(texts)])
    index = {"embed": hosted, "fields": ["text"]}
    found = CrdtStore(founder, index=index).search(NS, query="pizza", limit=2)
    assert [item.value["text"] for item in found] == ["pizza", texts[0]]
    awaited = asyncio.run(CrdtStore(founder, index=index).asearch(NS, query="pizza", limit=2))
    assert [item.key for item in awaited] == [item.key for item in found]


def test_so_does_one_through_the_memorys_own_embedder(tmp_path):
    with Memory.open(tmp_path / "agent", embedder=hosted) as memory:
        store = CrdtStore(memory)
        for text in ("", "tea " * 10_000, "pizza"):
            store.put(NS, text[:5], {"text": text}, index=["text"])
        assert store.search(NS, query="pizza")[0].key == "pizza"


def test_the_end_of_a_long_text_is_found_and_a_long_query_is_answered(founder):
    store = CrdtStore(founder, index={"embed": hosted, "fields": ["text"]})
    store.put(NS, "short", {"text": "tea"})
    store.put(NS, "long", {"text": "tea " * 10_000 + "pizza"})
    assert [item.key for item in store.search(NS, query="pizza " * 5000)] == ["long", "short"]


def test_a_rate_limit_loses_no_vector_that_was_made(founder):
    calls = []

    def limited(texts):
        calls.append(texts)
        if len(calls) == 2:
            raise ValueError("429 Too Many Requests")
        return hosted(texts)

    store = CrdtStore(founder, index={"embed": limited, "fields": ["text"]})
    texts = [*ODD_TEXTS["many and long"], "pizza"]
    store.batch([PutOp(NS, str(n), {"text": text}) for n, text in enumerate(texts)])
    with pytest.raises(ValueError, match="429"):
        store.search(NS, query="pizza")
    assert store.search(NS, query="pizza")[0].value == {"text": "pizza"}
    assert calls[2] == calls[1]


def test_a_dotted_filter_reaches_into_a_value(founder):
    store = CrdtStore(founder)
    store.put(NS, "pro", {"user": {"plan": "pro", "usage": {"seats": 9}}})
    store.put(NS, "free", {"user": {"plan": "free", "usage": {"seats": 1}}})
    store.put(NS, "flat", {"user.plan": "team", "user": "dana"})

    def keys(wanted):
        return [item.key for item in store.search(NS, filter=wanted)]

    assert keys({"user.plan": "pro"}) == keys({"user.usage.seats": {"$gt": 5}}) == ["pro"]
    assert keys({"user.plan": {"$ne": "pro"}}) == ["free", "flat"]
    assert keys({"user.plan": "team"}) == keys({"user.usage.seats": None}) == ["flat"]


def test_text_fields_say_what_is_embedded(founder):
    store = CrdtStore(founder, index={"embed": hosted, "text_fields": ["title"]})
    store.put(NS, "body", {"title": "tea", "body": "pizza"})
    store.put(NS, "title", {"title": "pizza", "body": "tea"})
    first, second = store.search(NS, query="pizza")
    assert (first.key, second.key) == ("title", "body") and second.score < 0.5


def test_an_update_cannot_leave_the_old_value_in_an_item(founder):
    CrdtStore(founder).put(NS, "door", {"code": "9921"})
    with pytest.raises(Invalid, match="put"):
        founder.update(founder.memories()[0], text="code: private")
