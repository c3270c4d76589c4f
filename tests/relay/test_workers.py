"""Workers and rotated keys that have only a relay."""

from crdt_memory import Memory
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
