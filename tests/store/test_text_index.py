"""The file's keyword index lags behind the log, and no reader can tell."""

import pytest

from crdt_memory import Memory
from crdt_memory._store import text_index
from crdt_memory._store.text_index import LAG_OPS_MAX
from tests.forge import files_holding


def holders(memory, word):
    db = memory._replica.db
    with db.read():
        return len(text_index.word_counts(db.sql, word))


def lag(memory):
    db = memory._replica.db
    with db.read():
        return db.row("SELECT (SELECT max(n) FROM ops) - n FROM words_mark")[0]


def test_every_write_is_found_at_once_here_and_by_another_handle(founder):
    lags = []
    with Memory.open(founder.path) as other:
        for count in range(1, 2 * LAG_OPS_MAX + 10):
            founder.believe(f"s{count}", "keeps", "a quokka")
            assert holders(founder, "quokka") == count
            assert count % 7 or holders(other, "quokka") == count
            lags.append(lag(founder))
    assert (min(lags), max(lags)) == (0, LAG_OPS_MAX - 1)


def test_a_large_write_is_indexed_with_all_that_waited(founder):
    founder.remember("a quokka")
    founder.remember("a quokka " * 500)
    assert lag(founder) == 0 and holders(founder, "quokka") == 1 + 4


def test_a_reader_needs_no_lock(founder):
    founder.remember("a quokka")
    with Memory.open(founder.path) as other, other._replica.db.write():
        assert holders(founder, "quokka") == 1 and lag(founder) > 0


def test_a_write_that_is_rolled_back_leaves_no_words(founder):
    with pytest.raises(ZeroDivisionError), founder._replica.db.write():
        founder.remember("a quokka")
        assert holders(founder, "quokka") == 1
        raise ZeroDivisionError
    founder.remember("a wombat")
    assert (holders(founder, "quokka"), holders(founder, "wombat")) == (0, 1)


@pytest.mark.parametrize("indexed", ["not yet", "here", "under another Unicode"])
def test_erased_words_leave_the_index_and_the_files(founder, spawn, merge, monkeypatch, indexed):
    other, db = spawn("other"), founder._replica.db
    note = other.remember("Zqxjkv ẞtraße", evidence="wvqzzy")
    other.remember("a wombat")
    merge(founder, other)
    assert holders(founder, "zqxjkv") == 1
    if indexed != "not yet":
        with monkeypatch.context() as patch, db.write():
            if indexed != "here":
                patch.setattr(text_index, "RECIPE", "0")
                patch.setattr("crdt_memory._store.text.fold", lambda text: text + " kkqqzz")
            text_index.catch_up(db.sql)
    other.erase(claim=note)
    merge(founder, other)
    assert (holders(founder, "zqxjkv"), holders(founder, "wombat")) == (0, 1)
    assert [files_holding(founder.path, w) for w in ("qxjkv", "vqzzy", "kqqzz")] == [[], [], []]
    assert founder.verify()
