"""Workers and rotated keys that have only a relay."""

import pytest

from crdt_memory import Memory, Timeout
from tests.relay.servers import until


def test_a_worker_joins_through_another_admin_and_closing_sends(single, founder, spawn, tmp_path):
    deputy = spawn("deputy", role="admin")
    with founder.serve(relay=single.url):
        pass
    line = founder.fleet.invite()
    deputy.sync(founder)
    deputy.serve(relay=single.url)
    with Memory.join(tmp_path / "worker", line, relay=single.url, timeout=8) as worker:
        worker.believe("api", "state", "down")
    until(lambda: deputy.get("api", "state"))


def test_a_rotated_key_sends_its_old_writes_and_is_sent_new_ones(single, founder, spawn):
    agent = spawn("agent")
    founder.serve(relay=single.url)
    with agent.serve(relay=single.url):
        agent.flush(relay=True, timeout=30)
    agent.believe("acme", "plan", "free")
    agent.rotate_key()
    agent.serve(relay=single.url)
    assert agent.flush(timeout=30) == ["founder"]
    assert founder.get("acme", "plan").value == "free"
    founder.believe("acme", "seats", 3)
    until(lambda: agent.get("acme", "seats"))


@pytest.mark.parametrize("serving", [False, True])
def test_leaving_over_a_relay_alone_needs_nobody_online(single, founder, tmp_path, serving):
    with founder.serve(relay=single.url):
        invite = founder.fleet.invite()
        worker = Memory.join(tmp_path / "worker", invite, relay=single.url, timeout=60)
    with worker:
        if serving:
            worker.serve(relay=single.url)
        worker.believe("api", "state", "down")
        assert worker.leave(timeout=10) is True
        assert worker.leave(timeout=10) is True
    with founder.serve(relay=single.url):
        founder.flush(relay=True, timeout=60)
    assert founder.get("api", "state").value == "down"
    assert list(founder._replica.control().members) == [founder._replica.key.public]


def test_a_departure_that_the_relay_did_not_take_is_no_success(single, founder, spawn):
    worker = spawn("worker")
    worker.serve(relay=single.url)
    worker.flush(relay=True, timeout=60)
    single.servers[0].kill()
    with pytest.raises(Timeout, match="has left, but no peer has been told"):
        worker.leave(timeout=1)
    single.servers[0].start()
    assert worker.leave(timeout=60) is True
    founder.serve(relay=single.url)
    until(lambda: founder._replica.control().departures)
