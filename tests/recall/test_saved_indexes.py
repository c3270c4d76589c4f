"""A new process starts from a saved index, reads little, and gives the same answers."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest

from crdt_memory import CrdtMemoryError, Memory
from crdt_memory._recall import closing, indexing, postings, top_scores
from crdt_memory._recall.indexing import read_indexed
from crdt_memory._store.queries import recall as queries
from tests.forge import set_clock

WORDS = ["refund", "late", "invoice", "paid", "instead", "plan", "seat", "owns", "never", "broken"]
NAMES = ["acme", "Acme Corp", "ines", "billing-api", "User", "Dana"]
ASKED = [
    ("late refund", {"k": 3}),
    ("what did Ada say of the invoice in March 2028?", {"k": 3}),
    ("who owns acme?", {"budget": 200}),
    ("plan", {"about": "ines"}),
    ("paid", {"thread": "one"}),
    ("seat", {"where": {"n": 1}, "k": 2}),
    ("refund", {"at": "2030-06-01", "k": 3}),
    ("", {"k": 4}),
]


def saved_blobs(memory):
    db = memory._replica.db
    with db.read():
        table = db.tables("derived_passage_indexes")
        return [blob for (blob,) in db.rows(f"SELECT saved FROM {table[0]}")] if table else []


def passages_read(view):
    with read_indexed(view._viewpoint) as (_, indexes):
        return sum(len(index._read) for index in indexes)


def answers(memory):
    views = memory.view(), memory.view(user="dana")
    contexts = [view.context("broken seat") for view in views]
    return contexts + [view.recall(query, **options) for view in views for query, options in ASKED]


@contextmanager
def from_the_log(monkeypatch):
    """A memory that is opened in this block neither finds a saved index nor leaves one."""
    with monkeypatch.context() as patch:
        patch.setattr(queries, "saved_index", lambda *_: None)
        patch.setattr(indexing, "SAVE_AFTER", float("inf"))
        patch.setattr(top_scores, "LONG_LIST", float("inf"))
        yield


def act(chance, memory, ids):
    view = chance.choice([memory, memory, memory.view(user="dana")])
    text, name, roll = " ".join(chance.choices(WORDS, k=3)), chance.choice(NAMES), chance.random()
    options = {
        "origin": chance.choice([None, None, "tool:a", "web:x"]),
        "ttl": chance.choice([None, None, None, 86_400 * 500]),
        "because": chance.sample(ids, 1) if ids and chance.random() < 0.15 else (),
        "markers": ["constraint"] if chance.random() < 0.1 else [],
        "metadata": {"n": chance.randrange(3)},
    }
    if roll < 0.2 and ids:
        target = chance.choice(ids)
        mark = chance.choice([view.retract, view.archive, view.restore, memory.erase])
        mark(claim=target) if mark == memory.erase else mark(target)
    elif roll < 0.65:
        note = view.remember(
            f"{text}. " * chance.choice([1, 1, 1, 1, 90]),
            about=chance.choice([(), name]),
            key=chance.choice([None, None, None, name]),
            thread=chance.choice([None, "one", "two"]),
            speaker=chance.choice([None, "Ada", "user"]),
            occurred_at=chance.choice([None, f"2028-0{chance.randint(2, 4)}-01"]),
            **options,
        )
        ids.append(note.id)
    elif roll < 0.8:
        ids.append(view.relate(name, "owns", chance.choice(NAMES), **options).id)
    else:
        date = chance.choice([None, None, f"{chance.randint(2028, 2034)}-06-01"])
        ids.append(view.believe(name, "plan", text, valid_from=date, **options).id)


@pytest.mark.parametrize("seed", range(4))
def test_a_first_recall_and_a_warm_one_agree_whatever_happens(
    tmp_path, monkeypatch, embedder, seed
):
    monkeypatch.setattr(indexing, "SAVE_AFTER", 12)
    monkeypatch.setattr(top_scores, "LONG_LIST", 4)
    monkeypatch.setattr(postings, "SCANNED_MAX", 0 if seed % 2 else 2000)
    chance, ids, model = random.Random(seed), [], embedder() if seed > 1 else None

    @contextmanager
    def opened():
        with Memory.open(tmp_path, embedder=model) as memory:
            set_clock(memory, now)
            yield memory

    with Memory.open(tmp_path, embedder=model) as writer, ExitStack() as stack:
        for step in range(8):
            now = f"{2029 + step // 2 - 2 * (step == 6)}-01-{step + 1:02}"
            set_clock(writer, now)
            if step == 4:
                writer.fleet.alias("acme", "Acme Corp")
            for _ in range(chance.choice([4, 25])):
                with suppress(CrdtMemoryError):
                    act(chance, writer, ids)
            if step == 2:  # This one goes on from a saved index, and `writer` from its own.
                warm = stack.enter_context(opened())
            with from_the_log(monkeypatch), opened() as unsaved:
                expected = answers(unsaved)
            with opened() as cold:
                assert answers(cold) == expected, step
            for memory in (writer, warm) if step >= 2 else (writer,):
                set_clock(memory, now)
                assert answers(memory) == expected, step
        assert sum(map(bool, expected)) > 12 and len(saved_blobs(writer)) >= 2


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(closing, "BULK_MIN", 600)
    monkeypatch.setattr(postings, "SCANNED_MAX", 100)
    with Memory.open(tmp_path) as memory, memory.batch() as batch:
        for number in range(600):
            batch.remember(f"the ticket t{number} is open", thread="all", speaker="Ada")
        batch.remember("the secret ticket", speaker="Quillon")
        batch.relate("acme", "owns", "t7")
    return tmp_path


def test_after_a_bulk_write_the_first_recall_reads_only_its_candidates(folder, embedder):
    with Memory.open(folder) as memory:
        memory.remember("t7 was closed")
        assert {"t7 was closed", "acme owns = t7"} < {hit.text for hit in memory.recall("t7")}
        assert memory.context("t7")
        assert len(memory.recall("open ticket")) == len(memory.recall("")) == 10
        assert passages_read(memory) < 500
    for most in (603, 100):  # The first makes the vectors.
        with Memory.open(folder, embedder=embedder()) as memory:
            assert memory.recall("secret")[0].speaker == "Quillon"
            assert passages_read(memory) <= most


def test_an_erasure_deletes_the_saved_index_and_a_warm_process_saves_another(folder):
    with Memory.open(folder) as memory, Memory.open(folder) as warm:
        warm.recall("t7")
        memory.erase(claim=memory.view(user="dana").remember("hers"))
        assert b"Quillon" in saved_blobs(memory)[0]
        memory.erase(claim=memory.recall("secret")[0].id)
        assert not saved_blobs(memory)
        assert not warm.recall("secret") and passages_read(warm) < 100
        assert b"Quillon" not in saved_blobs(memory)[0]
    assert not any(b"Quillon" in file.read_bytes() for file in folder.iterdir() if file.is_file())


def test_an_index_made_before_an_erasure_is_not_saved_after_it(folder):
    with Memory.open(folder) as memory, Memory.open(folder) as other:
        secret = other.recall("secret")[0].id
        memory.rebuild()
        with read_indexed(memory._viewpoint):
            other.erase(claim=secret)
        assert not saved_blobs(memory)


def test_a_damaged_index_is_made_again(folder):
    with Memory.open(folder) as memory:
        expected, (blob,) = memory.recall("t7"), saved_blobs(memory)
        with memory._replica.db.write():
            torn = blob[:900] + bytes(300) + blob[1200:]
            memory._replica.db.rows("UPDATE derived_passage_indexes SET saved = ?", torn)
    with Memory.open(folder) as memory:
        assert memory.recall("t7") == expected and saved_blobs(memory) != [torn]


@pytest.mark.parametrize("query", ["works elmcorp", "works oakcorp", "elmcorp oakcorp"])
def test_a_long_list_read_in_order_gives_what_reading_it_all_does(founder, monkeypatch, query):
    monkeypatch.setattr(top_scores, "LONG_LIST", 50)
    with founder.batch() as batch:
        for number in range(300):
            batch.believe(f"p{number}", "works", "elmcorp" if number % 3 else "oakcorp")
    whole = founder.recall(query)
    assert founder.recall(query) == whole
    founder.retract(whole[0].id)
    assert founder.recall(query)[0].text == whole[1].text
    with Memory.open(founder.path) as cold:
        founder.believe("p0", "works", "elmcorp oakcorp")
        assert founder.recall(query) == cold.recall(query)


def test_closing_leaves_alone_the_connection_that_another_thread_writes_on(founder):
    db, inside, done = founder._replica.db, threading.Event(), threading.Event()

    def write_slowly():
        with db.write():
            db.sql.create_scalar_function("stall", lambda: inside.set() or done.wait(30))
            db.rows("SELECT stall()")

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write_slowly)
        assert inside.wait(30)
        try:
            closing.index_bulk_writes(founder._replica)
        finally:
            done.set()
        writing.result()
