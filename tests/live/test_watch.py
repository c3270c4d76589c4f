"""Watching a view."""

import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from crdt_memory import Invalid, Memory
from crdt_memory._live import feed
from crdt_memory._live import watch as watch_module
from crdt_memory._store.database import Database
from crdt_memory._store.replica import Replica, World
from crdt_memory_integrity.keys import SigningKey
from tests.forge import as_delta, entries_of

# Sealed under the key of 32 zero bytes. Programs keep cursors, so these must never change.
FROM_THE_START = "cl0rfPHo15BDm4T3SnlJfOyoi-zojfkQkNg0OzoMg_bXf1ogtznEWbf9RflM0LAvfURVGYSg3U8Vk"
OF_LAYOUT_2 = "cWg3ca6dOaz4WGrj21-zf9CiAJ4V56JONT-c7VljB-SNqEKNsJws79_s88GdJVGnjWMF96iyvZLnE"


def drain(watch):
    return [change for page in iter(watch.poll, []) for change in page]


def kinds(watch):
    return [change.kind for change in drain(watch)]


def test_each_kind_of_write_shows_once_and_in_order(founder):
    founder.believe("acme", "size", "before the watch")
    watch = founder.watch()
    claim = founder.believe("acme", "plan", "pro")
    note = founder.remember("Prefers e-mail")
    founder.mark_open("acme", "owner")
    founder.archive(note)
    founder.restore(note)
    founder.retract(claim)
    edit = founder.board("plan").append("one")
    changes = drain(watch)
    assert [(c.kind, c.subject, c.predicate, c.board) for c in changes] == [
        ("written", "acme", "plan", None),
        ("written", None, None, None),
        ("opened", "acme", "owner", None),
        ("archived", None, None, None),
        ("restored", None, None, None),
        ("retracted", "acme", "plan", None),
        ("edited", None, None, "plan"),
    ]
    assert [changes[n].id for n in (0, 3, 5, 6)] == [claim.id, note.id, claim.id, edit.id]
    assert (changes[0].claim.value, changes[0].claim.status) == ("pro", "retracted")
    assert watch.poll() == []


def test_a_cursor_resumes_from_any_change_even_after_reopening(founder, monkeypatch):
    monkeypatch.setattr(feed, "PAGE_OPS", 3)
    with founder.batch() as batch:
        for n in range(8):
            batch.believe("counter", f"p{n}", n)
    changes = drain(founder.watch(since="start"))
    assert [change.claim.value for change in changes] == list(range(8))
    founder.close()
    with Memory.open(founder.path) as again:
        for done, change in enumerate(changes, 1):
            assert drain(again.watch(since=change.cursor)) == changes[done:]


def test_the_watchs_cursor_is_past_only_what_it_handed_out(founder):
    watch = founder.watch()
    start = watch.cursor
    first, second = (founder.believe("acme", p, 1) for p in "ab")
    assert next(watch).id == first.id
    assert [change.id for change in founder.watch(since=watch.cursor).poll()] == [second.id]
    assert len(founder.watch(since=start).poll()) == 2


def test_resuming_amid_one_ops_changes_skips_none(founder):
    notes = [founder.remember(text) for text in ("one", "two")]
    watch = founder.watch()
    founder.archive(notes)
    assert notes[1].id in [change.id for change in founder.watch(since=next(watch).cursor).poll()]


@pytest.mark.parametrize("since", ["", "nonsense", "c" + "A" * 64, "世界", 5, b"start"])
def test_a_bad_cursor_is_refused(founder, since):
    with pytest.raises(Invalid, match="not a cursor of this replica"):
        founder.watch(since=since)


def test_another_replicas_cursor_is_refused(founder, spawn):
    with pytest.raises(Invalid, match="not a cursor of this replica"):
        spawn("billing").watch(since=founder.watch().cursor)


@pytest.mark.parametrize("written_since", [0, 5])
def test_a_cursor_from_after_a_backup_gives_a_reset_once_that_is_restored(tmp_path, written_since):
    Memory.open(tmp_path / "live").close()
    shutil.copytree(tmp_path / "live", tmp_path / "backup")
    with Memory.open(tmp_path / "live") as memory:
        for n in range(3):
            memory.remember(f"lost {n}")
        cursor = memory.watch().cursor
    with Memory.open(tmp_path / "backup") as restored:
        for n in range(written_since):
            restored.remember(f"new {n}")
        unread = restored.watch(since=cursor).cursor
        assert kinds(restored.watch(since=cursor)) == ["reset"]
        assert kinds(restored.watch(since=unread)) == ["reset"]


def test_a_stored_cursor_stays_good_and_a_later_releases_gives_a_reset():
    as_in_0_1 = Replica(Database(":memory:"), SigningKey(bytes(32)), world=World(level=1))
    with Memory(as_in_0_1) as memory:
        memory.remember("one")
        assert kinds(memory.watch(since=FROM_THE_START)) == ["written"]
        assert kinds(memory.watch(since=OF_LAYOUT_2)) == ["reset"]


@pytest.mark.parametrize("timeout", [-1, "soon", float("nan"), True])
def test_a_bad_timeout_is_refused(founder, timeout):
    with pytest.raises(Invalid, match="timeout"):
        founder.watch().poll(timeout)


def test_nothing_that_befalls_one_users_records_shows_to_another(founder, spawn, merge):
    shared = founder.believe("acme", "plan", "pro")
    billing = spawn("billing")
    others = [founder.watch(), founder.view(user="eve").watch()]
    cursors = [watch.cursor for watch in others]
    hers, before = founder.view(user="dana").watch(), founder.version()
    for agent in (founder, billing):
        dana = agent.view(user="dana")
        dana.retract(dana.believe("acme", "plan", "free", because=[shared]))
        dana.board("plan").append("mine")
    merge(founder, billing)
    assert kinds(hers) == ["written", "retracted", "edited"] * 2
    assert [drain(watch) for watch in others] == [[], []]
    founder.fleet.revoke("billing", after=before)
    assert "voided" in kinds(hers)
    founder.erase(user="dana")
    assert set(kinds(hers)) == {"erased"}
    founder.view(space="private").believe("acme", "plan", "secret")
    assert [drain(watch) for watch in others] == [[], []]
    assert [watch.cursor for watch in others] == cursors


def test_an_experiences_request_reaches_no_user(founder):
    own, users = founder.watch(), founder.view(user="eve").watch()
    founder.learn("refund order 4211", "refund(4211)")
    assert (kinds(own), kinds(users)) == (["written"], [])


def test_revocation_policy_erasure_and_rebuild_show(founder, spawn, merge):
    kept = founder.believe("acme", "owner", "kim")
    watch, before = founder.watch(), founder.version()
    billing = spawn("billing")
    claim = billing.believe("acme", "plan", "free")
    billing.retract(kept)
    merge(founder, billing)
    assert kinds(watch) == ["written", "retracted"]
    founder.fleet.revoke("billing", after=before)
    assert [(c.kind, c.id, c.predicate) for c in drain(watch)] == [
        ("voided", claim.id, "plan"),
        ("restored", kept.id, "owner"),
    ]
    founder.fleet.define("plan", many=True)
    assert kinds(watch) == ["policy"]
    founder.erase(claim=kept)
    assert [(c.kind, c.id, c.subject, c.claim) for c in drain(watch)] == [
        ("erased", kept.id, None, None)
    ]
    founder.rebuild()
    founder.believe("acme", "plan", "pro")
    assert kinds(watch) == ["reset"]
    founder.believe("acme", "plan", "max")
    assert kinds(watch) == ["written"]


def test_a_replay_gives_nothing_erased_or_quarantined(founder):
    cursor = founder.watch().cursor
    founder.erase(claim=founder.remember("swordfish"))
    founder.remember("poison", origin="web:example.org")
    founder.guard.quarantine(origin="web:example.org", reason="test")
    assert kinds(founder.watch(since=cursor)) == ["policy"]
    assert kinds(founder.watch(since="start")) == []


def test_a_subject_keeps_its_aliases_relations_notes_and_what_goes_stale(founder):
    founder.fleet.alias("acme", "acme inc")
    premise = founder.believe("market", "mood", "good")
    middle = founder.believe("sector", "outlook", "good", because=[premise])
    watch = founder.watch(subject="acme")
    wanted = [
        founder.believe("acme inc", "outlook", "good", because=[middle]),
        founder.relate("kim", "works at", "acme"),
        founder.remember("Called them", about="acme"),
    ]
    founder.believe("globex", "rival", "acme")
    founder.board("acme").append("one")
    founder.believe("market", "mood", "good")
    assert [change.id for change in drain(watch)] == [claim.id for claim in wanted]
    founder.retract(middle)
    assert [(c.kind, c.id) for c in drain(watch)] == [("stale", wanted[0].id)]


@pytest.mark.parametrize("again", ["good", "go\u00adod"])
def test_a_premise_that_was_said_again_and_then_revised_shows_as_stale(founder, again):
    premise = founder.believe("market", "mood", "good")
    resting = founder.believe("acme", "outlook", "good", because=[premise])
    watch = founder.watch(subject="acme")
    founder.believe("market", "mood", again)
    assert drain(watch) == []
    founder.revise("market", "mood", "bad")
    assert [(c.kind, c.id) for c in drain(watch)] == [("stale", resting.id)]


def test_an_erased_edit_that_lets_another_be_placed_shows(founder, spawn, merge):
    billing, late = spawn("billing"), spawn("late")
    secret = founder.board("plan").append("swordfish")
    merge(founder, billing)
    billing.board("plan").append("!")
    founder.erase(claim=secret.id)
    late.apply(billing.delta(founder.version()))
    watch = late.watch()
    assert late.board("plan").text == ""
    late.apply(founder.delta())
    assert late.board("plan").text == "!"
    assert [(c.kind, c.board, c.id) for c in drain(watch)] == [("edited", "plan", None)]


def test_what_an_erasure_keeps_replaced_shows_though_the_erased_was_never_seen(
    founder, spawn, merge
):
    old = founder.believe("acme", "plan", "pro")
    resting = founder.believe("acme", "tier", "gold", because=[old])
    billing = spawn("billing")
    watch, mirror = billing.watch(subject="acme"), billing.yjs_mirror()
    founder.erase(claim=founder.believe("acme", "plan", "swordfish"))
    merge(founder, billing)
    assert [(c.kind, c.id, c.claim.status) for c in drain(watch)] == [
        ("affected", old.id, "replaced"),
        ("affected", resting.id, "live"),
    ]
    assert list(mirror["beliefs"]["acme"]) == ["tier"]


def test_the_deletes_of_an_edit_show_when_its_erasure_arrives_after_it(founder, spawn):
    founder.board("plan").append("one two")
    billing = spawn("billing")
    edit = billing.board("plan").replace(" two", " swordfish")
    late = spawn("late")
    founder.apply(billing.delta())
    before = founder.version()
    founder.erase(claim=edit.id)
    billing.apply(founder.delta())
    late.apply(as_delta(*entries_of(billing)[:-1]))
    assert late.board("plan").text == "one two"
    watch = late.watch()
    late.apply(founder.delta(before))
    assert late.board("plan").text == "one "
    assert [(c.kind, c.board) for c in drain(watch)] == [("edited", "plan")]


def test_a_premise_that_comes_late_or_is_voided_affects_what_rests_on_it(founder, spawn, merge):
    billing, before = spawn("billing"), founder.version()
    premise = billing.believe("market", "mood", "good")
    resting = founder.believe("acme", "outlook", "good", because=[premise.id])
    watch = founder.watch(subject="acme")
    merge(founder, billing)
    assert [(c.kind, c.id, c.claim.markers) for c in drain(watch)] == [("affected", resting.id, ())]
    founder.fleet.revoke("billing", after=before)
    assert [(c.kind, c.claim.markers) for c in drain(watch)] == [("affected", ("unverified",))]


def test_erasing_what_was_voided_still_says_to_drop_it(founder, spawn, merge):
    billing, before = spawn("billing"), founder.version()
    note = billing.remember("swordfish")
    merge(founder, billing)
    founder.fleet.revoke("billing", after=before)
    watch = founder.watch()
    founder.erase(claim=note.id)
    assert [(c.kind, c.id) for c in drain(watch)] == [("erased", note.id)]


def test_an_edit_shows_once_wherever_a_page_ends(founder, monkeypatch):
    monkeypatch.setattr(feed, "PAGE_OPS", 3)
    watch = founder.watch()
    edits = [founder.board("plan").append(letter) for letter in "abcd"]
    assert [change.id for change in drain(watch)] == [edit.id for edit in edits]


def test_a_blocked_watch_sees_another_process(founder):
    watch = founder.watch()
    code = "import sys, crdt_memory as m; m.Memory.open(sys.argv[1]).believe('acme', 'plan', 'pro')"
    with subprocess.Popen([sys.executable, "-c", code, founder.path]):
        assert next(watch).claim.value == "pro"


@pytest.mark.parametrize("waker", ["write", "watch", "memory"])
def test_a_blocked_watch_is_woken_without_polling(founder, monkeypatch, waker):
    monkeypatch.setattr(watch_module, "POLL_SECONDS", 3600)
    watch, waiting = founder.watch(), threading.Event()
    fill = watch._fill
    monkeypatch.setattr(watch, "_fill", lambda: (fill(), waiting.set())[0])
    with ThreadPoolExecutor(1) as pool:
        got = pool.submit(next, watch, None)
        waiting.wait()
        wake = {"write": lambda: founder.remember("one"), "watch": watch.close}
        wake.get(waker, founder.close)()
        assert (got.result(20) is None) == watch.closed == (waker != "write")


def test_a_timed_poll_gives_up_and_a_closed_watch_gives_nothing(founder):
    with founder.watch() as watch:
        assert watch.poll(0.01) == []
    founder.remember("one")
    assert (watch.poll(None), list(watch)) == ([], [])
    founder.close()
    with pytest.raises(Invalid, match="closed"):
        founder.watch()
