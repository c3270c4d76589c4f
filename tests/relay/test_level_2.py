"""What each agent downloads at level 2, and that sparing it loses nothing. In simulated time."""

import os
from contextlib import ExitStack

import pytest

from crdt_memory import Memory
from crdt_memory._fleet import departure
from crdt_memory._net.log import ReplicaLog
from crdt_memory_sync.relay import backfill, outbox
from tests.relay.simulated import SimulatedRelay, agree, copies, messages_for


@pytest.fixture
def relay():
    return SimulatedRelay()


@pytest.fixture
def team(relay, founder, spawn):
    """Eight agents, all online, each of whom has written to the shared space."""
    agents = [founder, *(spawn(f"agent {number}") for number in range(7))]
    relay.online(*agents)
    relay.run(30)
    for agent in agents:
        agent.believe("acme", f"seen by {agent.name}", True)
    relay.run(60)
    return agents


@pytest.fixture
def admit(tmp_path):
    """`admit(admin, name)` gives a member that holds the control space and nothing else."""
    with ExitStack() as stack:

        def admit(admin, name, **terms):
            admin.fleet.admit(Memory.new_key(tmp_path / name), name=name, **terms)
            return stack.enter_context(Memory.join(tmp_path / name, admin.delta(spaces=())))

        yield admit


def fill(agent, count, space="shared"):
    for _ in range(count):
        agent.view(space=space).believe("file", os.urandom(8).hex(), os.urandom(10_000).hex())


def measure(relay, seconds=120):
    relay.received.clear()
    relay.uploaded.clear()
    relay.run(seconds)


def test_an_agent_downloads_nothing_of_other_spaces(relay, founder, spawn):
    legal, billing = spawn("legal", spaces=["cases"]), spawn("billing")
    relay.online(founder, legal, billing)
    relay.run(30)
    fill(legal, 3, "cases")
    measure(relay)
    assert agree([founder, legal], "cases")
    assert relay.received[billing] == 0


def test_a_reader_of_very_many_spaces_gets_them_all(relay, founder, spawn):
    spaces = [f"space {number}" for number in range(40)]
    agent = spawn("agent", spaces=spaces)
    for space in spaces:
        founder.view(space=space).believe("acme", "plan", "pro")
    relay.online(founder, agent)
    relay.run(30)
    assert all(agree([founder, agent], space) for space in spaces)
    assert len(relay.protocols[agent].followed) == 3


@pytest.mark.parametrize("deputy", [False, True])
def test_an_admission_costs_the_others_the_same_whatever_the_space_holds(
    relay, team, admit, spawn, deputy
):
    admin, costs = spawn("deputy", role="admin") if deputy else team[0], []
    relay.online(*[admin] * deputy)
    for count in (2, 18):
        fill(team[1], count)
        relay.run(120)
        new = admit(admin, f"new {count}")
        relay.online(new)
        measure(relay)
        assert agree([*team, new])
        others = [agent for agent in team if agent is not admin]
        assert max(relay.uploaded[agent] for agent in others) < 600
        costs.append(max(relay.received[agent] for agent in others))
    assert max(costs) < 3000
    assert abs(costs[1] - costs[0]) < 600  # One frame, by who happens to go first.

    start = len(relay.sent)
    for agent in team:
        agent.believe("acme", f"seen again by {agent.name}", True)
    relay.run(120)
    assert agree([*team, new])
    assert {frame.topic.partition(".")[0] for frame in relay.sent[start:]} == {"space"}


def test_a_spawned_agent_does_not_send_the_others_what_they_have(relay, team, spawn):
    fill(team[1], 5)
    relay.run(60)
    new = spawn("new")
    relay.offline(team[0])
    relay.online(new)
    measure(relay)
    assert max(relay.received[agent] for agent in team[1:]) < 5000
    new.believe("acme", "plan", "pro")
    relay.run(30)
    assert agree([new, *team[1:]])


def test_an_agent_that_was_away_too_long_catches_up_at_no_cost_to_the_others(relay, team):
    *present, absent = team
    relay.offline(absent)
    fill(team[1], 5)
    relay.run(60)
    relay.purge()
    measure(relay)
    relay.online(absent)
    relay.run(120)
    assert agree(team)
    assert max(relay.received[agent] for agent in present) < 20_000 < relay.received[absent]


@pytest.mark.parametrize("dies", [False, True])
def test_a_long_backfill_is_left_to_its_sender_while_that_lives(
    relay, team, admit, monkeypatch, dies
):
    admin = team[0]
    fill(team[1], 12)
    relay.run(60)
    monkeypatch.setattr(outbox, "_PASS_BYTES", 10_000)
    new = admit(admin, "new")
    relay.online(new)
    relay.uploaded.clear()
    for _ in range(4 if dies else 16):
        relay.run(0.005)  # One pass each.
        relay.now += 5
    if dies:
        assert not agree([admin, new])
        relay.offline(admin)
    relay.run(120)
    assert agree([*team, new])
    assert sum(relay.uploaded[agent] > 10_000 for agent in team[1:]) == dies


def test_writes_made_during_an_admission_reach_the_newcomer(relay, team, admit):
    fill(team[1], 5)
    relay.run(60)
    relay.received.clear()
    for step in range(24):
        if step == 8:
            relay.online(new := admit(team[0], "new"))
        for agent in team[step % 2 :: 2]:
            agent.believe("acme", f"step {step}", agent.name)
        relay.run(0.005)
    relay.run(120)
    assert agree([*team, new])
    assert max(relay.received[agent] for agent in team) < relay.received[new] - 80_000


def test_a_false_notice_does_not_keep_a_reader_from_its_past(relay, team, admit, monkeypatch):
    admin, frames = team[0], backfill.Backfills.frames

    def notice_alone(self, *arguments):
        sent, done = frames(self, *arguments)
        lies = self._log.key == admin._replica.key.public
        return [one for one in sent if not (lies and "backfill" in one.topic)], done

    monkeypatch.setattr(backfill.Backfills, "frames", notice_alone)
    new = admit(admin, "new")
    relay.online(new)
    for _ in range(60):  # It repeats its notice before anyone else's turn comes.
        relay.run(0.5)
        relay.sent += (lie := relay.protocols[admin].write(relay.now, urgent=True))
        relay.frames += lie
        relay.protocols[admin].published(lie)
    assert agree([*team, new])


def test_every_member_confirms_a_control_entry_to_its_author_alone(relay, team):
    founder = team[0]
    founder.fleet.define("plan", many=True)
    measure(relay, 30)
    ReplicaLog(founder._replica).record(relay.protocols[founder].statuses())
    assert len(founder.flush(peers=7, timeout=0.1)) == 7
    assert max(relay.received[agent] for agent in team[1:]) < 1000


def test_a_restart_with_nothing_new_sends_nothing(relay, team):
    relay.offline(*team)
    relay.online(*team)
    measure(relay)
    assert not +relay.uploaded


def test_a_secret_that_others_adopted_ends_with_its_makers_revocation(relay, founder, spawn):
    maker, billing = spawn("maker"), spawn("billing")
    maker.believe("acme", "plan", "earlier")
    for agent in (maker, billing, founder):
        relay.visit(agent)
    founder.fleet.revoke("maker")
    relay.visit(founder)
    relay.frames += [frame for frame in relay.sent if frame.topic != "control"]  # Replayed.
    billing.believe("acme", "tier", "later")
    relay.visit(billing)
    assert [copies(agent, relay.sent, b"later") for agent in (founder, maker)] == [1, 0]


def test_last_writes_are_taken_though_the_departure_came_first(relay, founder, spawn):
    worker = spawn("worker")
    worker.believe("api", "state", "down")
    relay.visit(worker)
    departure.leave(worker._replica)
    founder.apply(worker.delta(spaces=()))
    assert founder.get("api", "state") is None
    relay.visit(founder)
    assert founder.get("api", "state").value == "down"


@pytest.mark.parametrize("seed", range(int(os.environ.get("RELAY_SEEDS", "3"))))
def test_members_come_and_go_on_a_faulty_stream(founder, spawn, admit, seed):
    relay, spaces = SimulatedRelay(seed), ["red", "blue"]
    chance = relay.random
    reads = {spawn(f"agent {n}", spaces=[spaces[n % 2]]): spaces[n % 2] for n in range(6)}
    relay.accept = lambda frame: [frame] * chance.choices([0, 1, 2], [1, 20, 1])[0]
    relay.show = lambda memory, frame: None if chance.random() < 0.05 else frame
    relay.online(founder, *reads)
    everyone, written = dict(reads), 0
    for step in range(40):
        agent, roll = chance.choice(list(reads)), chance.random()
        if roll < 0.1:
            new = admit(founder, f"new {step}", spaces=[reads[agent]])
            reads[new] = everyone[new] = reads[agent]
            relay.online(new)
        elif roll < 0.14 and len(reads) > 3:
            founder.fleet.revoke(agent.name)
            founder.view(space=reads.pop(agent)).believe(
                "acme", "revoked", f"without {agent.name}."
            )
        elif roll < 0.2:
            chance.choice([relay.wipe, relay.purge])()
        elif roll < 0.4:
            (relay.offline if agent in relay.protocols else relay.online)(agent)
        else:
            agent.view(space=reads[agent]).believe("acme", f"step {step}", f"in {reads[agent]}.")
            written += 1
        relay.run(chance.random() ** 3 * 20 + 0.005)
    relay.accept, relay.show = (lambda frame: [frame]), (lambda memory, frame: frame)
    relay.online(*(agent for agent in reads if agent not in relay.protocols))
    relay.offline(*(agent for agent in everyone.keys() - reads.keys() if agent in relay.protocols))
    for _ in range(40):  # If the last frames were lost, it takes the hourly reports to show it.
        relay.run(120)
        agreed = all(agree([founder, agent], space) for agent, space in reads.items())
        if settled := agreed and all(one.delivered for one in relay.protocols.values()):
            break
    assert written and settled
    for agent, space in everyone.items():
        other = f"in {spaces[space == 'red']}.".encode()
        assert not copies(agent, relay.sent, other)
        # Another sender may have missed the revocation.
        sent = [
            one
            for one in messages_for(agent, relay.sent)
            if one.sender == founder._replica.key.public
        ]
        assert f"without {agent.name}." not in repr(sent)
