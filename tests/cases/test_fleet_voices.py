"""Keys with one voice are one origin, however often their processes restart."""

import pytest

from crdt_memory import Denied, Invalid


def worker(spawn, n):
    return spawn(f"worker-{n}", voice="monitor")


def test_the_last_worker_outweighs_all_that_have_gone(founder, spawn, merge):
    for n in range(30):
        with worker(spawn, n) as agent:
            agent.believe("site", "state", "down" if n == 29 else "up")
            merge(founder, agent)
    belief = founder.get("site", "state")
    assert (belief.value, belief.markers) == ("down", ())
    assert belief.support[0].origins == ("agent:monitor",)
    assert belief.claims[0].author == "worker-29"


def test_workers_that_had_not_seen_each_other_weigh_as_one(founder, spawn, merge):
    workers = [worker(spawn, n) for n in range(3)]
    for agent in workers:
        agent.believe("site", "state", "up")
    merge(founder, *workers)
    assert founder.get("site", "state").confidence == pytest.approx(0.8)


def test_a_restarted_program_votes_once(founder, spawn, merge):
    founder.fleet.define("limit", quorum=2)
    for n in range(2):
        agent = worker(spawn, n)
        agent.believe("desk", "limit", 200)
        merge(founder, agent)
    assert founder.get("desk", "limit").markers == ("proposed",)
    founder.believe("desk", "limit", 200)
    assert founder.get("desk", "limit").settled


def test_a_voice_can_own_a_predicate_be_quarantined_and_erase_its_words(founder, spawn, merge):
    first = worker(spawn, 1)
    founder.fleet.define("state", owners=["monitor"])
    note = first.remember("The boiler code is 4711")
    merge(founder, first)
    second = worker(spawn, 2)
    second.believe("site", "state", "up")
    assert second.erase(claim=note).erased == (note.id,)
    merge(founder, first, second)
    assert not first.recall("boiler") and first.get("site", "state").value == "up"
    with pytest.raises(Denied, match="owners"):
        founder.believe("site", "state", "down")
    founder.guard.quarantine(origin="agent:monitor")
    assert founder.get("site", "state") is None
    assert founder.guard.orders()[0].origin == "agent:monitor"


def test_a_key_keeps_its_voice(founder, spawn):
    agent = worker(spawn, 1)
    assert founder.fleet.admit(agent.key, spaces=["hr"]).voice == "monitor"
    with pytest.raises(Invalid, match="cannot change"):
        founder.fleet.admit(agent.key, voice="another")


def test_a_model_stays_one_origin_when_its_agent_rotates_its_key(founder, spawn):
    agent = spawn("mailer")
    agent.view(by_model=True).believe("site", "state", "up")
    agent.rotate_key()
    agent.view(by_model=True).believe("site", "state", "down")
    assert str(agent.get("site", "state")) == "site state = down (0.80)"


def test_an_agents_name_stands_for_the_keys_that_it_rotated_from(founder, spawn):
    agent = spawn("mailer")
    before = agent.remember("Before")
    agent.rotate_key()
    after = agent.remember("After")
    agent.sync(founder)
    assert founder.guard.claims(agent=agent.key) == [after]
    assert founder.guard.quarantine(agent="mailer").hidden == (before.id, after.id)
