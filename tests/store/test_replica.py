"""A replica's directory, shared by threads and processes."""

import shutil
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import apsw
import pytest

from crdt_memory import Denied, Invalid, LimitExceeded, Memory, NotFound, StorageError
from tests.forge import entries_of

WRITER = """
import sys
from crdt_memory import Memory
memory = Memory.open(sys.argv[1])
for n in range(int(sys.argv[3])):
    print(memory.believe(f"{sys.argv[2]}-{n}", "seen", n).id, flush=True)
"""


def start_writer(path, name, count):
    command = [sys.executable, "-c", WRITER, str(path), name, str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_eight_processes_found_one_replica_and_write_one_chain(tmp_path):
    writers = [start_writer(tmp_path / "new", f"p{n}", 100) for n in range(8)]
    for writer in writers:
        writer.communicate()
        assert writer.returncode == 0
    with Memory.open(tmp_path / "new") as memory:
        assert len(memory.beliefs()) == 800
        assert [entry.header.position for entry in entries_of(memory)] == list(range(800))
        assert memory.verify().forks == ()


def test_every_acknowledged_write_survives_kill_9(tmp_path):
    acknowledged = []
    for attempt in range(4):
        with start_writer(tmp_path / "a", f"run{attempt}", 10**6) as writer:
            acknowledged += [writer.stdout.readline() for _ in range(5 + 7 * attempt)]
            writer.send_signal(signal.SIGKILL)
            acknowledged += writer.stdout.readlines()
    with Memory.open(tmp_path / "a") as memory:
        assert all(memory.claim(line).status == "live" for line in acknowledged)
        assert memory.verify() and not memory.verify().forks


def test_threads_share_a_memory(founder):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: founder.believe("counter", "value", n), range(200)))
    assert len(founder.get("counter", "value").claims) == 1
    assert len(founder.history("counter", "value")) == 200


def test_a_second_handle_sees_new_grants_and_rebuilds(founder, spawn):
    with Memory.open(founder.path) as other:
        assert len(other.fleet.members()) == 1
        spawn("billing")
        founder.believe("acme", "plan", "pro")
        founder.rebuild()
        assert [member.name for member in other.fleet.members()] == ["founder", "billing"]
        assert other.believe("acme", "plan", "free").replaced


def test_only_the_owner_can_read_the_files(founder):
    founder.believe("acme", "plan", "pro")
    modes = {stat.S_IMODE(path.stat().st_mode) for path in founder.path.iterdir()}
    assert (modes, stat.S_IMODE(founder.path.stat().st_mode)) == ({0o600}, 0o700)


def test_opening_reads_no_entry(founder, monkeypatch):
    founder.believe("acme", "plan", "pro")
    statements = []

    def trace(connection):
        connection.exec_trace = lambda _cursor, sql, _bindings: statements.append(sql) or True

    monkeypatch.setattr(apsw, "connection_hooks", [trace])
    with Memory.open(founder.path):
        assert statements and not [sql for sql in statements if "entr" in sql or "ops" in sql]


def test_importing_loads_nothing_heavy():
    heavy = "{'trio', 'asyncio', 'numpy', 'networkx', 'pycrdt', 'rich'}"
    code = f"import sys, crdt_memory; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_restored_backup_forks_and_loses_nothing(founder, spawn, merge, tmp_path):
    billing = spawn("billing")
    billing.believe("acme", "plan", "pro")
    billing.close()
    shutil.copytree(billing.path, tmp_path / "backup")
    with Memory.open(billing.path) as today, Memory.open(tmp_path / "backup") as restored:
        today.believe("acme", "seats", 12)
        restored.believe("acme", "region", "eu")
        merge(founder, today, restored)
        restored.believe("acme", "owner", "ines")
        merge(founder, today, restored)
        assert len(founder.beliefs()) == 4
        assert founder.digest() == today.digest() == restored.digest()
        assert founder.verify().forks == ("billing signed two entries at position 1 of shared",)
        assert founder.apply(restored.delta(founder.version())).replayed == 0


def test_a_batch_is_all_or_nothing_and_spans_entries(founder):
    with pytest.raises(Invalid), founder.batch() as batch:
        batch.believe("acme", "plan", "pro")
        batch.believe("acme", "plan", object())
    assert founder.beliefs() == []
    with founder.batch() as batch:
        for n in range(5000):
            batch.believe(f"order-{n}", "state", "open")
        last = batch.believe("order-0", "state", "closed")
        assert founder.get("order-0", "state") is None
    assert founder.get("order-0", "state").claims[0].id == last.id
    assert (len(founder.beliefs()), len(entries_of(founder))) == (5000, 6)
    with pytest.raises(Invalid, match="ended"):
        batch.believe("late", "state", "open")


def test_the_largest_op_is_delivered_and_one_byte_more_is_refused(founder, spawn, merge):
    billing = spawn("billing")
    room = 256 * 1024 - len(b"\x84\xa4kind\xa5claim\xa7subject\xa1a\xa9predicate\xa1b\xa5value") - 5
    founder.believe("a", "b", "x" * room)
    with pytest.raises(LimitExceeded, match="256 KiB"):
        founder.believe("a", "c", "x" * (room + 1))
    merge(founder, billing)
    assert len(billing.get("a", "b").value) == room


def test_private_and_ungranted_spaces_are_not_in_a_delta(founder, spawn):
    founder.view(space="private").believe("me", "thinks", "zebrafish")
    founder.view(space="hr").believe("ines", "salary", "quagga")
    billing = spawn("billing")
    assert b"zebrafish" not in founder.delta() and b"quagga" not in founder.delta()
    with pytest.raises(Invalid, match="never leaves"):
        founder.delta(spaces=["private"])
    assert billing.apply(founder.delta(spaces=["hr"])).refused[0].reason == "not-held"
    with pytest.raises(Denied, match="no grant"):
        billing.view(space="hr")


def test_joining_with_a_key_and_a_delta(founder, tmp_path):
    key = Memory.new_key(tmp_path / "offline")
    with pytest.raises(Denied, match=key):
        Memory.join(tmp_path / "offline", founder.delta())
    founder.fleet.admit(key, name="offline")
    with Memory.join(tmp_path / "offline", founder.delta()) as offline:
        assert (offline.name, offline.fleet.id) == ("offline", founder.fleet.id)


def test_bad_directories_are_refused_by_cause(founder, spawn, tmp_path):
    with pytest.raises(NotFound, match="no replica"):
        Memory.open(tmp_path / "absent", create=False)
    (tmp_path / "file").write_text("")
    with pytest.raises(Invalid, match="not a directory"):
        Memory.open(tmp_path / "file")
    newer, garbled, keyless, swapped = (spawn(name) for name in "abcd")
    newer._replica.db.rows("PRAGMA user_version = 3")
    for memory in (newer, garbled, keyless, swapped):
        memory.close()
    (garbled.path / "replica.db").write_bytes(b"not a database" * 100)
    (keyless.path / "key.pem").unlink()
    shutil.copy(founder.path / "key.pem", swapped.path)
    for memory, cause in [
        (newer, "upgrade"),
        (garbled, "damaged"),
        (keyless, "lost its key"),
        (swapped, "not the one"),
    ]:
        with pytest.raises(StorageError, match=cause):
            Memory.open(memory.path)
    with pytest.raises(Invalid, match="closed"):
        newer.get("acme", "plan")


def test_a_run_of_rewrites_in_a_batch_names_only_the_last(founder):
    last = founder.believe("acme", "seats", 0)
    with founder.batch() as batch:
        for seats in range(1, 5):
            claim = batch.believe("acme", "seats", seats)
            assert claim.replaced == (last.id,)
            last = claim
    assert [c.status for c in founder.history("acme", "seats")] == ["replaced"] * 4 + ["live"]


FORKER = """
import os, sys
from crdt_memory import Invalid, Memory
inherited = Memory.open(sys.argv[1])
opened, closed = os.pipe(), os.pipe()
if not os.fork():
    own = Memory.open(sys.argv[1])
    os.write(opened[1], b".")
    os.read(closed[0], 1)
    own.believe("child", "wrote", True)
    try:
        inherited.get("child", "wrote")
    except Invalid as error:
        print(error, flush=True)
    os._exit(0)
os.read(opened[0], 1)
inherited.believe("parent", "wrote", True)
inherited.close()
os.write(closed[1], b".")
os.wait()
"""


def test_a_forked_childs_write_survives_its_parent_closing(tmp_path):
    assert "forked" in subprocess.check_output([sys.executable, "-c", FORKER, tmp_path], text=True)
    with Memory.open(tmp_path) as memory:
        assert [belief.subject for belief in memory.beliefs()] == ["child", "parent"]


def test_a_view_of_a_batch_and_an_import_of_a_live_store_are_refused(founder):
    with pytest.raises(Invalid, match="view first"), founder.batch() as batch:
        batch.view(user="dana")
    for name in ("replica.db", "key.pem"):
        with pytest.raises(Invalid, match="own files"):
            founder.import_file(founder.path / name)


def test_a_spawned_agent_is_as_durable_as_its_parent(tmp_path):
    with Memory.open(tmp_path / "a", durable=True) as a, a.spawn(tmp_path / "b") as b:
        assert b._replica.db.row("PRAGMA synchronous") == (2,)


def test_spawning_again_opens_the_agent_only_on_terms_that_it_was_granted(founder, spawn):
    key = spawn("desk", origins=["tool:*"]).key
    founder.fleet.admit(key, spaces=["hr"])
    assert spawn("desk", origins=["tool:*"]).key == key
    for terms in ({"role": "reader"}, {}, {"spaces": ["legal"]}):
        with pytest.raises(Invalid, match="other terms"):
            spawn("desk", **terms)
