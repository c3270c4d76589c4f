"""Joining by invite, over real sockets."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from crdt_memory import Denied, Invalid, Memory, StorageError, Timeout
from crdt_memory._net import invites
from crdt_memory._net.log import ReplicaLog
from crdt_memory_sync.invite import credential, decode_invite, encode_invite
from tests.forge import files_holding, set_clock
from tests.sync.sockets import eventually


@pytest.fixture
def join(tmp_path):
    with ExitStack() as stack:
        yield lambda name, line, **options: stack.enter_context(
            Memory.join(tmp_path / name, line, **options)
        )


@pytest.fixture
def server(founder):
    return founder.serve()


def names(memory):
    return sorted(member.name for member in memory.fleet.members())


def test_join_returns_with_the_grant_and_the_data_and_later_just_opens(founder, server, join):
    founder.view(space="legal").believe("case", "state", "open")
    founder.believe("acme", "plan", "pro")
    line = founder.fleet.invite(role="reader", spaces=["legal"])
    lawyer = join("lawyer", line)
    assert lawyer.name == "lawyer" and lawyer.view(space="legal").get("case", "state")
    assert lawyer.get("acme", "plan") is None
    with pytest.raises(Denied):
        lawyer.view(space="legal").believe("case", "state", "closed")
    founder.close()
    assert join("lawyer", line).key == lawyer.key


def test_a_joiner_remembers_whom_to_call(founder, server, join):
    joiner = join("joiner", founder.fleet.invite(name="billing"))
    joiner.serve()
    founder.believe("acme", "plan", "pro")
    assert eventually(lambda: joiner.get("acme", "plan")) and joiner.name == "billing"


def test_uses_are_counted_even_when_joiners_race(founder, server, join, tmp_path):
    line = founder.fleet.invite(uses=2)

    def attempt(number):
        try:
            return join(f"joiner{number}", line).name
        except Denied as error:
            assert "the invite is spent" in str(error)

    with ThreadPoolExecutor(5) as pool:
        joined = list(filter(None, pool.map(attempt, range(5))))
    assert len(joined) == 2 and names(founder) == ["founder", *joined]


def test_an_invite_expires(founder, server, join):
    set_clock(founder, "2026-03-01T09:00")
    line = founder.fleet.invite(ttl=60)
    set_clock(founder, "2026-03-01T09:01:01")
    with pytest.raises(Denied, match="expired at 2026-03-01T09:01:00"):
        join("late", line)


def test_a_join_cut_short_is_taken_up_again_and_spends_nothing(founder, server, join, monkeypatch):
    founder.believe("acme", "plan", "pro")
    line = founder.fleet.invite()
    ingest = ReplicaLog.ingest

    def only_grants(log, entries):
        ingest(log, [raw for raw in entries if b"@control" in raw])
        raise StorageError("The disk is full.")

    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(ReplicaLog, "ingest", only_grants)
        join("joiner", line)
    assert join("joiner", line).get("acme", "plan")
    assert names(founder) == ["founder", "joiner"]


def test_a_use_is_not_spent_unless_its_grant_is_stored(founder, server, monkeypatch):
    key = Memory.new_key(founder.path / "k")
    secret = credential(decode_invite(founder.fleet.invite()), bytes.fromhex(key))
    rows = founder._replica.db.rows

    def crash(query, *arguments):
        if query.startswith("INSERT OR REPLACE INTO derived_agents"):
            raise StorageError("The disk is full.")
        return rows(query, *arguments)

    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(founder._replica.db, "rows", crash)
        invites.redeem(founder._replica, secret, bytes.fromhex(key), "joiner")
    assert names(founder) == ["founder"]
    for _ in range(2):
        assert invites.redeem(founder._replica, secret, bytes.fromhex(key), "joiner") is None


def test_a_revoked_key_cannot_use_its_invite_again(founder, server, join):
    line = founder.fleet.invite(uses=5)
    key = bytes.fromhex(join("thief", line).key)
    founder.fleet.revoke("thief")
    problem = invites.redeem(founder._replica, credential(decode_invite(line), key), key, "thief")
    assert problem.reason == "revoked"


def test_only_an_admin_redeems_and_a_failed_join_leaves_the_directory_free(
    founder, spawn, server, join, tmp_path
):
    elsewhere = (writer := spawn("writer")).serve().address
    line = founder.fleet.invite(address=elsewhere)
    writer.sync(founder)
    with pytest.raises(Denied, match="not an admin"):
        join("joiner", line)
    guessed = decode_invite(founder.fleet.invite())._replace(secret=bytes(16))
    with pytest.raises(Denied, match="did not issue"):
        join("joiner", encode_invite(guessed))
    with Memory.open(tmp_path / "foreigner") as foreigner:
        foreigner.serve()
        assert join("joiner", foreigner.fleet.invite()).fleet.id == foreigner.fleet.id


def test_any_admin_invites_until_it_is_revoked(founder, spawn, join):
    admin = spawn("admin", role="admin")
    admin.serve()
    line = admin.fleet.invite(uses=2)
    assert join("first", line).sync(founder).ok
    founder.fleet.revoke("admin")
    admin.apply(founder.delta())
    with pytest.raises(Denied, match="no longer an admin"):
        join("second", line)


def test_one_handle_issues_and_another_serves_now_or_later(founder, join):
    with Memory.open(founder.path) as cli:
        with pytest.raises(Invalid, match="not being served"):
            cli.fleet.invite()
        with founder.serve() as first:
            line = cli.fleet.invite()
        with pytest.raises(Invalid, match="not being served"):
            cli.fleet.invite()
    with pytest.raises(Timeout, match="connection refused"):
        join("joiner", line)
    founder.serve(first.address)
    assert join("joiner", line).name == "joiner"


def test_the_advertised_address_is_the_default_and_the_secret_is_not_stored(founder):
    assert founder.serve(advertise="agent.example:7400").address == "agent.example:7400"
    invite = decode_invite(line := founder.fleet.invite())
    assert invite.address == "agent.example:7400"
    assert files_holding(founder.path, line) == []
    assert not any(invite.secret in file.read_bytes() for file in founder.path.glob("*-wal"))


def test_bad_invites_and_arguments(founder, spawn, server, join, tmp_path):
    for line in ("", "hello", founder.fleet.invite()[:-3], 7):
        with pytest.raises(Invalid, match="not a usable invite"):
            join("joiner", line)
    assert not (tmp_path / "joiner").exists()
    for options in ({"uses": 0}, {"ttl": 0}, {"role": "king"}, {"address": "here"}, {"name": ""}):
        with pytest.raises(Invalid):
            founder.fleet.invite(**options)
    with pytest.raises(Denied, match="not an admin"):
        spawn("writer").fleet.invite(address=server.address)
