"""The protocol against a stream that misbehaves, in simulated time."""

import os
import shutil

import pytest

from crdt_memory import Memory
from crdt_memory._net.log import ReplicaLog
from crdt_memory_integrity.limits import TIME_MIN
from crdt_memory_integrity.names import CONTROL
from crdt_memory_sync.relay import reports
from crdt_memory_sync.relay.keyring import Keyring
from crdt_memory_sync.relay.messages import Entries, Report
from tests.forge import as_delta, entries_of
from tests.relay.simulated import SimulatedRelay, agree, copies, found, messages_for

HOUR = 3600


@pytest.fixture(params=["level 1", "level 2", "level 2, as if large"])
def founder(request, tmp_path, monkeypatch):
    if "large" in request.param:
        monkeypatch.setattr(reports, "_SMALL_FLEET", 0)
    with found(tmp_path / "founder", level=1 if request.param == "level 1" else 2) as memory:
        yield memory


@pytest.fixture
def relay():
    return SimulatedRelay()


@pytest.fixture
def fleet(founder, spawn):
    return [founder, spawn("billing"), spawn("support"), spawn("sales")]


def test_agents_that_are_never_online_together_converge(relay, fleet):
    for agent in fleet:
        agent.believe("acme", f"seen by {agent.name}", True)
    for agent in fleet * 2:
        relay.visit(agent)
    assert agree(fleet)
    assert len(fleet[-1].beliefs()) == 4


def test_a_write_is_sent_once_however_often_agents_restart(relay, fleet):
    for agent in fleet * 2:
        relay.visit(agent)
    fleet[1].believe("acme", "plan", "platinum")
    for agent in fleet * 3:
        relay.visit(agent)
    assert agree(fleet)
    assert copies(fleet[0], relay.sent, b"platinum") == 1


def test_an_idle_fleet_sends_one_report_per_space_and_hour(relay, founder, spawn):
    agents = [founder, spawn("billing"), spawn("legal", spaces=["shared", "cases"])]
    founder.believe("acme", "plan", "pro")
    founder.view(space="cases").believe("acme", "sued", True)
    relay.online(*agents)
    relay.run(2 * HOUR)
    before = len(relay.sent)
    relay.run(3 * HOUR)
    assert 0 < len(relay.sent) - before <= 3 * (3 + 2 + 3)


def test_a_space_is_sealed_for_its_readers_only(relay, founder, spawn):
    legal, billing = spawn("legal", spaces=["cases"]), spawn("billing")
    founder.view(space="cases").believe("acme", "status", "subpoenaed")
    founder.view(space="private").believe("acme", "opinion", "tiresome")
    relay.online(founder, legal, billing)
    relay.run(30)
    assert legal.view(space="cases").get("acme", "status").value == "subpoenaed"
    assert {message.space for message in messages_for(billing, relay.sent)} == {CONTROL}
    assert copies(founder, relay.sent, b"tiresome") == 0


@pytest.mark.parametrize("restart", [False, True])
def test_a_revoked_agent_cannot_open_what_is_sent_afterwards(relay, fleet, restart):
    founder, billing, support, leaver = fleet
    billing.believe("acme", "plan", "earlier")
    relay.online(*fleet)
    relay.run(30)
    start = len(relay.sent)
    if restart:
        relay.offline(founder, billing)
    founder.fleet.revoke("sales")
    founder.believe("acme", "owner", "later")
    if restart:
        relay.online(founder, billing)
    relay.run(30)
    billing.believe("acme", "tier", "later")
    relay.run(30)
    assert agree([founder, billing, support])
    assert (copies(support, relay.sent, b"later"), copies(leaver, relay.sent, b"later")) == (2, 0)
    assert copies(leaver, relay.sent, b"earlier") > 0
    assert copies(support, relay.sent, b"earlier") == copies(
        support, relay.sent[:start], b"earlier"
    )


def test_what_a_revoked_agent_sends_is_dropped(relay, founder, spawn):
    leaver = spawn("leaver")
    founder.fleet.revoke("leaver")
    leaver.believe("acme", "plan", "junk")
    relay.online(founder, leaver)
    relay.run(60)
    assert copies(founder, relay.sent, b"junk") == 1
    assert entries_of(founder) == []


def test_a_new_reader_gets_the_past_without_what_was_erased(relay, founder, spawn, tmp_path):
    billing = spawn("billing")
    billing.believe("acme", "plan", "platinum")
    secret = billing.believe("dana", "illness", "measles")
    for agent in (billing, founder):
        relay.visit(agent)
    founder.erase(claim=secret)
    key = Memory.new_key(tmp_path / "new")
    founder.fleet.admit(key, name="new")
    with Memory.join(tmp_path / "new", founder.delta(spaces=())) as new:
        for agent in (founder, new):
            relay.visit(agent)
        assert agree([founder, new])
        assert new.get("acme", "plan").value == "platinum"
        assert copies(new, relay.sent, b"measles") == 0


def test_a_member_unknown_to_the_others_proves_its_grant(relay, founder, spawn):
    child = spawn("child", by=spawn("deputy", role="admin"))
    child.believe("acme", "plan", "pro")
    for agent in (child, founder):
        relay.visit(agent)
    assert founder.get("acme", "plan").value == "pro"


def test_an_agent_on_the_relay_carries_the_entries_of_one_that_is_not(relay, fleet, merge):
    founder, billing, support, offstage = fleet
    relay.online(founder, billing, support)
    relay.run(30)
    offstage.believe("acme", "plan", "platinum")
    merge(offstage, founder, billing)
    relay.run(30)
    assert agree(fleet)
    assert copies(founder, relay.sent, b"platinum") == 1


@pytest.mark.parametrize("fault", ["wipe", "purge"])
def test_a_lost_stream_is_refilled_once_with_only_what_is_lacked(relay, fleet, fault):
    author, *helpers, sleeper = fleet
    author.believe("acme", "plan", "delivered")
    relay.online(*fleet)
    relay.run(30)
    relay.offline(sleeper)
    author.believe("acme", "tier", "outstanding")
    relay.run(30)
    relay.offline(author)
    getattr(relay, fault)()
    start = len(relay.sent)
    relay.run(60)
    relay.offline(*helpers)
    relay.visit(sleeper)
    assert agree(fleet)
    resent = relay.sent[start:]
    assert (copies(sleeper, resent, b"outstanding"), copies(sleeper, resent, b"delivered")) == (
        1,
        0,
    )


def test_a_restored_backup_gets_back_what_it_lost_and_its_fork_spreads(relay, founder, tmp_path):
    founder.spawn(tmp_path / "billing").close()
    shutil.copytree(tmp_path / "billing", tmp_path / "backup")
    with Memory.open(tmp_path / "billing") as billing:
        billing.believe("acme", "plan", "lost")
        billing.believe("acme", "seats", 3)
        relay.online(founder, billing)
        relay.run(30)
        relay.offline(billing)
    relay.purge()
    with Memory.open(tmp_path / "backup") as restored:
        restored.believe("acme", "tier", "forked")
        relay.online(restored)
        relay.run(120)
        assert agree([founder, restored])
        assert len(restored.beliefs()) == 3


def test_a_missing_body_is_asked_for(relay, founder, spawn):
    billing = spawn("billing")
    founder.believe("acme", "plan", "pro")
    billing.apply(as_delta(entries_of(founder)[0].stripped()))
    assert billing.get("acme", "plan") is None
    relay.online(founder, billing)
    relay.run(30)
    assert billing.get("acme", "plan").value == "pro"


@pytest.mark.parametrize("seed", range(5))
def test_dropping_replaying_reordering_cutting_and_forging_lose_nothing(fleet, seed):
    relay = SimulatedRelay(seed)
    chance, late = relay.random, []

    def accept(frame):
        late.append(frame)
        chance.shuffle(late)
        stored = [late.pop() for _ in range(chance.randint(0, len(late))) if chance.random() < 0.9]
        return stored + chance.choices(relay.sent, k=chance.random() < 0.2)

    def show(memory, frame):
        at = chance.randrange(len(frame))
        spoilt = [
            None,
            b"",
            frame[:at],
            frame[:at] + b"?" + frame[at + 1 :],
            frame[:18] + bytes(200),
        ]
        return chance.choice(spoilt) if chance.random() < 0.15 else frame

    honest = relay.accept, relay.show
    relay.accept, relay.show = accept, show
    relay.online(*fleet)
    for step in range(30):
        chance.choice(fleet).believe("acme", f"step {step}", step)
        relay.run(chance.random() * 5)
        if chance.random() < 0.15:
            chance.choice([relay.wipe, relay.purge])()
    relay.accept, relay.show = honest
    relay.run(HOUR / 2)
    assert agree(fleet)
    assert len(fleet[0].beliefs()) == 30


def test_a_frame_withheld_from_one_reader_is_sent_again(relay, fleet):
    relay.online(*fleet)
    relay.run(30)
    relay.show = lambda memory, frame: b"" if memory is fleet[1] else frame
    fleet[0].believe("acme", "plan", "pro")
    relay.run(0.5)
    assert fleet[1].get("acme", "plan") is None
    relay.show = lambda memory, frame: frame
    relay.run(60)
    assert agree(fleet)


@pytest.mark.parametrize("fault", ["swallows", "holds two frames"])
def test_a_stream_that_keeps_nothing_causes_no_storm(relay, fleet, fault):
    if fault == "swallows":
        relay.accept = lambda frame: []
    else:
        relay.capacity = 2
    fleet[0].believe("acme", "plan", "pro")
    relay.online(*fleet)
    relay.run(HOUR / 2)
    before = len(relay.sent)
    relay.run(HOUR / 2)
    tries, frames_per_try = HOUR / 2 / 300 + 1, 6 + 2 * len(fleet)  # And two secrets for each.
    assert len(relay.sent) - before <= len(fleet) * tries * frames_per_try
    assert not relay.protocols[fleet[0]].delivered or agree(fleet)


def test_an_outsider_who_knows_the_fleet_and_its_keys_adds_nothing(relay, founder, spawn, tmp_path):
    billing = spawn("billing")
    billing.believe("acme", "plan", "pro")
    with Memory.open(tmp_path / "outsider") as outsider:
        keyring = Keyring(outsider._replica.key, founder._replica.fleet, os.urandom)
        raws = (entries_of(billing)[0].encode(), b"", b"\x90")
        relay.frames += keyring.seal_for(founder._replica.key.public, "shared", Entries(raws))
    relay.visit(founder)
    assert entries_of(founder) == []


def test_an_entry_of_a_later_format_is_reported_and_its_neighbours_are_taken(relay, founder, spawn):
    billing = spawn("billing")
    billing.believe("acme", "plan", "pro")
    raw, key = entries_of(billing)[0].encode(), founder._replica.key.public
    message = Entries((raw.replace(bytes([0x99, founder.fleet.level]), b"\x99\x03", 1), raw))
    relay.frames += Keyring(billing._replica.key, key, os.urandom).seal_for(key, "shared", message)
    relay.online(founder)
    relay.run(1)
    assert relay.protocols[founder].problem.reason == "newer-format"
    assert founder.get("acme", "plan").value == "pro"


def test_a_members_absurd_report_breaks_nothing(relay, founder, spawn):
    liar = spawn("liar")._replica
    heads = tuple((bytes([n]) * 32, 2**62 - 1, bytes(32)) for n in range(9))
    report = Report(relay.id, 2**61, TIME_MIN, heads, (bytes(32),))
    keyring = Keyring(liar.key, liar.fleet, os.urandom)
    relay.frames += keyring.seal_for(founder._replica.key.public, CONTROL, report)
    relay.online(founder)
    relay.run(30)
    ReplicaLog(founder._replica).record(relay.protocols[founder].statuses())
    assert [(one.name, one.last_heard.year) for one in founder.drift()] == [("liar", 1970)]


def test_damaged_saved_state_only_costs_a_rereading(relay, fleet):
    fleet[0].believe("acme", "plan", "pro")
    relay.visit(fleet[0])
    relay._saved[fleet[1]] = relay._saved[fleet[0]][:-1]
    relay.visit(fleet[1])
    assert agree(fleet[:2])
