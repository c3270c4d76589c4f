"""The indexes follow the log and the clock, and no recall waits for a writer."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import pytest

from crdt_memory import CrdtMemoryError, Memory
from crdt_memory._recall import postings
from crdt_memory._recall.indexing import read_indexed
from crdt_memory._recall.resolver import Resolver
from crdt_memory._store.text_rows import RANKED_KINDS
from tests.forge import set_clock


def indexed(view, at=None):
    with read_indexed(view._viewpoint, at) as (_, indexes):
        return [{passage.id for passage in index.read_all()} for index in indexes]


def with_hits(view):
    """The ops that give a hit, asking the lens about each op in the store."""
    with view._viewpoint.read() as lens:
        resolver = Resolver(lens, view._viewpoint)
        ops = lens.unjudged.numbered(range(1, lens.replica.log.cursor().op + 1))
        return {op.id for op in ops if op.kind in RANKED_KINDS and resolver.resolve(op)}


def act(chance, memory, claims):
    view = chance.choice([memory, memory, memory.view(user="dana")])
    options = {"origin": chance.choice([None, None, "tool:a", "web:x"])}
    if claims and chance.random() < 0.3:
        options["because"] = [chance.choice(claims)]
    if chance.random() < 0.2:
        options["ttl"] = 86_400 * 365
    subject, value = chance.choice("ab"), chance.choice("xyz")
    date = chance.choice([None, None, f"{chance.randint(2028, 2034)}-06-01"])
    if chance.random() < 0.3 and claims:
        mark = chance.choice([view.retract, view.archive, view.restore, memory.erase])
        target = chance.choice(claims)
        mark(claim=target) if mark == memory.erase else mark(target)
    elif chance.random() < 0.4:
        claims.append(view.remember(value, key=chance.choice([None, subject]), **options).id)
    else:
        write = chance.choice([view.believe, view.revise])
        claims.append(write(subject, "p", value, valid_from=date, **options).id)


@pytest.mark.parametrize("seed", range(8))
def test_the_indexes_hold_what_gives_hits_whatever_happens(founder, spawn, merge, seed):
    chance, other, claims = random.Random(seed), spawn("other"), []
    for step in range(70):
        if step % 10 == 0:
            year = chance.randint(2029, 2035)
            set_clock(founder, f"{year}-01-01T00:{step // 10:02}")
            merge(founder, other)
        if step == 40:
            founder.guard.quarantine(origin="tool:a", reason="wrong")
        with suppress(CrdtMemoryError):
            act(chance, chance.choice([founder, founder, other]), claims)
        (shared,), (_, own) = indexed(founder.view()), indexed(dana := founder.view(user="dana"))
        assert shared == with_hits(founder.view()), step
        assert shared | own >= with_hits(dana), step
    assert len(claims) > 25


def test_dead_history_is_not_indexed_but_at_finds_it(founder):
    set_clock(founder, "2030-01-01")
    for number in range(5):
        founder.believe("deploy", "status", f"step {number}")
        founder.remember(f"deploy step {number}", key="deploy")
    founder.remember("deploy window", ttl=86_400 * 2)
    assert len(founder.recall("deploy")) == 3
    set_clock(founder, "2031-01-01")
    assert [len(ids) for ids in indexed(founder.view())] == [2]
    assert founder.recall("window", at="2030-01-02")[0].text == "deploy window"


def test_a_small_index_counts_words_as_sqlite_does(founder, monkeypatch):
    for text in ("late late refund", "acme-refund is late", "refund acme", "東京の天気"):
        founder.remember(text, about="Acme")
    queries = ("late acme-refund", "東京", "acme")
    scanned = [founder.recall(query) for query in queries]
    monkeypatch.setattr(postings, "SCANNED_MAX", 0)
    with Memory.open(founder.path) as cold:
        assert all(scanned) and [cold.recall(query) for query in queries] == scanned


def test_a_recall_answers_while_a_writer_holds_the_store(tmp_path, embedder):
    holding, done = Event(), Event()

    def hold():
        with memory._replica.db.write():
            holding.set()
            return done.wait(20)

    with Memory.open(tmp_path, embedder=embedder()) as memory, ThreadPoolExecutor() as pool:
        memory.remember("Bought a car")
        memory.recall("")
        set_clock(memory, "2200-01-01")  # The usage counts are due to be saved.
        writer = pool.submit(hold)
        holding.wait()
        assert memory.recall("automobile")[0].text == "Bought a car"
        done.set()
        assert writer.result()
    with Memory.open(tmp_path, embedder=embedder()) as memory:
        assert memory.embed() == 0


def test_recalls_and_writes_from_many_threads(tmp_path, embedder):
    def work(name):
        view = memory.view(user=name) if name < "c" else memory
        for number in range(15):
            view.remember(f"{name}{name} {number}", key=name)
            assert view.recall(f"{name}{name}")[0].text == f"{name}{name} {number}"

    with Memory.open(tmp_path, embedder=embedder()) as memory, ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "abcd"))
