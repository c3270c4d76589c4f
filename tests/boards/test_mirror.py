"""The Yjs mirror."""

import gc
import json
import os
import queue
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from crdt_memory import Invalid, Memory
from crdt_memory._boards import cache
from tests.forge import set_clock

HERE = Path(__file__).parent


def values(doc):
    with doc.transaction():
        beliefs = doc["beliefs"].to_py().items()
    return {(s, p): belief["value"] for s, slots in beliefs for p, belief in slots.items()}


@pytest.fixture
def read_with_yjs():
    if not (shutil.which("node") and (HERE / "node_modules" / "yjs").is_dir()):
        reason = "needs Node, and `npm install --no-package-lock` in tests/boards"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)

    def read(updates):
        lines = "\n".join(update.hex() for update in updates).encode()
        command = ["node", HERE / "read_mirror.js"]
        ran = subprocess.run(command, input=lines, capture_output=True, check=True)
        return [json.loads(line) for line in ran.stdout.splitlines()]

    return read


def test_the_yjs_package_reads_the_mirror_and_follows_its_updates(
    founder, spawn, merge, read_with_yjs
):
    value = {"seats": 5, "big": 2**63, "tags": ["世界", None, True, -1.5], "": {}}
    founder.believe("acme 😀", "plan", value)
    founder.board("plan").append("😀 ship 世界 on friday")
    doc, billing = founder.yjs_mirror(), spawn("billing")
    updates = [doc.get_update()]
    state = doc.get_state()
    billing.board("plan").replace("世界", "𝄞")
    billing.believe("acme 😀", "plan", "free", confidence=0.95)
    merge(founder, billing)
    updates.append(doc.get_update(state))
    before, after = read_with_yjs(updates)
    assert before["boards"] == {"plan": "😀 ship 世界 on friday"}
    assert before["beliefs"]["acme 😀"]["plan"]["value"] == {**value, "big": str(2**63)}
    assert after["boards"] == {"plan": "😀 ship 𝄞 on friday"}
    mirrored, belief = after["beliefs"]["acme 😀"]["plan"], founder.get("acme 😀", "plan")
    assert (mirrored["value"], mirrored["markers"]) == ("free", ["disputed"])
    assert mirrored["confidence"] == belief.confidence
    assert mirrored["alternatives"][0]["confidence"] == belief.alternatives[0].confidence


def test_it_follows_retraction_aliases_staleness_and_rebuilds(founder):
    doc = founder.yjs_mirror()
    premise = founder.believe("acme", "plan", "pro")
    founder.believe("acme inc", "seats", 1, because=[premise])
    assert values(doc) == {("acme", "plan"): "pro", ("acme inc", "seats"): 1}
    founder.retract(premise)
    assert list(doc["beliefs"]) == ["acme inc"]
    assert doc["beliefs"]["acme inc"]["seats"]["markers"] == ["stale"]
    founder.believe("acme", "seats", 1)
    founder.fleet.alias("acme", "acme inc")
    assert values(doc) == {("acme", "seats"): 1}
    founder.rebuild()
    founder.revise("acme", "seats", True)
    assert values(doc)["acme", "seats"] is True


def test_it_follows_the_clock(founder):
    set_clock(founder, "2030-01-01")
    founder.believe("acme", "mood", "calm", ttl=60)
    founder.believe("acme", "plan", "pro", valid_from="2030-06-01")
    doc = founder.yjs_mirror()
    assert values(doc) == {("acme", "mood"): "calm"}
    set_clock(founder, "2031-01-01")
    assert values(doc) == {("acme", "plan"): "pro"}


def test_its_confidence_fades_with_a_half_life(founder):
    founder.fleet.define("load", half_life="1d")
    set_clock(founder, "2030-01-01")
    founder.believe("db", "load", "high")
    doc = founder.yjs_mirror()
    set_clock(founder, "2030-01-02")
    assert doc["beliefs"]["db"]["load"]["confidence"] == pytest.approx(0.4)


def test_it_holds_only_what_its_view_sees_and_forgets_what_is_erased(founder):
    dana = founder.view(user="dana")
    ours, hers = founder.yjs_mirror(), dana.yjs_mirror()
    dana.believe("dana", "password", "swordfish")
    dana.board("diary").append("swordfish")
    assert hers.get_update().count(b"swordfish") == 3  # As `value`, in `values`, and on the board.
    assert ours.get_update() == b"\0\0"
    founder.erase(user="dana")
    assert b"swordfish" not in hers.get_update()
    assert b"password" not in hers.get_update()
    assert (values(hers), hers["boards"].to_py()) == ({}, {})


def test_what_a_reader_holds_stays_safe_after_it_leaves_the_mirror(tmp_path):
    """In a process of its own, since the fault is a read of freed memory, which glibc spoils."""
    code = """if True:
        import sys, crdt_memory
        memory = crdt_memory.Memory.open(sys.argv[1])
        claim, edit = memory.believe("acme", "plan", "pro"), memory.board("plan").append("one")
        doc = memory.yjs_mirror()
        subject, text = doc["beliefs"]["acme"], doc["boards"]["plan"]
        memory.retract(claim)
        memory.erase(claim=edit.id)
        for n in range(20):
            memory.believe(f"subject {n}", "other", n)
            memory.board(f"board {n}").append("other")
            assert str(text) == "" and "other" not in subject
        assert "plan" not in doc["boards"] and "acme" not in doc["beliefs"]
        memory.board("plan").append("two")
        assert str(doc["boards"]["plan"]) == "two"
    """
    spoiling = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=165"}
    command = [sys.executable, "-c", code, tmp_path / "agent"]
    subprocess.run(command, env=os.environ | spoiling, check=True)


def test_a_write_merges_only_the_board_that_it_edits(founder, monkeypatch):
    merges, state = [], cache.BoardState
    monkeypatch.setattr(cache, "BOARDS_KEPT", 1)
    monkeypatch.setattr(
        cache, "BoardState", lambda *given: merges.append(given[1]) or state(*given)
    )
    for name in "abc":
        founder.board(name).append(name)
    doc = founder.yjs_mirror()
    merges.clear()
    founder.board("d").append("d")
    founder.believe("acme", "plan", "pro")
    founder.board("e").append("e")
    assert doc["boards"].to_py() == {name: name for name in "abcde"}
    assert len(set(merges)) == 2


def test_a_failing_observer_fails_no_read_and_a_stream_of_events_is_refused(founder, caplog):
    doc = founder.yjs_mirror()
    doc.observe(lambda event: 1 / 0)
    for n in range(5):
        founder.believe("acme", "seats", n)
        assert values(doc) == {("acme", "seats"): n}
    assert "ZeroDivisionError" in caplog.text
    with pytest.raises(Invalid, match="observe"):
        doc.events()


def test_writing_to_it_changes_no_memory(founder):
    founder.board("plan").append("one")
    doc, digest = founder.yjs_mirror(), founder.digest()
    doc["boards"]["plan"].insert(0, "forged ")
    assert (founder.board("plan").text, founder.digest()) == ("one", digest)
    founder.board("plan").append(" two")
    assert str(doc["boards"]["plan"]) == "one two"


def test_an_observer_hears_of_a_write_through_another_handle_without_any_read(founder):
    doc, heard = founder.yjs_mirror(), queue.SimpleQueue()
    subscription = doc.observe(lambda event: heard.put(event.update))
    with Memory.open(founder.path) as other:
        other.board("plan").append("from afar")
    assert b"from afar" in heard.get(timeout=20)
    doc.unobserve(subscription)


def test_any_thread_can_read_it_while_it_changes(founder):
    doc = founder.yjs_mirror()

    def write_then_read(n):
        founder.believe("counter", f"p{n}", n)
        return values(doc)["counter", f"p{n}"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(write_then_read, range(40))) == list(range(40))


@pytest.mark.parametrize("ending", ["dropped", "closed"])
def test_its_thread_ends(founder, ending):
    founder.believe("acme", "plan", "pro")
    before = set(threading.enumerate())
    doc = founder.yjs_mirror()
    (thread,) = set(threading.enumerate()) - before
    if ending == "closed":
        founder.close()
        assert values(doc) == {("acme", "plan"): "pro"}
    else:
        del doc
    for _ in range(200):
        gc.collect()
        thread.join(0.1)
        if not thread.is_alive():
            break
    assert not thread.is_alive()
