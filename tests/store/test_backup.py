"""A backup is whole, private and its own, and a directory knows whether it has had a replica."""

import shutil
import stat
import subprocess
import sys
import threading

import pytest

from bench.repair import pages_by_kind, zero
from crdt_memory import Invalid, Memory, NotFound, StorageError, Timeout
from crdt_memory._store import directory
from crdt_memory._store.replica import Replica


def test_a_backup_taken_during_writes_is_one_moment(founder, tmp_path):
    stop, started = threading.Event(), threading.Event()

    def write():
        while not stop.is_set():
            with founder.batch() as batch:
                batch.remember("one of a pair")
                batch.remember("the other")
            started.set()

    writer = threading.Thread(target=write)
    writer.start()
    try:
        started.wait()
        founder.backup(tmp_path / "deep/copy")
    finally:
        stop.set()
        writer.join()
    path = tmp_path / "deep/copy"
    modes = {stat.S_IMODE(file.stat().st_mode) for file in path.iterdir()}
    assert (modes, stat.S_IMODE(path.stat().st_mode)) == ({0o600}, 0o700)
    with Memory.open(path, create=False) as copy:
        report = copy.verify()
        assert report and report.ops > 1 and report.ops % 2 and copy.key == founder.key


def test_a_backup_has_the_key_that_another_process_rotated_to(spawn, tmp_path):
    agent = spawn("agent")
    with Memory.open(agent.path) as other:
        key = other.rotate_key()
    agent.backup(tmp_path / "copy")
    with Memory.open(tmp_path / "copy") as copy:
        assert copy.key == key


def test_a_backup_replaces_nothing(founder, tmp_path):
    (tmp_path / "file").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    for target in (founder.path, tmp_path / "file", tmp_path / "link"):
        with pytest.raises(Invalid, match="replaces nothing"):
            founder.backup(target)
    with pytest.raises(StorageError, match="Cannot use"):
        founder.backup(tmp_path / "file/copy")
    assert (tmp_path / "file").read_text() == "mine"


def test_a_damaged_store_leaves_no_backup(founder, tmp_path):
    founder.close()
    store = founder.path / "replica.db"
    zero(store, pages_by_kind(store)["leaf", "links"][0])
    with Memory.open(founder.path) as memory, pytest.raises(StorageError, match="repair"):
        memory.backup(tmp_path / "backups/copy")
    assert list((tmp_path / "backups").iterdir()) == []


def test_a_first_open_that_was_interrupted_is_no_loss(tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    key = Memory.new_key(tmp_path / "a")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Replica, "_create", interrupted)
        Memory.open(tmp_path / "a")
    with pytest.raises(NotFound):
        Memory.open(tmp_path / "a", create=False)
    with Memory.open(tmp_path / "a") as memory:
        assert memory.key == key


def test_a_failed_join_leaves_the_directory_free(founder, tmp_path):
    with founder.serve("127.0.0.1:0"):
        invite = founder.fleet.invite()
    with pytest.raises(Timeout):
        Memory.join(tmp_path / "a", invite, timeout=0.2)
    with Memory.open(tmp_path / "a") as memory:
        assert memory.fleet.id != founder.fleet.id


def test_no_way_in_starts_afresh_on_a_lost_store(founder, spawn):
    spawn("agent").close()
    path = founder.path.with_name("agent")
    (path / "replica.db").unlink()
    for way in (lambda: founder.spawn(path), lambda: Memory.join(path, founder.delta())):
        with pytest.raises(StorageError, match="repair"):
            way()
    (path / directory.FLEET_FILE).unlink()  # As 0.1.0 would have left it.
    with pytest.raises(StorageError, match="repair"):
        Memory.open(path)
    shutil.rmtree(path)
    assert spawn("agent").verify()


def test_the_package_needs_no_module_that_windows_lacks():
    code = "import sys; sys.modules['fcntl'] = None; from crdt_memory import Memory"
    subprocess.run([sys.executable, "-c", code], check=True)
