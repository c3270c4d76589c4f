"""Leaving, rotating a key, and expiring."""

import shutil

import pytest

from crdt_memory import Denied, Invalid, Memory
from crdt_memory._fleet import membership
from crdt_memory._fleet.revocation import end_due_grants
from crdt_memory._store import directory
from crdt_memory._store.replica import World
from crdt_memory._store.rights import OwnRights
from tests.forge import as_delta, forge, payload, set_clock


@pytest.fixture
def copy_of(tmp_path):
    copies = []

    def copy_of(memory):
        memory._replica.db.truncate_wal()
        target = tmp_path / f"copy-{len(copies)}"
        shutil.copytree(memory.path, target, ignore=shutil.ignore_patterns("*-shm", "*-wal"))
        copies.append(Memory.open(target))
        return copies[-1]

    yield copy_of
    for copy in copies:
        copy.close()


def living(memory):
    return [member.name for member in memory.fleet.members() if not member.revoked]


def test_a_rotated_key_keeps_its_voice_terms_and_cursor(founder, spawn, merge):
    agent = spawn("agent", origins=["tool:crm"])
    old, cursor = agent.key, agent.watch().cursor
    agent.believe("acme", "plan", "free")
    assert agent.rotate_key() == agent.key != old
    agent.believe("acme", "plan", "pro")
    with pytest.raises(Denied, match="origin"):
        agent.believe("acme", "plan", "gold", origin="tool:other")
    assert agent.watch(since=cursor).poll()
    agent.sync(founder)
    assert (founder.get("acme", "plan").value, founder.get("acme", "plan").markers) == ("pro", ())
    assert living(founder) == ["founder", "agent"] and founder.verify()
    with Memory.open(agent.path) as again:
        assert again.key == agent.key


def test_the_old_key_writes_nothing_that_counts(founder, spawn, merge, copy_of):
    agent = spawn("agent")
    stale = copy_of(agent)
    agent.rotate_key()
    stale.believe("acme", "plan", "none")
    merge(founder, agent, stale)
    assert founder.get("acme", "plan") is None
    with pytest.raises(Denied, match="rotated"):
        stale.believe("acme", "plan", "none")


@pytest.mark.parametrize("seen", [True, False])
def test_a_thief_cannot_rotate_out_of_a_revocation(founder, spawn, merge, copy_of, seen):
    agent = spawn("agent")
    thief = copy_of(agent)
    thief.rotate_key()
    if seen:
        merge(founder, thief)
    founder.fleet.revoke(agent.key)
    thief.rotate_key()
    thief.believe("acme", "plan", "none")
    merge(founder, thief)
    assert founder.get("acme", "plan") is None and living(founder) == ["founder"]


def test_a_quarantine_follows_an_agent_to_its_new_key(founder, spawn, merge):
    agent = spawn("agent", voice="workers")
    founder.guard.quarantine(agent="agent")
    agent.rotate_key()
    agent.believe("acme", "plan", "none")
    merge(founder, agent)
    with Memory.open(founder.path) as reader:
        assert reader.get("acme", "plan") is founder.get("acme", "plan") is None


def test_a_confirmed_departure_cannot_be_signed_again(founder, spawn, merge, copy_of):
    agent = spawn("agent")
    agent.believe("acme", "plan", "pro")
    thief = copy_of(agent)
    agent.leave()
    agent.leave()
    merge(founder, agent)
    assert [end_due_grants(founder._replica) for _ in range(2)] == [1, 0]
    thief.rotate_key()
    merge(founder, thief)
    assert living(founder) == ["founder"] and founder.get("acme", "plan").value == "pro"


def test_a_revocation_of_an_old_key_covers_what_the_new_one_was_granted(founder, spawn, merge):
    agent = spawn("agent")
    old = agent.key
    agent.rotate_key()
    merge(founder, agent)
    founder.fleet.admit(agent.key, role="admin")
    founder.fleet.revoke(old)
    assert living(founder) == ["founder"]


def test_a_quarantine_follows_two_agents_to_one_key(founder, spawn, merge):
    agents = [spawn("first"), spawn("second")]
    keys = [agent.key for agent in agents]
    for agent in agents:
        agent._replica.world = World(random=bytes)  # Both draw the same new key.
        agent.rotate_key()
    agents[0].believe("acme", "plan", "none")
    merge(founder, *agents)
    assert founder.get("acme", "plan")
    for key in keys:
        order = founder.guard.quarantine(agent=key)
        with Memory.open(founder.path) as reader:
            assert reader.get("acme", "plan") is founder.get("acme", "plan") is None
        founder.guard.release(order)


def test_a_thiefs_departure_can_be_rolled_back_once_confirmed(founder, spawn, merge, copy_of):
    agent = spawn("agent")
    thief = copy_of(agent)
    agent.believe("acme", "plan", "pro")
    merge(founder, agent)
    checkpoint = founder.version()
    thief.leave()
    merge(founder, thief)
    assert end_due_grants(founder._replica) == 1 and founder.get("acme", "plan") is None
    founder.fleet.revoke("agent", after=checkpoint)
    assert founder.get("acme", "plan").value == "pro"


def test_an_expiry_keeps_writes_that_the_admin_had_not_seen(founder, tmp_path, merge, monkeypatch):
    replica, key = founder._replica, bytes.fromhex(Memory.new_key(tmp_path / "w"))
    terms = {"role": "writer", "spaces": ["shared"], "expires": replica.world.now()}
    membership.admit(replica, key, "worker", terms)
    with Memory.join(tmp_path / "w", founder.delta()) as worker:
        set_clock(worker, "2020-01-01")
        worker.believe("a", "in time", 1)
        assert end_due_grants(replica) == 1
        set_clock(worker, "2999-01-01")
        with monkeypatch.context() as patch:  # An honest worker would refuse.
            patch.setattr(OwnRights, "require_unexpired", lambda *_: None)
            worker.believe("a", "too late", 1)
        merge(founder, worker)
    assert [belief.predicate for belief in founder.beliefs()] == ["in time"]
    assert living(founder) == ["founder"] and founder.verify()


def test_the_founder_can_rotate_and_cannot_leave(founder, spawn, merge):
    admin = spawn("admin", role="admin")
    founder.rotate_key()
    founder.fleet.revoke("admin")
    merge(founder, admin, spawn("late"))
    assert living(admin) == ["founder", "late"]
    with pytest.raises(Denied, match="founder"):
        founder.leave()


def test_a_crash_before_the_key_file_moves_leaves_a_replica_that_opens(spawn, monkeypatch):
    agent = spawn("agent")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(directory, "finish_rotation", lambda *_: exec("raise KeyboardInterrupt"))
        agent.rotate_key()
    agent.close()
    with Memory.open(agent.path) as again:
        assert again.key == agent.key and again.believe("acme", "plan", "pro")


def test_a_key_is_not_rotated_while_it_serves(founder):
    with founder.serve(), pytest.raises(Invalid, match="serving"):
        founder.rotate_key()


def test_a_writer_gains_nothing_in_the_control_space_or_by_another_voice(founder, spawn):
    agent, victim = spawn("agent", voice="workers"), spawn("victim")
    key, grant = bytes.fromhex(victim.key), forge(agent, [payload({})]).header.grant
    friend = {"kind": "grant", "key": bytes(range(32)), "name": "friend", "role": "admin"}
    unasked = {"kind": "rotate", "grant": grant, "heads": {}, "key": key, "proof": bytes(64)}
    claim = {"kind": "claim", "subject": "a", "predicate": "b", "value": 1}
    entries = [
        forge(agent, [payload(unasked, b"\1"), payload(friend, b"\1")], space="@control"),
        forge(agent, [payload(unasked, b"\1")], space="@control"),
        forge(agent, [payload(claim), payload({**claim, "voice": "others"})]),
    ]
    report = founder.apply(as_delta(*entries))
    assert (report.taken, [refusal.reason for refusal in report.refused]) == (2, ["not-granted"])
    assert living(founder) == ["founder", "agent", "victim"] and founder.beliefs() == []
