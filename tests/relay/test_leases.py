"""Leases among agents that are joined by a real NATS server."""

from tests.leases.racing import assert_one_wins_each_race, call_only_seeds


def test_agents_on_the_relay_and_one_behind_such_an_agent(
    single, spawn, merge, monkeypatch, caplog
):
    call_only_seeds(monkeypatch)
    near, far, bridge, behind = agents = [
        spawn(name) for name in ("near", "far", "bridge", "behind")
    ]
    merge(*agents)
    near.serve(relay=single.url)
    far.serve(relay=single.url)
    behind.serve(peers=[bridge.serve(relay=single.url).address])
    assert_one_wins_each_race([near, far], 4)
    assert_one_wins_each_race([near, behind], 4)
    assert "lease" not in " ".join(
        str(one.msg) for one in caplog.records if one.name == "crdt_memory"
    )


def test_a_relay_that_is_down_is_a_partition_with_a_warning(single, founder, spawn, caplog):
    spawn("billing")
    single.servers[0].kill()
    founder.serve(relay=single.url)
    assert founder.lease("task", ttl=600).held
    assert "may hold the lease" in caplog.text
