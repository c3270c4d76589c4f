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
