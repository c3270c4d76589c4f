"""Merged boards are shared by threads, and by batches that must not see each other."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from crdt_memory._boards import state


@pytest.fixture
def judged(monkeypatch):
    """Grows by one for each edit that is merged."""
    calls, judge = [], state.judge
    monkeypatch.setattr(state, "judge", lambda *given: calls.append(1) or judge(*given))
    return calls


def test_appends_in_a_batch_do_not_merge_the_board_again(founder, judged):
    board = founder.board("log")
    for _ in range(20):
        board.append(".")
    assert board.text == "." * 20
    judged.clear()
    with founder.batch() as batch:
        for piece in ("a", "😀", "cd"):
            batch.board("log").append(piece)
            assert board.text == "." * 20
    assert board.text == "." * 20 + "a😀cd"
    assert len(judged) == 3


def test_a_batch_edits_its_own_appends_and_follows_what_others_add(founder):
    board = founder.board("log")
    board.append("one ")
    with founder.batch() as batch:
        mine = batch.board("log")
        mine.append("two ")
        board.append("other ")
        mine.append("three ")
        mine.replace("two", "2")
        mine.append("four")
        assert board.text == "one other "
    assert board.text in ("one 2 other three four", "one other 2 three four")


def test_an_abandoned_batch_leaves_nothing_in_the_shared_merge(founder):
    board = founder.board("log")
    board.append("kept")

    def abandon():
        with founder.batch() as batch:
            batch.board("log").append(" lost")
            batch.board("log").replace("kept lost", "gone")
            raise KeyError

    with pytest.raises(KeyError):
        abandon()
    board.append("!")
    assert board.text == "kept!"


def test_threads_read_whole_prefixes_and_merge_each_edit_once(founder, judged):
    board, whole = founder.board("log"), "".join(f"{n} " for n in range(60))

    def read():
        for _ in range(60):
            assert whole.startswith("".join(span.text for span in board.spans()))

    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read) for _ in range(3)]
        for n in range(60):
            board.append(f"{n} ")
        for reader in readers:
            reader.result()
    assert (board.text, len(judged)) == (whole, 60)


def test_a_board_is_read_while_a_writer_holds_the_store(founder):
    founder.board("log").append("one")
    with ThreadPoolExecutor(1) as pool, founder._replica.db.write():
        assert pool.submit(lambda: founder.board("log").text).result(10) == "one"


@pytest.mark.parametrize("seed", range(3))
def test_an_append_lands_at_the_end_whatever_was_merged_before_it(founder, tmp_path, seed):
    chance = random.Random(seed)
    with founder.spawn(tmp_path / "peer") as peer:
        for turn in range(60):
            memory, other = chance.sample([founder, peer], 2)
            board = memory.board("log")
            before, act = board.text, chance.random()
            if act < 0.25:
                memory.apply(other.delta(memory.version()))
            elif act < 0.45 and before:
                board.replace(chance.choice(before.split()[-2:]) + " ", "")
            else:
                with memory.batch() as batch:
                    batch.board("log").append(f"<{turn}a> ")
                    batch.board("log").append(f"<{turn}b> ")
                assert board.text == f"{before}<{turn}a> <{turn}b> "
