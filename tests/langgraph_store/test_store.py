"""The LangGraph store in a real graph, across replicas, and on bad input."""

import asyncio
import random
import subprocess
import sys
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from typing import TypedDict

import pytest

pytest.importorskip("langgraph")

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.base import PutOp

from crdt_memory import Denied, Invalid, LimitExceeded, Profile
from crdt_memory._langgraph import item_index
from crdt_memory._langgraph.items import note_key
from crdt_memory.langgraph import CrdtStore
from tests.forge import files_holding, set_clock

NS = ("users", "dana")


class State(TypedDict):
    said: str
    known: list[str]


@dataclass
class Context:
    user: str


def listen(state: State, runtime: Runtime[Context]):
    if not state["said"].endswith("?"):
        runtime.store.put(("users", runtime.context.user), state["said"], {"text": state["said"]})
    return {}


def answer(state: State, runtime: Runtime[Context]):
    found = runtime.store.search(("users", runtime.context.user), query=state["said"], limit=1)
    return {"known": [item.value["text"] for item in found]}


async def answer_async(state: State, runtime: Runtime[Context]):
    namespace = ("users", runtime.context.user)
    found = await runtime.store.asearch(namespace, query=state["said"], limit=1)
    return {"known": [item.value["text"] for item in found]}


def graph_on(memory, last=answer):
    builder = StateGraph(State, context_schema=Context).add_sequence([listen, ("answer", last)])
    builder.add_edge(START, "listen")
    return builder.compile(store=CrdtStore(memory), checkpointer=InMemorySaver())


def value_of(store, key="k"):
    item = store.get(NS, key)
    listed = [found.value for found in store.search(NS) if found.key == key]
    assert listed == ([item.value] if item else [])
    return item and item.value["v"]


def test_what_a_graph_learns_on_one_replica_a_graph_on_another_knows(founder, spawn, merge):
    billing, config = spawn("billing"), {"configurable": {"thread_id": "1"}}
    for said in ("I live in Oslo", "I like pizza", "I own a cat"):
        graph_on(founder).invoke({"said": said}, config, context=Context("dana"))
    merge(founder, billing)
    graph, question = graph_on(billing, answer_async), {"said": "Who likes pizzas?"}
    for user, known in [("dana", ["I like pizza"]), ("eve", [])]:
        assert asyncio.run(graph.ainvoke(question, config, context=Context(user)))["known"] == known
    assert billing.recall("cat")[0].text == "text: I own a cat"


def test_concurrent_puts_resolve_alike_and_a_later_put_wins_whatever_its_clock(
    founder, spawn, merge
):
    billing = spawn("billing")
    ours, theirs = CrdtStore(founder), CrdtStore(billing)
    set_clock(founder, "2030-01-01")
    set_clock(billing, "2031-01-01")
    ours.put(NS, "k", {"v": "early"})
    theirs.put(NS, "k", {"v": "late"})
    assert (value_of(ours), value_of(theirs)) == ("early", "late")
    merge(founder, billing)
    assert value_of(ours) == value_of(theirs) == "late"
    assert ours.get(NS, "k") == theirs.get(NS, "k")
    ours.put(NS, "k", {"v": "last"})
    merge(founder, billing)
    assert value_of(ours) == value_of(theirs) == "last"


def test_a_delete_takes_all_it_saw_and_spares_a_concurrent_put(founder, spawn, merge):
    billing = spawn("billing")
    ours, theirs = CrdtStore(founder), CrdtStore(billing)
    for key in ("k", "other"):
        ours.put(NS, key, {"v": 1})
        theirs.put(NS, key, {"v": 2})
    merge(founder, billing)
    ours.delete(NS, "k")
    ours.delete(NS, "other")
    theirs.put(NS, "other", {"v": 3})
    merge(founder, billing)
    for store in (ours, theirs):
        assert (value_of(store), value_of(store, "other")) == (None, 3)


def test_an_item_keeps_its_time_of_creation(founder):
    store = CrdtStore(founder)
    for year in ("2030", "2031"):
        set_clock(founder, f"{year}-01-01")
        store.put(NS, "k", {"v": year})
    item = store.get(NS, "k")
    assert (item.created_at.year, item.updated_at.year) == (2030, 2031)


def test_a_users_store_overlays_the_shared_one_and_reaches_nobody_else(founder):
    shared, dana, eve = (
        CrdtStore(view) for view in (founder, founder.view(user="dana"), founder.view(user="eve"))
    )
    shared.put(NS, "k", {"v": "shared"})
    dana.put(NS, "k", {"v": "hers"})
    dana.put(("diary",), "k", {"v": "hers"})
    assert [value_of(store) for store in (shared, dana, eve)] == ["shared", "hers", "shared"]
    assert shared.list_namespaces() == eve.list_namespaces() == [NS]
    assert [item.value for item in eve.search((), query="hers")] == [{"v": "shared"}]
    dana.delete(NS, "k")
    assert value_of(dana) == "shared"
    with pytest.raises(Denied):
        dana.delete(NS, "k")


def test_an_unverified_origin_cannot_overwrite_a_trusted_item(founder):
    CrdtStore(founder).put(NS, "k", {"v": 1})
    with pytest.raises(Denied, match="overwrite"):
        CrdtStore(founder.view(origin="web:example.org")).put(NS, "k", {"v": 2})


def test_quarantine_and_erasure_reach_the_store(founder):
    store = CrdtStore(founder)
    store.put(NS, "k", {"v": "sound"})
    CrdtStore(founder.view(origin="tool:crm")).put(NS, "k", {"v": "poison"})
    assert value_of(store) == "poison"
    founder.guard.quarantine(origin="tool:crm", reason="test")
    assert value_of(store) == "sound"
    hers = CrdtStore(founder.view(user="dana"))
    hers.put(NS, "k", {"v": "swordfish"})
    assert value_of(hers) == "swordfish"
    founder.erase(user="dana")
    assert (value_of(hers), files_holding(founder.path, "swordfish")) == ("sound", [])


def test_items_expire_in_minutes_and_reading_does_not_extend_them(founder):
    store = CrdtStore(founder, ttl={"default_ttl": 10})
    set_clock(founder, "2030-01-01T00:00")
    store.put(NS, "k", {"v": 1})
    store.put(NS, "brief", {"v": 2}, ttl=0.5)
    store.put(("kept",), "k", {"v": 3}, ttl=None)
    set_clock(founder, "2030-01-01T00:09")
    assert (value_of(store), value_of(store, "brief")) == (1, None)
    set_clock(founder, "2030-01-01T00:11")
    assert (value_of(store), store.list_namespaces()) == (None, [("kept",)])
    with pytest.raises(Invalid, match="refresh"):
        CrdtStore(founder, ttl={"refresh_on_read": True})


@pytest.mark.parametrize("indexed", [False, True])
def test_a_query_searches_only_the_indexed_fields(founder, indexed):
    async def embed(texts):
        return [[float("pizza" in text), 1.0] for text in texts]

    store = CrdtStore(founder, index={"embed": embed} if indexed else None)
    store.put(NS, "hidden", {"a": "pizza"}, index=False)
    store.put(NS, "other", {"a": "pizza", "b": "tea"}, index=["b"])
    for key in ("twin", "twin too"):
        store.put(NS, key, {"a": "rain\npizza"})
    found = asyncio.run(store.asearch(NS, query="pizza"))
    assert {item.key for item in found[:2]} == {"twin", "twin too"}
    assert {item.key for item in found if item.score is None} == (
        {"hidden"} if indexed else {"hidden", "other"}
    )


def test_a_query_looks_past_the_better_matches_that_the_filter_drops(founder):
    store = CrdtStore(founder)
    store.put(NS, "no match", {"text": "tea", "keep": True})
    store.batch(PutOp(NS, f"{n}", {"text": f"pizza pizza {n}"}) for n in range(50))
    store.put(NS, "wanted", {"text": "once had a pizza, and much else besides", "keep": True})
    assert store.search(NS, query="pizza", filter={"keep": True}, limit=1)[0].key == "wanted"


def test_the_pages_of_a_query_give_each_item_once_whatever_the_views_profile(founder):
    choose, words = random.Random(1), ["pizza", "tea", "rain", "oslo", "cat", "dog", "red"]
    texts = (" ".join(choose.choices(words, k=choose.randint(2, 9))) for _ in range(120))
    store = CrdtStore(founder.view(profile=Profile(budget=30)))
    for key, text in enumerate(texts):
        set_clock(founder, datetime(2030, 1, 1) + timedelta(hours=key))
        store.put(NS, key, {"text": text})
    whole = store.search(NS, query="pizza cat", limit=2**62)
    pages = (store.search(NS, query="pizza cat", offset=at) for at in range(0, 120, 10))
    assert [item.key for page in pages for item in page] == [item.key for item in whole]
    scores = [i.score for i in whole if {"pizza", "cat"} & set(i.value["text"].split())]
    assert scores == sorted(scores, reverse=True)


def test_a_text_is_embedded_once_and_its_vector_goes_with_it(founder):
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return [[1.0, len(text)] for text in texts]

    store = CrdtStore(founder, index={"embed": embed, "fields": ["v"]})
    for value in ({"v": "one"}, {"v": "one", "seen": True}, {"v": "two"}, None, {"v": "two"}):
        store.batch([PutOp(NS, "k", value)])
        store.search(NS, query="?")
        founder.rebuild()
    assert [text for text in embedded if text != "?"] == ["one", "two", "two"]


def test_users_share_one_reading_of_the_shared_items(founder, monkeypatch):
    CrdtStore(founder.view(origin="web:example.org")).put(NS, "k", {"v": 1})
    shared, dana = CrdtStore(founder), CrdtStore(founder.view(user="dana"))
    assert value_of(shared) == 1
    with monkeypatch.context() as patch:
        patch.setattr(item_index, "parse", None)
        assert value_of(dana) == 1
    dana.delete(NS, "k")
    assert (value_of(dana), dana.list_namespaces(), value_of(shared)) == (None, [], 1)


def test_an_item_is_stored_as_the_first_release_stored_it(founder):
    """Peers and old replicas hold these notes, so their form must never change."""
    set_clock(founder, "2030-01-01")
    CrdtStore(founder).put(("users", "é"), "k", {"a": "pizza", "b": [1]}, index=["a"])
    (hit,) = founder.recall("pizza")
    assert (hit.text, hit.layer) == ("pizza", "semantic")
    assert hit.key == "langgraph:" + sha256(b'["users", "\\u00e9", "k"]').hexdigest()
    assert hit.metadata == {
        "store": "langgraph",
        "namespace": ["users", "é"],
        "key": "k",
        "value": {"a": "pizza", "b": [1]},
        "fields": ["a"],
        "created": pytest.approx(1_893_456_000_000_000, abs=100),
    }


def test_an_odd_value_fails_no_search_and_dates_compare_as_text(founder):
    store = CrdtStore(founder)
    for key, value in enumerate([None, [], "2026-03-01", "2025-03-01", 7]):
        store.put(NS, key, {"v": value})
    assert [item.key for item in store.search(NS, filter={"v": {"$gt": 5}})] == ["4"]
    assert [item.key for item in store.search(NS, filter={"v": {"$gt": "2026-01-01"}})] == ["2"]


def test_changing_a_returned_value_changes_nothing_stored(founder):
    store = CrdtStore(founder)
    store.put(NS, "k", {"v": [1]})
    store.search(NS)[0].value["v"].append(2)
    assert value_of(store) == [1]


def test_a_note_that_only_looks_like_an_item_is_skipped(founder):
    store = CrdtStore(founder)
    sound = {"namespace": list(NS), "key": "k", "value": {"v": 1}, "created": 0, "later": 1}
    faults = [{"namespace": [7]}, {"key": "other"}, {"value": 1}, {"created": 2**62}]
    for fault in [*faults, {"fields": [1]}, {}]:
        founder.remember("x", key=note_key(NS, "k"), metadata={**sound, **fault})
        assert value_of(store) == (None if fault else 1)


@pytest.mark.parametrize(
    ("bad", "error", "cause"),
    [
        (PutOp(NS, "bad", {"v": datetime(2030, 1, 1)}), Invalid, "JSON value"),
        (PutOp(NS, "bad", "text"), Invalid, "must be a dict"),
        (PutOp(NS, "bad", {"v": "\ud800"}), Invalid, "surrogate"),
        (PutOp(NS, "bad", {"v": "x" * 250_000}), LimitExceeded, "256 KiB"),
        (PutOp(NS, "bad", {}, ttl=-1), Invalid, "ttl"),
        (PutOp(NS, "bad", {}, ttl=timedelta(minutes=5)), Invalid, "minutes"),
        (PutOp(NS, "bad", {}, ttl="5m"), Invalid, "minutes"),
        (PutOp("users", "bad", {}), Invalid, "comma"),
        ("put", Invalid, "not a store operation"),
    ],
)
def test_a_bad_op_is_refused_with_its_whole_batch(founder, bad, error, cause):
    store = CrdtStore(founder)
    with pytest.raises(error, match=cause):
        store.batch([PutOp(NS, "k", {"v": 1}), bad])
    assert store.search(()) == []


def test_other_bad_arguments_are_refused(founder):
    store = CrdtStore(founder)
    store.put(NS, "k", {})
    with pytest.raises(Invalid, match="no filter operator"):
        store.search(NS, filter={"v": {"$in": [1]}})
    with pytest.raises(Invalid, match="limit"):
        store.search(NS, limit=-1)
    with pytest.raises(Invalid, match="not a memory"):
        CrdtStore("a/path")
    with pytest.raises(Invalid, match="depth"):
        store.list_namespaces(max_depth="2")
    with pytest.raises(Invalid, match="comma"):
        store.list_namespaces(prefix="users")
    for options in ({"ttl": 5}, {"ttl": {"default_ttl": -1}}, {"index": {"dims": 3}}, {"index": 1}):
        with pytest.raises(Invalid, match=next(iter(options))):
            CrdtStore(founder, **options)
    ragged = CrdtStore(founder, index={"embed": lambda texts: [[1.0] * len(t) for t in texts]})
    with pytest.raises(Invalid, match="width"):
        ragged.search(NS, query="pizza")


def test_a_missing_extra_says_how_to_install_it():
    code = "import sys; sys.modules['langgraph'] = None; import crdt_memory.langgraph"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'crdt-memory[langgraph]'" in ran.stderr
