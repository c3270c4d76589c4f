"""A lost or damaged store is said to be so, and the hint that it gives mends it."""

import subprocess
import sys

import pytest

from crdt_memory import Memory, StorageError


def command(*words):
    arguments = [sys.executable, "-m", "crdt_memory", *map(str, words)]
    return subprocess.run(arguments, capture_output=True, text=True)


@pytest.fixture
def agent(founder, spawn):
    with spawn("agent") as agent:
        for n in range(40):
            agent.believe(f"customer-{n}", "plan", "pro")
        agent.sync(founder)
    return agent.path


def assert_mended(path, founder):
    with Memory.open(path, create=False) as agent:
        assert (agent.digest(), len(agent.beliefs())) == (founder.digest(), 40)
        agent.believe("acme", "plan", "pro")
        agent.sync(founder)
        assert agent.verify()
    assert founder.verify().forks == ()


@pytest.mark.parametrize("mishap", ["truncated", "moved"])
def test_a_lost_store_founds_no_new_fleet(founder, agent, mishap):
    store = agent / "replica.db"
    store.write_bytes(b"") if mishap == "truncated" else store.rename(agent / "aside.db")
    for create in (True, False):
        with pytest.raises(StorageError, match="crdt-memory repair"):
            Memory.open(agent, create=create)
    doctor = command("doctor", "--dir", agent)
    assert doctor.returncode == 1 and "repair" in doctor.stdout
    Memory.repair(agent, founder)
    assert_mended(agent, founder)


@pytest.mark.parametrize("page", [1, 2])
def test_the_hint_for_a_zeroed_page_mends_it(founder, agent, page):
    with (agent / "replica.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    with pytest.raises(StorageError, match="crdt-memory repair"), Memory.open(agent) as memory:
        memory.rebuild()
    assert "Repaired" in command("repair", founder.path, "--dir", agent).stdout
    assert_mended(agent, founder)
