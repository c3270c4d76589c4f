"""The protocol against a stream that misbehaves, in simulated time."""

import os
import shutil

import pytest

from crdt_memory import Memory
from crdt_memory._net.log import ReplicaLog
from crdt_memory_integrity.limits import TIME_MIN
from crdt_memory_integrity.names import CONTROL
from crdt_memory_sync.relay.keyring import Keyring
from crdt_memory_sync.relay.letters import Entries, Report
from tests.forge import as_delta, entries_of
from tests.relay.board import Board, letters_for

HOUR = 3600


@pytest.fixture
def board():
    return Board()


@pytest.fixture
def fleet(founder, spawn):
    return [founder, spawn("billing"), spawn("support"), spawn("sales")]


def agree(agents, space="shared"):
    return len({agent.digest(space) for agent in agents}) == 1


def readable(memory, frames):
    letters = [one.content for one in letters_for(memory, frames)]
    return b"".join(raw for one in letters if isinstance(one, Entries) for raw in one.entries)


def copies(memory, frames, word):
    return readable(memory, frames).count(word)


def test_agents_that_are_never_online_together_converge(board, fleet):
    for agent in fleet:
        agent.believe("acme", f"seen by {agent.name}", True)
    for agent in fleet * 2:
        board.visit(agent)
    assert agree(fleet)
    assert len(fleet[-1].beliefs()) == 4


def test_a_write_is_sent_once_however_often_agents_restart(board, fleet):
    for agent in fleet * 2:
        board.visit(agent)
    fleet[1].believe("acme", "plan", "platinum")
    for agent in fleet * 3:
        board.visit(agent)
    assert agree(fleet)
    assert copies(fleet[0], board.sent, b"platinum") == 1


def test_an_idle_fleet_sends_one_report_per_space_and_hour(board, founder, spawn):
    agents = [founder, spawn("billing"), spawn("legal", spaces=["shared", "cases"])]
    founder.believe("acme", "plan", "pro")
    founder.view(space="cases").believe("acme", "sued", True)
    board.online(*agents)
    board.run(2 * HOUR)
    before = len(board.sent)
    board.run(3 * HOUR)
    assert 0 < len(board.sent) - before <= 3 * (3 + 2 + 3)


def test_a_space_is_sealed_for_its_readers_only(board, founder, spawn):
    legal, billing = spawn("legal", spaces=["cases"]), spawn("billing")
    founder.view(space="cases").believe("acme", "status", "subpoenaed")
    founder.view(space="private").believe("acme", "opinion", "tiresome")
    board.online(founder, legal, billing)
    board.run(30)
    assert legal.view(space="cases").get("acme", "status").value == "subpoenaed"
    assert {letter.space for letter in letters_for(billing, board.sent)} == {CONTROL}
    assert copies(founder, board.sent, b"tiresome") == 0


@pytest.mark.parametrize("restart", [False, True])
def test_a_revoked_agent_cannot_open_what_is_sent_afterwards(board, fleet, restart):
    founder, billing, support, leaver = fleet
    billing.believe("acme", "plan", "earlier")
    board.online(*fleet)
    board.run(30)
    start = len(board.sent)
    if restart:
        board.offline(founder, billing)
    founder.fleet.revoke("sales")
    founder.believe("acme", "owner", "later")
    if restart:
        board.online(founder, billing)
    board.run(30)
    billing.believe("acme", "tier", "later")
    board.run(30)
    assert agree([founder, billing, support])
    assert (copies(support, board.sent, b"later"), copies(leaver, board.sent, b"later")) == (2, 0)
    assert copies(leaver, board.sent, b"earlier") > 0
    assert copies(support, board.sent, b"earlier") == copies(
        support, board.sent[:start], b"earlier"
    )


def test_what_a_revoked_agent_sends_is_dropped(board, founder, spawn):
    leaver = spawn("leaver")
    founder.fleet.revoke("leaver")
    leaver.believe("acme", "plan", "junk")
    board.online(founder, leaver)
    board.run(60)
    assert copies(founder, board.sent, b"junk") == 1
    assert entries_of(founder) == []


def test_a_new_reader_gets_the_past_without_what_was_erased(board, founder, spawn, tmp_path):
    billing = spawn("billing")
    billing.believe("acme", "plan", "platinum")
    secret = billing.believe("dana", "illness", "measles")
    for agent in (billing, founder):
        board.visit(agent)
    founder.erase(claim=secret)
    key = Memory.new_key(tmp_path / "new")
    founder.fleet.admit(key, name="new")
    with Memory.join(tmp_path / "new", founder.delta(spaces=())) as new:
        for agent in (founder, new):
            board.visit(agent)
        assert agree([founder, new])
        assert new.get("acme", "plan").value == "platinum"
        assert copies(new, board.sent, b"measles") == 0


def test_a_member_unknown_to_the_others_proves_its_grant(board, founder, spawn):
    child = spawn("child", by=spawn("deputy", role="admin"))
    child.believe("acme", "plan", "pro")
    for agent in (child, founder):
        board.visit(agent)
    assert founder.get("acme", "plan").value == "pro"


def test_an_agent_on_the_relay_carries_the_entries_of_one_that_is_not(board, fleet, merge):
    founder, billing, support, offstage = fleet
    board.online(founder, billing, support)
    board.run(30)
    offstage.believe("acme", "plan", "platinum")
    merge(offstage, founder, billing)
    board.run(30)
    assert agree(fleet)
    assert copies(founder, board.sent, b"platinum") == 1


@pytest.mark.parametrize("fault", ["wipe", "purge"])
def test_a_lost_stream_is_refilled_once_with_only_what_is_lacked(board, fleet, fault):
    author, *helpers, sleeper = fleet
    author.believe("acme", "plan", "delivered")
    board.online(*fleet)
    board.run(30)
    board.offline(sleeper)
    author.believe("acme", "tier", "outstanding")
    board.run(30)
    board.offline(author)
    getattr(board, fault)()
    start = len(board.sent)
    board.run(60)
    board.offline(*helpers)
    board.visit(sleeper)
    assert agree(fleet)
    resent = board.sent[start:]
    assert (copies(sleeper, resent, b"outstanding"), copies(sleeper, resent, b"delivered")) == (
        1,
        0,
    )


def test_a_restored_backup_gets_back_what_it_lost_and_its_fork_spreads(board, founder, tmp_path):
    founder.spawn(tmp_path / "billing").close()
    shutil.copytree(tmp_path / "billing", tmp_path / "backup")
    with Memory.open(tmp_path / "billing") as billing:
        billing.believe("acme", "plan", "lost")
        billing.believe("acme", "seats", 3)
        board.online(founder, billing)
        board.run(30)
        board.offline(billing)
    board.purge()
    with Memory.open(tmp_path / "backup") as restored:
        restored.believe("acme", "tier", "forked")
        board.online(restored)
        board.run(120)
        assert agree([founder, restored])
        assert len(restored.beliefs()) == 3


def test_a_missing_body_is_asked_for(board, founder, spawn):
    billing = spawn("billing")
    founder.believe("acme", "plan", "pro")
    billing.apply(as_delta(entries_of(founder)[0].stripped()))
    assert billing.get("acme", "plan") is None
    board.online(founder, billing)
    board.run(30)
    assert billing.get("acme", "plan").value == "pro"


@pytest.mark.parametrize("seed", range(5))
def test_dropping_replaying_reordering_cutting_and_forging_lose_nothing(fleet, seed):
    board = Board(seed)
    chance, late = board.random, []

    def accept(frame):
        late.append(frame)
        chance.shuffle(late)
        stored = [late.pop() for _ in range(chance.randint(0, len(late))) if chance.random() < 0.9]
        return stored + chance.choices(board.sent, k=chance.random() < 0.2)

    def show(memory, frame):
        at = chance.randrange(len(frame))
        spoilt = [b"", frame[:at], frame[:at] + b"?" + frame[at + 1 :], frame[:18] + bytes(200)]
        return chance.choice(spoilt) if chance.random() < 0.15 else frame

    honest = board.accept, board.show
    board.accept, board.show = accept, show
    board.online(*fleet)
    for step in range(30):
        chance.choice(fleet).believe("acme", f"step {step}", step)
        board.run(chance.random() * 5)
        if chance.random() < 0.15:
            chance.choice([board.wipe, board.purge])()
    board.accept, board.show = honest
    board.run(HOUR / 2)
    assert agree(fleet)
    assert len(fleet[0].beliefs()) == 30


def test_a_frame_withheld_from_one_reader_is_sent_again(board, fleet):
    board.online(*fleet)
    board.run(30)
    board.show = lambda memory, frame: b"" if memory is fleet[1] else frame
    fleet[0].believe("acme", "plan", "pro")
    board.run(0.5)
    assert fleet[1].get("acme", "plan") is None
    board.show = lambda memory, frame: frame
    board.run(60)
    assert agree(fleet)


@pytest.mark.parametrize("fault", ["swallows", "holds two frames"])
def test_a_stream_that_keeps_nothing_causes_no_storm(board, fleet, fault):
    if fault == "swallows":
        board.accept = lambda frame: []
    else:
        board.capacity = 2
    fleet[0].believe("acme", "plan", "pro")
    board.online(*fleet)
    board.run(HOUR / 2)
    before = len(board.sent)
    board.run(HOUR / 2)
    tries, frames_per_try = HOUR / 2 / 300 + 1, 8
    assert len(board.sent) - before <= len(fleet) * tries * frames_per_try
    assert not board.couriers[fleet[0]].delivered or agree(fleet)


def test_an_outsider_who_knows_the_fleet_and_its_keys_adds_nothing(board, founder, spawn, tmp_path):
    billing = spawn("billing")
    billing.believe("acme", "plan", "pro")
    with Memory.open(tmp_path / "outsider") as outsider:
        keyring = Keyring(outsider._replica.key, founder._replica.fleet, os.urandom)
        raws = (entries_of(billing)[0].encode(), b"", b"\x90")
        board.frames += keyring.seal_for(founder._replica.key.public, "shared", Entries(raws))
    board.visit(founder)
    assert entries_of(founder) == []


def test_an_entry_of_a_later_format_is_reported_and_its_neighbours_are_taken(board, founder, spawn):
    billing = spawn("billing")
    billing.believe("acme", "plan", "pro")
    raw, key = entries_of(billing)[0].encode(), founder._replica.key.public
    letter = Entries((raw.replace(b"\x99\x01", b"\x99\x02", 1), raw))
    board.frames += Keyring(billing._replica.key, key, os.urandom).seal_for(key, "shared", letter)
    board.online(founder)
    board.run(1)
    assert board.couriers[founder].problem.reason == "newer-format"
    assert founder.get("acme", "plan").value == "pro"


def test_a_members_absurd_report_breaks_nothing(board, founder, spawn):
    liar = spawn("liar")._replica
    heads = tuple((bytes([n]) * 32, 2**62 - 1, bytes(32)) for n in range(9))
    report = Report(board.id, 2**61, TIME_MIN, heads, (bytes(32),))
    keyring = Keyring(liar.key, liar.fleet, os.urandom)
    board.frames += keyring.seal_for(founder._replica.key.public, CONTROL, report)
    board.online(founder)
    board.run(30)
    ReplicaLog(founder._replica).record(board.couriers[founder].standings())
    assert [(one.name, one.last_heard.year) for one in founder.drift()] == [("liar", 1970)]


def test_damaged_saved_state_only_costs_a_rereading(board, fleet):
    fleet[0].believe("acme", "plan", "pro")
    board.visit(fleet[0])
    board._saved[fleet[1]] = board._saved[fleet[0]][:-1]
    board.visit(fleet[1])
    assert agree(fleet[:2])
