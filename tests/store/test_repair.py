"""Repair keeps what can be kept, names what cannot, and forks no chain."""

import shutil
from pathlib import Path
from random import Random

import pytest

from bench.repair import PAGE_BYTES, build, choose, pages_by_kind, trial, zero
from crdt_memory import Denied, Invalid, Memory, NotFound, StorageError, Timeout
from crdt_memory._internal.tokens import Tokens
from crdt_memory._store import swap

FORMAT_1 = Path(__file__).parents[1] / "surface/format-1"


def zero_page_with(path, needle):
    """Zero the page of the table `ops` that has these bytes."""
    store = path / "replica.db"
    content = store.read_bytes()
    pages = pages_by_kind(store)["leaf", "ops"]
    (page,) = [n for n in pages if needle in content[(n - 1) * PAGE_BYTES : n * PAGE_BYTES]]
    zero(store, page)


def zero_middle_entries(path):
    pages = pages_by_kind(path / "replica.db")["leaf", "entry_rows"]
    zero(path / "replica.db", pages[len(pages) // 2])


def write(view, count=40):
    return [view.believe(f"customer-{n}", "plan", f"plan-{n}-").id for n in range(count)]


def reasons(report):
    return {each.reason for each in report.lost}


def test_a_zeroed_page_of_each_kind_is_mended(tmp_path):
    build(tmp_path / "original", 20)
    chosen = choose(pages_by_kind(tmp_path / "original/agent/replica.db"), 9)
    assert {kind for kind, _, _ in chosen} >= {"first", "internal", "leaf", "overflow"}
    for _, _, page in chosen:
        assert trial(tmp_path / "original", tmp_path / "trial", page)[1] == [], page


@pytest.mark.parametrize("space", ["shared", "private"])
def test_writes_that_no_peer_has_keep_their_ids(founder, spawn, space):
    with spawn("agent") as agent:
        ids, digest = write(agent.view(space=space)), agent.digest(space)
    zero_middle_entries(agent.path)
    damaged = (agent.path / "replica.db").read_bytes()
    with founder.serve("127.0.0.1:0") as server:
        report = Memory.repair(agent.path, server.address)
    assert report.ok and report.rewritten
    assert (report.kept / "replica.db").read_bytes() == damaged
    with Memory.open(agent.path) as agent:
        assert agent.digest(space) == digest and agent.view(space=space).claim(ids[-1])
        assert agent.digest() == founder.digest() and agent.verify()
    assert founder.verify().forks == ()


def test_with_no_source_a_short_chain_takes_no_write_until_there_is_one(founder, spawn):
    with spawn("agent") as agent:
        write(agent)
        agent.sync(founder)
        agent.believe("unsynced", "plan", "pro")
    zero_middle_entries(agent.path)
    assert "own-chain" in reasons(Memory.repair(agent.path))
    with Memory.open(agent.path) as agent:
        assert agent.get("customer-0", "plan") and agent.view(space="private").remember("mine")
        with pytest.raises(StorageError, match="repair PEER"):
            agent.believe("acme", "plan", "pro")
    assert Memory.repair(agent.path, founder)
    with Memory.open(agent.path) as agent:
        agent.believe("acme", "plan", "pro")
        agent.sync(founder)
    assert len(founder.beliefs()) == 42 and founder.verify().forks == ()


@pytest.mark.parametrize("rotated", [False, True])
def test_a_fleet_of_one_needs_no_source_and_names_what_is_gone(founder, rotated):
    if rotated:
        founder.rotate_key()
    ids = write(founder)
    founder.close()
    zero_page_with(founder.path, b"plan-39-")
    report = Memory.repair(founder.path)
    with Memory.open(founder.path) as memory:
        gone = [ids[n] for n in range(40) if not memory.get(f"customer-{n}", "plan")]
        assert 0 < len(gone) < 40 and min(gone)[:12] in str(report.lost)
        assert memory.believe("acme", "plan", "pro") and memory.verify()


def test_a_fleet_of_one_survives_the_loss_of_its_founding(founder):
    write(founder)
    founder.close()
    zero_page_with(founder.path, b"found")
    assert not Memory.repair(founder.path)
    with Memory.open(founder.path) as memory:
        assert (memory.name, memory.fleet.level) == ("founder", 2)
        assert memory.get("customer-39", "plan") and memory.verify()


def test_the_writes_of_a_killed_process_are_read_from_its_log(founder, tmp_path):
    write(founder)
    founder.erase(claim=founder.remember("a secret " * 2000).id)
    founder.believe("last", "plan", "pro")
    founder.backup(tmp_path / "killed")
    for name in ("replica.db", "replica.db-wal"):
        shutil.copy(founder.path / name, tmp_path / "killed")
    zero(tmp_path / "killed/replica.db", 1)
    assert Memory.repair(tmp_path / "killed").salvaged == founder.verify().entries
    assert b"a secret" not in (tmp_path / "killed/replica.db").read_bytes()
    with Memory.open(tmp_path / "killed") as memory:
        assert memory.digest() == founder.digest()


def test_a_stale_page_brings_no_erased_text_back(founder):
    note = founder.remember("a secret")
    write(founder, 60)
    founder.close()
    store = founder.path / "replica.db"
    stale = store.read_bytes()
    with Memory.open(founder.path) as memory:
        memory.erase(claim=note.id)
    zero_page_with(founder.path, b"targets")  # The erasure itself is lost.
    store.write_bytes(store.read_bytes() + stale[PAGE_BYTES:])
    Memory.repair(founder.path)
    assert b"a secret" not in store.read_bytes()


def test_an_erasure_that_is_lost_is_named(founder, spawn):
    with spawn("agent") as agent:
        note = agent.remember("a secret")
        write(agent, 60)
        agent.sync(founder)
        agent.erase(claim=note.id)
    zero_page_with(agent.path, b"targets")
    (lost,) = [each for each in Memory.repair(agent.path, founder).lost if each.reason == "erasure"]
    assert note.id[:12] in lost.detail


def test_an_emptied_store_is_fetched_whole_over_the_network(founder, spawn):
    with spawn("agent") as agent:
        write(agent, 5)
        agent.sync(founder)
    (agent.path / "replica.db").write_bytes(b"")
    with founder.serve("127.0.0.1:0") as server:
        assert reasons(Memory.repair(agent.path, server.address)) == {"entries"}
    with Memory.open(agent.path) as agent:
        assert agent.digest() == founder.digest() and agent.believe("acme", "plan", "pro")


def test_a_store_of_format_1_keeps_its_local_tables(tmp_path):
    for name in ("sound", "damaged"):
        shutil.copytree(FORMAT_1, tmp_path / name)
    zero(tmp_path / "damaged/replica.db", 1)
    with pytest.raises(StorageError, match="repair"):
        Memory.open(tmp_path / "damaged")
    assert Memory.repair(tmp_path / "damaged")

    def held(memory):
        rows = memory._replica.db.rows
        vectors = rows("SELECT id, vector FROM local_vectors JOIN ops ON op = n ORDER BY 1, 2")
        digests = [memory.digest(space) for space in ("shared", "hr", "private")]
        local = Tokens(memory).list(), rows("SELECT * FROM local_invites"), vectors
        return memory.fleet.level, digests, [peer.name for peer in memory.drift()], *local

    with Memory.open(tmp_path / "sound") as sound, Memory.open(tmp_path / "damaged") as mended:
        assert held(mended) == held(sound) and all(held(mended)) and mended.verify()


def test_scattered_damage_is_mended(tmp_path):
    build(tmp_path / "original", 10)
    for seed in range(8):
        folder, random = tmp_path / str(seed), Random(seed)
        shutil.copytree(tmp_path / "original", folder)
        content = bytearray((folder / "agent/replica.db").read_bytes())
        used = [at for at, byte in enumerate(content[: 30 * PAGE_BYTES]) if byte]
        for at in random.sample(used, 150):
            content[at] = random.randrange(256)
        (folder / "agent/replica.db").write_bytes(content)
        Memory.repair(folder / "agent", folder / "peer")
        with Memory.open(folder / "agent") as agent, Memory.open(folder / "peer") as peer:
            agent.believe("acme", "plan", "pro")
            agent.sync(peer)
            assert agent.digest() == peer.digest() and agent.verify(), seed
            assert peer.verify().forks == (), seed


def test_a_repair_that_cannot_go_on_changes_nothing(founder, spawn, tmp_path):
    agent = spawn("agent")
    with pytest.raises(Invalid, match="is open"):
        Memory.repair(agent.path, founder)
    agent.close()
    before = {file.name: file.read_bytes() for file in agent.path.iterdir()}
    with founder.serve("127.0.0.1:0") as server:
        closed = server.address
    with Memory.open(tmp_path / "stranger") as stranger:
        for source in (closed, stranger, agent.path, 7):
            with pytest.raises((Timeout, Denied, Invalid), match="hint"):
                Memory.repair(agent.path, source, timeout=0.2)
    assert {file.name: file.read_bytes() for file in agent.path.iterdir()} == before
    with pytest.raises(NotFound):
        Memory.repair(tmp_path / "nothing")


def test_nothing_opens_a_replica_during_its_repair(founder):
    founder.close()
    with pytest.raises(Timeout, match="being repaired"):
        Memory.repair(founder.path, progress=lambda *_: Memory.open(founder.path))


def test_a_repair_killed_during_the_swap_is_finished_by_the_next(founder, monkeypatch):
    def killed(path):
        (path / "replica.db").unlink()
        raise KeyboardInterrupt

    write(founder, 3)
    founder.close()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(swap, "swap", killed)
        Memory.repair(founder.path)
    with pytest.raises(StorageError, match="repair"):
        Memory.open(founder.path)
    assert Memory.repair(founder.path).salvaged == 4
