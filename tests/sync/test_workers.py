"""Invites that any admin redeems, and members that leave, expire or rotate, over real sockets."""

import socket
import time
from contextlib import ExitStack

import pytest

from bench import workers
from crdt_memory import Denied, Invalid, Memory, NotFound, Timeout
from crdt_memory._fleet.revocation import end_due_grants
from crdt_memory._net import delivery, invites
from crdt_memory._store.database import Database
from crdt_memory._store.directory import database_path, ensure_key
from crdt_memory._store.replica import Replica, World
from crdt_memory_sync.invite import credential, decode_invite
from tests.cli.terminal import run
from tests.forge import set_clock
from tests.sync.sockets import eventually


@pytest.fixture
def join(tmp_path):
    with ExitStack() as stack:
        yield lambda name, *line, **options: stack.enter_context(
            Memory.join(tmp_path / name, *line, **options)
        )


def living(memory):
    return {member.name: member.depth for member in memory.fleet.members() if not member.revoked}


def test_another_admin_redeems_at_no_better_rank_than_the_issuer_could_give(founder, spawn, join):
    deputy, address = spawn("deputy", role="admin"), founder.serve().address
    with deputy.serve():
        deputy.sync(address)
        line = deputy.fleet.invite(role="admin")
    deputy.sync(founder)
    assert living(join("guest", line))["guest"] == 2 and founder.verify()
    founder.fleet.revoke(
        "deputy",
    )
    assert "guest" in living(founder)


def test_rolling_back_an_issuer_removes_those_that_others_admitted(founder, spawn, join):
    thief, before = spawn("thief", role="admin"), founder.version()
    line = thief.fleet.invite(address=founder.serve().address, uses=2)
    thief.sync(founder)
    join("guest", line)
    assert founder.fleet.revoke("thief", after=before).removed == ("guest", "thief")


def test_a_revoked_issuers_invite_is_void_and_a_rotated_ones_is_not(founder, spawn, join):
    deputy = spawn("deputy", role="admin")
    line = deputy.fleet.invite(address=founder.serve().address, uses=2)
    deputy.rotate_key()
    deputy.sync(founder)
    join("first", line)
    founder.fleet.revoke(deputy.key)
    with pytest.raises(Denied, match="issuer is no longer an admin"):
        join("second", line)
    assert [one.state for one in founder.fleet.invites()] == ["void"]


def test_a_joiner_proves_itself_to_a_peer_that_has_heard_of_neither_admin(founder, spawn, join):
    stranger = spawn("stranger")
    issuer, redeemer = spawn("issuer", role="admin"), spawn("redeemer", role="admin")
    line = issuer.fleet.invite(address=redeemer.serve().address)
    issuer.sync(redeemer)
    assert join("guest", line).sync(stranger.serve().address).ok


def test_what_a_joiner_shows_admits_no_other_key(founder, tmp_path):
    invite = decode_invite(founder.fleet.invite(address="127.0.0.1:1"))
    joiner, other = (bytes.fromhex(Memory.new_key(tmp_path / name)) for name in "ab")
    for shown in (credential(invite, joiner), invite.secret):
        assert invites.redeem(founder._replica, shown, other, "x").reason == "unknown-invite"


def test_each_side_of_a_partition_spends_and_withdrawing_removes_them_all(founder, spawn, join):
    line = founder.fleet.invite(address=founder.serve().address, voice="crawler")
    apart = spawn("apart", role="admin")
    keys = join("left", line).key, join("right", line, peers=[apart.serve().address]).key
    apart.sync(founder)
    (listed,) = founder.fleet.invites()
    assert (listed.state, listed.voice, set(listed.joined)) == ("spent", "crawler", set(keys))
    founder.fleet.withdraw(listed.id[:8], revoke_joined=True)
    assert set(living(founder)) == {"founder", "apart"}


@pytest.mark.parametrize("level", [1, 2])
def test_a_withdrawn_invite_is_refused_by_name(tmp_path, join, level):
    key = ensure_key(path := tmp_path / "old")
    replica = Replica(Database(database_path(path)), key, path=path, world=World(level=level))
    with Memory(replica) as admin, admin.serve():
        line = admin.fleet.invite(uses=3)
        assert line.startswith(f"crdtm{level}x")
        first = join("first", line)
        assert admin.fleet.withdraw(line).joined == (first.key,)
        with pytest.raises(Denied, match="was withdrawn"):
            join("second", line)
        assert [one.state for one in admin.fleet.invites()] == ["withdrawn"]
        for bad, error in (("0" * 8, NotFound), ("abc", Invalid), (None, Invalid)):
            with pytest.raises(error):
                admin.fleet.withdraw(bad)
        if level == 1:
            with pytest.raises(Denied, match="upgrade"):
                admin.fleet.invite(member_ttl=60)


def test_a_worker_leaves_through_an_admin_that_it_has_not_met(
    founder, spawn, join, monkeypatch, caplog
):
    other, server = spawn("other", role="admin"), founder.serve()
    line = founder.fleet.invite(address=[server.address, other.serve().address])
    monkeypatch.setenv("CRDT_MEMORY_INVITE", line)
    worker = join("worker")
    assert "worker" in [peer.name for peer in founder.drift()]
    server.close()
    worker.believe("api", "state", "down")
    assert worker.leave() and worker.leave()
    worker.close()
    assert "Closing" not in caplog.text
    assert other.get("api", "state").value == "down" and "worker" not in living(other)
    other.sync(founder)
    assert "worker" not in [peer.name for peer in founder.drift()]
    assert founder.erase(subject="api").unconfirmed == ("other",)


def test_a_worker_that_reaches_nobody_stays_a_member_and_can_try_again(founder, join):
    with founder.serve() as server:
        worker = join("worker", founder.fleet.invite())
    worker.believe("api", "state", "down")
    with pytest.raises(Timeout, match="has not left"):
        worker.leave()
    founder.serve(server.address)
    assert run(f"leave --dir {worker.path} --json").json == {"delivered": True}
    assert founder.get("api", "state") and list(living(founder)) == ["founder"]


def test_closing_gives_up_on_a_silent_peer(founder, join, caplog, monkeypatch):
    with founder.serve() as server:
        worker = join("worker", founder.fleet.invite())
    worker.believe("api", "state", "down")
    monkeypatch.setattr(delivery, "CLOSE_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", int(server.address.rpartition(":")[2]))):
        worker.close()
    assert "no peer is known to hold" in caplog.text
    caplog.clear()
    with Memory.open(worker.path) as offline:
        offline.believe("api", "state", "up")
    assert not caplog.text


def test_a_serving_admin_ends_an_expired_member_and_keeps_its_writes(founder, join):
    founder.serve()
    with join("worker", founder.fleet.invite(member_ttl=60)) as worker:
        worker.believe("api", "state", "down")
    founder._replica.world = World(now=lambda: time.time_ns() // 1000 + 61 * 10**6)
    eventually(lambda: "worker" not in living(founder))
    assert founder.get("api", "state").value == "down"
    assert founder.erase(subject="api").unconfirmed == ()


def test_an_expired_member_is_refused_its_writes_and_can_be_admitted_again(founder, join, tmp_path):
    line = founder.fleet.invite(address=founder.serve().address, member_ttl=600)
    worker = join("worker", line)
    claims = [worker.believe(f"api {n}", "state", "up") for n in range(3)]  # Makes a template.
    worker._replica.world = World(now=lambda: time.time_ns() // 1000 + 601 * 10**6)
    for write in (
        lambda: worker.believe("api 3", "state", "up"),
        lambda: worker.believe_many((f"site {n}", "state", "up") for n in range(50)),
        lambda: worker.view(user="ana").remember("Likes tea"),
        lambda: worker.board("plan").append("ship"),
    ):
        with pytest.raises(Denied, match="membership of 'worker' ended"):
            write()
    assert len(worker.beliefs()) == 3 and worker.erase(claim=claims[0]).erased
    founder.fleet.admit(worker.key)
    worker.sync(founder)
    assert worker.believe("api 3", "state", "up").status == "live"


def test_an_expired_member_that_restarts_is_told_so(founder, join, monkeypatch):
    line = founder.fleet.invite(address=founder.serve().address, member_ttl=600)
    join("worker", line).close()
    later = time.time_ns() + 601 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: later)
    with pytest.raises(Denied, match=r"ended.*\nhint: join in a new directory"):
        join("worker", line)


def test_a_revoked_worker_is_warned_though_it_gets_no_proof(founder, join, caplog):
    line = founder.fleet.invite(address=founder.serve().address, uses=2)
    assert join("leaver", line).leave()
    with join("worker", line) as worker:
        assert "is cut off" not in caplog.text
        founder.fleet.revoke("worker")
        worker.serve()
        eventually(lambda: "is cut off" in caplog.text)
    join("worker", line)
    assert caplog.text.count("is cut off") == 2
    findings = run(f"doctor --dir {worker.path} --json", status=1).json["findings"]
    assert [one["check"] for one in findings if one["verdict"] == "problem"] == ["fleet"]


def test_a_grant_that_the_joiner_never_saw_ends_when_it_leaves(founder, spawn, join, tmp_path):
    line = founder.fleet.invite(address=founder.serve().address)
    crashed, key = spawn("crashed", role="admin"), Memory.new_key(tmp_path / "worker")
    shown = credential(decode_invite(line), bytes.fromhex(key))
    assert invites.redeem(crashed._replica, shown, bytes.fromhex(key), "worker") is None
    join("worker", line).leave()
    crashed.sync(founder)
    end_due_grants(founder._replica)
    assert "worker" not in living(founder)


def test_after_a_rotation_flush_waits_for_the_old_keys_writes(founder, spawn):
    agent = spawn("agent")
    agent.believe("acme", "plan", "free")
    agent.rotate_key()
    with pytest.raises(Timeout, match="'shared'"):
        agent.flush(timeout=0.01)
    agent.serve(peers=[founder.serve().address])
    assert agent.flush() == ["founder"] and founder.get("acme", "plan").value == "free"
    agent.believe("acme", "plan", "pro")
    assert agent.flush() == ["founder"] and founder.get("acme", "plan").value == "pro"
    founder.believe("acme", "seats", 3)
    eventually(lambda: agent.get("acme", "seats"))


def test_a_peer_finds_an_agent_that_rotated_at_its_old_address(founder, spawn):
    agent = spawn("agent")
    with agent.serve() as server:
        founder.sync(server.address)
    agent.rotate_key()
    agent.believe("acme", "plan", "pro")
    agent.serve(server.address)
    founder.serve()
    eventually(lambda: founder.get("acme", "plan"))


def test_workers_come_and_go_while_an_admin_is_killed(tmp_path):
    outcome = workers.churn(tmp_path, workers=6, at_once=2, member_ttl=15)
    assert outcome.problems == [] and outcome.acknowledged >= 4


@pytest.mark.parametrize("attempt", range(4))  # Grants are kept in the order of their random ids.
def test_a_worker_that_is_granted_more_writes_under_a_grant_that_lasts(founder, join, attempt):
    worker = join("worker", founder.fleet.invite(address=founder.serve().address, member_ttl="1h"))
    founder.fleet.admit(worker.key, spaces=["hr"])
    worker.sync(founder)
    worker.believe("a", "early", 1)
    set_clock(worker, "2999-01-01")
    with pytest.raises(Denied, match="member_ttl"):
        worker.believe("a", "late", 1)
    founder.fleet.admit(worker.key)
    worker.apply(founder.delta())
    worker.believe_many([("a", "late", 1), ("a", "later", 1)])
    set_clock(founder, "2998-01-01")
    assert end_due_grants(founder._replica) == 1
    founder.apply(worker.delta())
    assert len(founder.beliefs()) == 3


def test_leaving_ends_a_grant_that_had_not_arrived(founder, join):
    worker = join("worker", founder.fleet.invite(address=founder.serve().address))
    founder.fleet.admit(worker.key, spaces=["hr"])
    assert worker.leave() and "worker" not in living(founder)


@pytest.mark.parametrize("verb", ["leave", "rotate_key"])
def test_a_restored_backup_does_not_void_its_later_writes(founder, join, tmp_path, verb):
    address = founder.serve().address
    worker = join("worker", founder.fleet.invite(address=address))
    worker.backup(tmp_path / "backup")
    worker.believe("acme", "plan", "pro")
    worker.sync(address)
    with Memory.open(tmp_path / "backup") as restored:
        if verb == "rotate_key":
            with pytest.raises(Invalid, match="has not synced"):
                restored.rotate_key()
            restored.sync(founder)
        assert getattr(restored, verb)()
        founder.apply(restored.delta())
    assert founder.get("acme", "plan").value == "pro"
