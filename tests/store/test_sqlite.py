"""What SQLite can do to a replica: locks, full disks, other builds and other versions."""

import signal
import threading

import apsw
import pytest

from crdt_memory import Invalid, Memory, StorageError, Timeout
from crdt_memory._store.database import Database


@pytest.fixture
def other(founder):
    """A second connection, as another process would have."""
    db = Database(founder._replica.db.location)
    yield db
    db.close()


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("sqlite_lib_version", lambda: "3.51.2", "older than 3.51.3"),
        ("compile_options", ("ENABLE_FTS5",), "without CARRAY"),
    ],
)
def test_an_unfit_sqlite_is_refused(tmp_path, monkeypatch, name, value, cause):
    monkeypatch.setattr(apsw, name, value)
    with pytest.raises(StorageError, match=cause):
        Memory.open(tmp_path / "a")


def test_a_lock_that_is_kept_times_out(founder, other):
    with other.write(), founder._replica.db.patience(0.01), pytest.raises(Timeout, match="locked"):
        founder.believe("acme", "plan", "pro")
    assert founder.believe("acme", "plan", "pro").replaced == ()


def test_ctrl_c_ends_a_wait_for_a_lock(founder, other):
    main = threading.main_thread().ident
    with other.write(), pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, signal.pthread_kill, [main, signal.SIGINT]).start()
        founder.believe("acme", "plan", "pro")
    assert founder.believe("acme", "plan", "pro").replaced == ()


def test_an_interrupt_just_after_begin_leaves_no_lock(founder, other, monkeypatch):
    db = founder._replica.db

    def interrupted(*_):
        db.sql.execute("BEGIN IMMEDIATE")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(db.current, "begin", interrupted)
        founder.believe("acme", "plan", "pro")
    with other.patience(0), other.write():
        pass
    assert founder.believe("acme", "plan", "pro").replaced == ()


def fill_by_batch(memory, source, folder):
    with memory.batch() as batch:
        for n in range(300):
            batch.remember(f"note {n} " * 200)


def fill_by_import(memory, source, folder):
    (folder / "facts.csv").write_text(
        "subject,predicate,value\n" + "".join(f"s{n},p,{'v' * 900}\n" for n in range(300))
    )
    memory.import_file(folder / "facts.csv")


def fill_by_delta(memory, source, folder):
    fill_by_batch(source, None, folder)
    memory.apply(source.delta())


def fill_by_rebuild(memory, source, folder):
    memory.rebuild()


@pytest.mark.parametrize("fill", [fill_by_batch, fill_by_import, fill_by_delta, fill_by_rebuild])
def test_a_full_disk_loses_nothing_and_says_so(founder, spawn, tmp_path, fill):
    source, db = spawn("source"), founder._replica.db
    founder.believe("acme", "plan", "pro")
    digest = founder.digest()
    db.rows("PRAGMA max_page_count = 1")  # SQLite reads it as the present size.
    with pytest.raises(StorageError, match="free space"):
        fill(founder, source, tmp_path)
    assert founder.digest() == digest and founder.get("acme", "plan").value == "pro"
    db.rows("PRAGMA max_page_count = 100000")
    fill(founder, source, tmp_path)
    assert founder.verify()


def test_an_open_memory_stops_when_a_later_version_upgrades_its_store(founder, other):
    founder.believe("acme", "plan", "pro")
    with other.write():
        other.rows("PRAGMA user_version = 3; UPDATE state SET generation = generation + 1")
    for verb in (lambda: founder.get("acme", "plan"), lambda: founder.believe("a", "b", 1)):
        with pytest.raises(StorageError, match="upgrade crdt-memory"):
            verb()


def test_a_missing_table_is_damage(founder, other):
    other.rows("DROP TABLE links")
    with pytest.raises(StorageError, match="damaged"):
        founder.believe("acme", "plan", "pro")


def test_writing_from_a_callback_of_a_read_is_refused(founder):
    with pytest.raises(Invalid, match="callback"):
        founder.verify(progress=lambda *_: founder.believe("acme", "plan", "pro"))
    assert founder.verify() and founder.beliefs() == []


@pytest.mark.parametrize("name", ["file:a?mode=memory", "ünï 包", "caf\udce9"])
def test_any_directory_name_is_kept_or_refused(tmp_path, name):
    try:
        with Memory.open(tmp_path / name, name="a") as memory:
            memory.believe("acme", "plan", "pro")
    except Invalid:
        assert "\udce9" in name and not (tmp_path / name).exists()
    else:
        with Memory.open(tmp_path / name, create=False) as memory:
            assert memory.get("acme", "plan").value == "pro"
