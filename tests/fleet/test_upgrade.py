"""`fleet.upgrade()`, and how an admin learns that every member runs new code."""

import pytest

from crdt_memory import Denied, Memory, __version__
from crdt_memory._fleet import releases
from crdt_memory._store import directory
from crdt_memory._store.database import Database
from crdt_memory._store.replica import Replica, World
from tests.cli.terminal import run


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


def test_a_dry_run_lists_just_the_beliefs_that_the_upgrade_then_changes(founder, caplog):
    founder.fleet.define("refund_limit", type="integer")
    founder.fleet.define("tier", choices=["gold plus"])
    founder.fleet.define("file_name", exact=True)
    ana, hr = founder.view(user="ana", tenant="acme"), founder.view(space="hr")
    stated = [
        (founder, "acme", "plan", "pro", "tool:a"),
        (founder, "acme", "seats", 12, "tool:a"),
        (founder, "acme", "seats", "12", "tool:b"),
        (founder, "dana", "works_at", "Acme", "tool:a"),
        (founder, "dana", "works at", "Globex", "tool:b"),
        (founder, "desk", "refund limit", "lots", "tool:a"),
        (founder, "log", "file_name", "a", "tool:a"),
        (founder, "log", "file name", "b", "tool:b"),
        (founder, "site", "state", "up", "agent-model:founder"),
        (hr, "ines", "pay_grade", 6, "tool:a"),
        (hr, "ines", "pay-grade", 7, "tool:b"),
        (ana, "ana", "home_city", "Graz", None),
        (ana, "ana", "home city", "Linz", None),
    ]
    for view, *claim, origin in stated:
        view.believe(*claim, origin=origin)

    def answers():
        found = {(s, p): view.get(s, p) for view, s, p, *_ in stated}
        return {slot: None if belief is None else str(belief) for slot, belief in found.items()}

    before, command = answers(), f"upgrade --dry-run --dir {founder.path}"
    listed = run(f"{command} --json").json["changed"]
    assert "shared, tenant acme, user ana: ana home city = Linz" in run(command).out
    assert founder.fleet.level == 1
    founder.fleet.upgrade()
    after = answers()
    assert {(c["subject"], c["predicate"]): (c["before"], c["after"]) for c in listed} == {
        slot: (before[slot], after[slot]) for slot in before if before[slot] != after[slot]
    }
    assert {c["subject"] for c in listed} == {"acme", "dana", "desk", "site", "ines", "ana"}
    assert "changed: 9, of which users' own: 2" in caplog.text
    assert "'dana' 'works at'" in caplog.text and "'ana'" not in caplog.text


def test_the_command_says_what_it_changed(founder):
    founder.believe("dana", "works_at", "Acme", origin="tool:a")
    founder.believe("dana", "works at", "Globex", origin="tool:b")
    said = run(f"upgrade --dir {founder.path}").out
    assert "level 2.\n2 beliefs changed:" in said and "disputed" in said
    assert run(f"upgrade --dir {founder.path}").out == "The fleet is at level 2.\n"


@pytest.mark.parametrize(("written", "read"), [("acme", None), (None, "acme")])
def test_a_user_whom_tenants_part_in_two_is_warned_of_once(founder, caplog, written, read):
    founder.view(user="ana", tenant="acme").remember("Likes tea")
    founder.view(user="ana", tenant="globex").remember("Likes coffee")
    founder.view(user="tom", tenant=written).remember("Allergic to nuts")
    founder.view(user="tom", tenant=read, space="hr")
    assert not caplog.text
    founder.view(user="tom", tenant=read).remember("Speaks German")
    founder.view(user="tom", tenant=written)
    assert caplog.text.count("does not read the records") == 1
    assert "1 user: tom" in run(f"doctor --dir {founder.path}").out


def test_moving_a_user_ends_the_warning_and_later_namesakes_raise_none(founder, tmp_path, caplog):
    founder.view(user="tom").remember("Allergic to nuts")
    founder.fleet.upgrade()
    founder.export(tmp_path / "tom.jsonl", user="tom")
    founder.view(user="tom", tenant="acme").import_file(tmp_path / "tom.jsonl")
    originals = [c for c in founder.guard.claims(user="tom") if c.user and not c.tenant]
    founder.erase(claim=originals)
    founder.view(user="tom").remember("Another Tom")
    caplog.clear()
    with Memory.open(founder.path) as memory:
        assert memory.view(user="tom", tenant="acme").recall("nuts")
        assert not memory.view(user="tom").recall("nuts")
    assert not caplog.text and "tenants" not in run(f"doctor --dir {founder.path}").out
