"""A long page of entries is decoded on two threads, with the result of one."""

import threading

import pytest

from crdt_memory._store.decoding import TWO_THREADS_FROM, decode_all
from crdt_memory_integrity.entry import decode_entry, sign_entry
from crdt_memory_integrity.keys import SigningKey

KEY = SigningKey(bytes(32))
COUNT = 2 * TWO_THREADS_FROM


def page():
    place = {"fleet": KEY.public, "space": "shared", "grant": KEY.public, "position": 0}
    return [
        sign_entry(KEY, [bytes(20)], **place, parent=None, time=time).encode()
        for time in range(COUNT)
    ]


def no_more_threads(thread):
    raise RuntimeError("can't start new thread")


@pytest.mark.parametrize("start", [threading.Thread.start, no_more_threads])
def test_entries_and_refusals_keep_their_order(monkeypatch, start):
    monkeypatch.setattr(threading.Thread, "start", start)
    raws = page()
    raws[0], raws[-1] = b"", raws[-1][:-1] + b"\1"
    entries, refusals = decode_all(decode_entry, raws, KEY.public)
    assert [entry.header.time for entry in entries] == list(range(1, COUNT - 1))
    assert [refused.reason.value for refused in refusals] == ["malformed", "altered-ops"]


def test_a_fault_on_the_second_thread_reaches_the_caller():
    raws = page()

    def decode(raw, fleet):
        if raw is raws[-1]:
            raise MemoryError
        return decode_entry(raw, fleet)

    with pytest.raises(MemoryError):
        decode_all(decode, raws, KEY.public)
