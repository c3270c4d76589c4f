"""A compacted log syncs, verifies, is repaired, and survives faults and false checkpoints."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing

import apsw
import pytest

from crdt_memory import Memory
from crdt_memory._retention import schedule
from crdt_memory._store import entry_rows
from crdt_memory.testing._replicas import entries_of
from crdt_memory_integrity import checkpoint_ops
from crdt_memory_integrity.checkpoint_ops import ChainLink, fingerprint, parts_of
from crdt_memory_sync import handshake
from tests.cli.terminal import run


def rewrite(memory, count, keys=3):
    for n in range(count):
        memory.believe(f"key {n % keys}", "is", n)


def answers(memory):
    return {b.subject: [claim.value for claim in b.claims] for b in memory.beliefs()}


def count_entries(memory):
    return sum(entry.header.space == "shared" for entry in entries_of(memory))


@pytest.fixture
def writer(admin, agent, clock):
    """It has one old claim that stays, and 27 dead ones that the admin could drop."""
    writer = agent("writer")
    writer.believe("first", "is", "kept")
    rewrite(writer, 30)
    admin.sync(writer)
    clock.pass_days(31)
    return writer


@pytest.mark.parametrize("by", ["gossip", "delta"])
def test_members_drop_and_a_newcomer_gets_only_what_stays(admin, writer, agent, by):
    expected = answers(admin)
    assert admin.compact().entries == 27
    newcomer = agent("newcomer", spaces=["team"])
    admin.fleet.admit(newcomer.key)
    for member in (writer, newcomer):
        assert member.sync(admin) if by == "gossip" else member.apply(admin.delta(member.version()))
        assert (answers(member), count_entries(member)) == (expected, 4)
        assert member.digest() == admin.digest() and member.verify()


def test_a_tombstone_meets_a_claim_of_a_bulk_write(admin, agent, clock):
    admin.believe_many((f"key {n}", "is", "old") for n in range(40))
    admin.believe("it", "is", "so", because=admin.get("key 7", "is"))
    for value in ("newer", "newest"):
        admin.believe("key 7", "is", value)
    clock.pass_days(31)
    assert admin.compact().ops == 1
    assert answers(agent("newcomer"))["key 7"] == ["newest"]


def test_a_checkpoint_in_many_parts(admin, writer, monkeypatch):
    monkeypatch.setattr(checkpoint_ops, "_PART_BYTES", 50)
    monkeypatch.setattr(checkpoint_ops, "_RUN_ENTRIES_MAX", 4)
    admin.compact()
    writer.sync(admin)
    assert len(writer._replica.control().checkpoints) > 3 and count_entries(writer) == 4


def test_a_grant_that_follows_long_checkpoints_can_be_proved(admin, writer, agent, monkeypatch):
    monkeypatch.setattr(handshake, "PAGE_BYTES", 1)
    monkeypatch.setattr(handshake, "PROOF_PAGES_MAX", 2)
    admin.compact()
    writer.sync(admin)
    newcomer = agent("newcomer")
    newcomer.believe("new", "is", "here")
    assert newcomer.sync(writer) and writer.get("new", "is")


def test_a_restored_backup_loses_no_unsent_write_and_revives_nothing(admin, agent, clock, tmp_path):
    writer = agent("writer")
    rewrite(writer, 4)
    writer.backup(tmp_path / "backup")
    with clock.drive(Memory.open(tmp_path / "backup")) as restored:
        restored.believe("unsent", "is", "kept")  # At a position and a time under the bridge.
        rewrite(writer, 12)
        admin.sync(writer)
        clock.pass_days(31)
        assert admin.compact().entries == 13
        assert restored.sync(admin)
        expected = {"key 0": [9], "key 1": [10], "key 2": [11], "unsent": ["kept"]}
        assert answers(admin) == answers(restored) == expected
        assert admin.verify() and restored.verify()


def test_a_rolled_back_admins_live_victims_are_fetched_again(admin, writer, agent):
    rogue, before = agent("rogue", role="admin"), admin.version()
    expected, author = answers(admin), bytes.fromhex(writer.key)
    links = [
        ChainLink(each.header.position, fingerprint(each.hash), fingerprint(each.header.parent))
        for each in entries_of(rogue)[:-2]
        if each.header.author == author
    ]
    (body,) = parts_of("shared", {author: links}, {}, {})
    replica = rogue._replica
    replica.append("@control", [replica.draft("@control", {**body, "before": 0})])
    admin.sync(rogue)
    assert "first" not in answers(admin)
    assert admin.fleet.revoke("rogue", after=before).behind_checkpoint == ("shared",)
    assert [problem.reason for problem in admin.verify().problems] == ["void-checkpoint"]
    advice = run("doctor --dir", admin.path, status=1).out
    assert "rolled back" in advice and "repair" not in advice
    admin.sync(writer)
    assert answers(admin) == answers(writer) == expected and admin.verify()


def test_what_nobody_can_send_back_is_given_up_after_history(admin, writer, agent, clock):
    second, before = agent("second", role="admin"), admin.version()
    clock.pass_days(31)
    assert second.compact().entries == 27
    admin.sync(second)
    admin.fleet.revoke("second", after=before)
    newcomer = agent("newcomer")
    assert answers(newcomer) == answers(writer)
    assert admin.compact().entries == 0 and not admin.verify()
    clock.pass_days(31)
    assert admin.compact().entries == 27 and admin.verify()


@pytest.mark.parametrize("damage", ["altered", "missing", "missing head", "added"])
def test_verify_catches_damage_in_a_compacted_log(admin, writer, damage):
    dropped = next(e for e in entries_of(admin) if e.header.position == 9)
    admin.compact()
    assert admin.verify()
    db = admin._replica.db
    with db.write():
        first, *_, head = db.rows("SELECT n FROM entries WHERE space = 'shared' ORDER BY position")
        if damage == "altered":
            db.rows("UPDATE entry_rows SET time = time + 1 WHERE n = ?", *first)
        elif damage == "added":
            entry_rows.insert(db, [dropped], [True], None)
        else:
            n = first if damage == "missing" else head
            db.rows("DELETE FROM ops WHERE entry = ?", *n)
            db.rows("DELETE FROM entry_rows WHERE n = ?", *n)
    assert admin.verify().problems


def test_a_compacted_replica_is_backed_up_rebuilt_and_repaired(admin, writer, tmp_path):
    admin.compact()
    writer.sync(admin)
    writer.backup(tmp_path / "copy")
    assert writer.rebuild() and writer.digest() == admin.digest()
    assert Memory.repair(tmp_path / "copy")
    with Memory.open(tmp_path / "copy") as copy:
        assert copy.verify() and copy.digest() == admin.digest()


@pytest.mark.parametrize("lost", ["= 5", "BETWEEN 3 AND 20"])
def test_a_repair_signs_no_dropped_op_again(admin, writer, lost):
    writer.believe("unsent", "is", "kept")
    writer.close()
    with closing(apsw.Connection(str(writer.path / "replica.db"))) as raw:
        raw.execute(f"DELETE FROM entry_rows WHERE position {lost}")
    admin.compact()
    expected = answers(admin) | {"unsent": ["kept"]}
    Memory.repair(writer.path, admin)
    with Memory.open(writer.path) as repaired:
        assert answers(repaired) == expected and repaired.verify()


def test_a_serving_admin_compacts_and_its_peer_follows(admin, writer, monkeypatch):
    monkeypatch.setattr(schedule, "_LOOK_SECONDS", 0.05)
    with admin.serve() as server, writer.serve(peers=[server.address]):
        deadline = time.monotonic() + 60
        while writer.history("key 0", "is")[1:] and time.monotonic() < deadline:
            time.sleep(0.05)
    assert count_entries(writer) == count_entries(admin) == 4


def test_the_schedule_waits_for_a_share_of_history(admin, writer, clock):
    due = schedule.Schedule(admin._replica)
    rewrite(admin, 6)
    clock.pass_days(29)
    for days, entries in ((0, 10), (2, 10), (3, 7)):
        clock.pass_days(days)
        due.run()
        assert count_entries(admin) == entries


def test_a_horizon_in_the_future_does_not_make_it_compact_at_every_look(admin, writer, clock):
    clock.pass_days(1000)
    admin.compact()
    clock.pass_days(-1000)
    rewrite(admin, 6)
    clock.pass_days(29)
    due = schedule.Schedule(admin._replica)
    for days, entries in ((0, 10), (2, 10), (3, 7)):
        clock.pass_days(days)
        due.run()
        assert count_entries(admin) == entries


_COMPACT = """
import os, signal, sys
from crdt_memory import Memory, StorageError
memory, left = Memory.open(sys.argv[1]), int(sys.argv[2])
def step():
    global left
    if (left := left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return False
memory._replica.db.sql.set_progress_handler(step, 50)
try:
    memory.compact()
except StorageError as error:
    sys.exit(str(error))
print(-left)
"""


def test_a_kill_or_a_full_disk_loses_nothing(founder, tmp_path):
    founder.fleet.retain(history=0)
    rewrite(founder, 300)
    expected = answers(founder)
    founder.close()

    def attempt(kill_at=0, file_bytes_max=resource.RLIM_INFINITY):
        def limit():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes_max, resource.RLIM_INFINITY))

        copy = shutil.copytree(founder.path, tmp_path / os.urandom(4).hex())
        command = [sys.executable, "-c", _COMPACT, copy, str(kill_at)]
        done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
        with Memory.open(copy) as memory:
            assert answers(memory) == expected and memory.verify()
            held = count_entries(memory)
            assert memory.compact() and count_entries(memory) == 3
        return done, held

    whole, _ = attempt()
    assert whole.returncode == 0, whole.stderr
    steps = int(whole.stdout)
    killed = [attempt(kill_at=at) for at in (steps // 4, steps * 3 // 4, steps - 3)]
    assert {done.returncode for done, _ in killed} == {-signal.SIGKILL}
    assert {held for _, held in killed} == {300, 3}
    full, _ = attempt(file_bytes_max=64_000)
    assert "The disk refused" in full.stderr and "Traceback" not in full.stderr


def test_a_rebuild_that_renumbers_ops_keeps_their_usage_and_vectors(tmp_path, clock):
    embedded = []

    def embedder(texts):
        embedded.extend(texts)
        return [[1.0, len(text)] for text in texts]

    with clock.drive(Memory.open(tmp_path / "m", embedder=embedder)) as memory:
        memory.fleet.retain(history="30d")
        rewrite(memory, 5, keys=1)
        clock.pass_days(31)
        used = memory.remember("badge zebra")
        memory.remember("parking lot yak gnu okapi")
        for _ in range(2):
            memory.recall("zebra", k=1)
    with clock.drive(Memory.open(tmp_path / "m", embedder=embedder)) as memory:
        memory.compact()
        memory.recall("zebra", k=1)  # The first recall tries the embedder on stored passages.
        before = memory.prune(keep=2, dry_run=True).archived
        memory.rebuild()
        assert used.id not in before
        assert memory.prune(keep=2, dry_run=True).archived == before
        embedded.clear()
        assert memory.recall("zebra", k=1)[0].id == used.id
        assert embedded == ["zebra"]
