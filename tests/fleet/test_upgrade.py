"""`fleet.upgrade()`, and how an admin learns that every member runs new code."""

import pytest

from crdt_memory import Denied, Memory, __version__
from crdt_memory._fleet import releases
from crdt_memory._store import directory
from crdt_memory._store.database import Database
from crdt_memory._store.replica import Replica, World


@pytest.fixture
def founder(tmp_path):
    path = tmp_path / "founder"
    key, world = directory.ensure_key(path), World(level=1)
    db = Database(directory.database_path(path))
    with Memory(Replica(db, key, name="founder", path=path, world=world)) as memory:
        yield memory


def test_it_names_the_unseen_and_changes_nothing(founder, tmp_path):
    key = Memory.new_key(tmp_path / "kit")
    founder.fleet.admit(key, name="kit")
    before = founder.version()
    with pytest.raises(Denied, match=rf"'kit' \({key[:8]}\)\.\nhint: .*force"):
        founder.fleet.upgrade()
    assert (founder.fleet.level, founder.version()) == (1, before)
    assert founder.fleet.upgrade(force=True) == ["kit"]
    after = founder.version()
    assert founder.fleet.upgrade() == []
    assert (founder.fleet.level, founder.version()) == (2, after)


def test_a_revoked_member_holds_nothing_up(founder, tmp_path):
    founder.fleet.revoke(founder.fleet.admit(Memory.new_key(tmp_path / "kit")))
    assert founder.fleet.upgrade() == []


def test_it_needs_an_admin(spawn):
    with pytest.raises(Denied, match="not an admin"):
        spawn("billing").fleet.upgrade(force=True)


def test_the_stated_release_keeps_up_with_the_package():
    assert releases.OWN.rank()[1] >= [int(part) for part in __version__.split(".")[:2]]


def versions(memory):
    return {member.name: member.version for member in memory.fleet.members()}


def by_delta(founder, path, **terms):
    founder.fleet.admit(Memory.new_key(path), name=path.name, **terms)
    return Memory.join(path, founder.delta())


def test_word_of_an_idle_reader_reaches_an_admin_that_never_met_it(founder, spawn, tmp_path):
    billing = spawn("billing")
    with by_delta(founder, tmp_path / "audit", role="reader") as audit:
        before = founder.version()
        assert versions(founder) == {"founder": "0.2", "billing": "0.2", "audit": None}
        audit.sync(billing)
        founder.sync(billing)
    assert founder.version() == before
    assert versions(founder)["audit"] == "0.2"
    assert founder.fleet.upgrade() == []


def test_at_level_2_an_entry_shows_new_code(founder, tmp_path, merge):
    founder.fleet.upgrade()
    with by_delta(founder, tmp_path / "kit") as kit:
        kit.believe("site", "state", "up")
        merge(founder, kit)
    assert versions(founder)["kit"] == "0.2+"


def test_no_member_can_state_anothers_release(founder, spawn, tmp_path):
    kit = founder.fleet.admit(Memory.new_key(tmp_path / "kit"), name="kit")
    _, *stated = releases.own_statement(spawn("billing")._replica)
    releases.learn(founder._replica, [(bytes.fromhex(kit.key), *stated)])
    assert versions(founder)["kit"] is None


def test_statements_are_passed_on_page_by_page(founder, spawn, tmp_path, monkeypatch):
    monkeypatch.setattr("crdt_memory_sync.releases.RELEASES_MAX", 3)
    for n in range(5):
        spawn(f"worker-{n}")
    with by_delta(founder, tmp_path / "second", role="admin") as second:
        second.sync(founder)
        assert second.fleet.upgrade() == []
