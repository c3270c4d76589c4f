"""Readers have snapshots of their own, and wait for no writer."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from crdt_memory import Invalid, Memory
from crdt_memory._store.database import Database


def elsewhere(call):
    """In another thread, which would hang if it needed a lock that this one holds."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


@pytest.mark.parametrize("verb", ["verify", "rebuild"])
def test_a_read_goes_on_in_the_middle_of(founder, verb):
    founder.believe("acme", "plan", "pro")
    seen = []
    getattr(founder, verb)(
        progress=lambda *_: seen.append(elsewhere(lambda: founder.get("acme", "plan").value))
    )
    assert seen == ["pro", "pro"]


def test_a_read_sees_nothing_of_a_write_until_it_commits(founder):
    founder.believe("acme", "plan", "pro")
    with pytest.raises(ZeroDivisionError), founder._replica.db.write():
        founder.believe("acme", "plan", "free", origin="web:x")
        founder.fleet.trust("web:x", "trusted")
        assert "disputed" in founder.get("acme", "plan").markers
        assert elsewhere(lambda: founder.get("acme", "plan").alternatives) == ()
        raise ZeroDivisionError
    assert founder.believe("acme", "news", 1, origin="web:x").markers == ("unverified",)


def test_a_snapshot_keeps_its_ops_and_its_policy(founder):
    claim = founder.believe("acme", "plan", "pro")
    with founder._replica.db.read():
        assert founder.get("acme", "plan")
        elsewhere(lambda: founder.guard.quarantine(claim=claim))
        assert elsewhere(lambda: founder.get("acme", "plan")) is None
        assert founder.get("acme", "plan").value == "pro"
    assert founder.get("acme", "plan") is None


def test_a_read_does_not_wait_behind_a_write_that_waits_for_another_process(founder):
    founder.believe("acme", "plan", "pro")
    other = Database(founder._replica.db.location)
    writer = threading.Thread(target=founder.believe, args=("acme", "plan", "free"))
    with other.write():
        writer.start()
        while founder._replica.db.lock.acquire(blocking=False):
            founder._replica.db.lock.release()
        assert founder.get("acme", "plan").value == "pro"
    writer.join()
    other.close()
    assert founder.get("acme", "plan").value == "free"


def test_verify_sees_what_another_process_has_indexed(founder):
    founder.remember("first words")
    assert founder.recall("words") and founder.verify()
    with Memory.open(founder.path) as other:
        other.erase(claim=other.remember("second words"))
    assert founder.verify()


def test_closing_ends_every_connection(founder):
    founder.believe("acme", "plan", "pro")
    assert elsewhere(lambda: founder.get("acme", "plan"))
    founder.close()
    assert sorted(path.name for path in founder.path.iterdir()) == [
        "fleet",
        "key.pem",
        "replica.db",
    ]
    with pytest.raises(Invalid, match="closed"):
        founder.get("acme", "plan")
