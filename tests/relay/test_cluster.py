"""Through a real cluster of three NATS servers. No agent is given another's address."""

import base64

from crdt_memory import Memory
from crdt_memory_sync.relay import jetstream
from tests.relay.servers import TIMEOUT_SECONDS, until
from tests.relay.simulated import messages_for


def visit(agent, cluster):
    with agent.serve(relay=cluster.url):
        agent.flush(relay=True, timeout=TIMEOUT_SECONDS)


def agree(agents):
    return len({agent.digest() for agent in agents}) == 1


def test_agents_that_are_never_online_together_converge_and_nothing_is_readable(
    cluster, founder, spawn
):
    spaces = ["shared", "boardroom"]
    agents = [founder, spawn("billing", spaces=spaces), spawn("support", spaces=spaces)]
    for agent in agents:
        agent.believe("wonka-industries", f"seen-by-{agent.name}", "platinum-tier")
    founder.view(space="boardroom").remember("The takeover is planned for Thursday")
    founder.remember("long " * 50_000)
    for agent in agents * 2:
        visit(agent, cluster)
    assert agree(agents)
    assert len(agents[2].beliefs(subject="wonka-industries")) == 3
    assert len({agent.digest("boardroom") for agent in agents}) == 1

    info, frames = cluster.info(), cluster.frames()
    assert info["config"]["num_replicas"] == 3
    words = b"wonka platinum takeover boardroom shared @control founder billing support".split()
    keys = [agent._replica.key.public for agent in agents]
    opened = repr(messages_for(founder, frames)).encode()
    assert all(word in opened for word in words)
    files = [path for server in cluster.servers for path in server.store.rglob("*")]
    on_disk = b"".join(path.read_bytes() for path in files if path.suffix in (".blk", ".inf"))
    assert frames[0] in on_disk
    seen = b"".join([on_disk, repr(info["config"]).encode(), *frames])
    spelt = [form for key in keys for form in (key, key.hex()[:16].encode(), base64.b64encode(key))]
    assert [secret for secret in words + spelt if secret in seen] == []


def test_killing_the_leader_loses_nothing(cluster, founder, spawn, monkeypatch):
    monkeypatch.setattr(jetstream, "_REPLY_SECONDS", 3)  # A request may die with the leader.
    billing, sleeper = spawn("billing"), spawn("sleeper")
    founder.believe("acme", "before", 0)
    with founder.serve(relay=cluster.url), billing.serve(relay=cluster.url):
        founder.flush(timeout=TIMEOUT_SECONDS)
        leader = cluster.leader()
        for step in range(40):
            if step == 20:
                leader.kill()
            (founder, billing)[step % 2].believe("acme", f"step {step}", step)
        for agent in (founder, billing):
            agent.flush(timeout=TIMEOUT_SECONDS)
    assert cluster.leader() is not leader
    visit(sleeper, cluster)
    assert agree([founder, billing, sleeper])
    assert len(sleeper.beliefs()) == 41


def test_purging_or_deleting_the_stream_loses_nothing(cluster, founder, spawn):
    author, sleeper = spawn("author"), spawn("sleeper")
    for step, verb in enumerate(["PURGE", "DELETE"], 1):
        author.believe("acme", verb, step)
        visit(author, cluster)
        visit(founder, cluster)
        cluster.command(verb)
        visit(founder, cluster)
        visit(sleeper, cluster)
        assert len(sleeper.beliefs()) == step
    assert agree([founder, author, sleeper])


def test_a_revoked_agent_cannot_read_on_and_a_new_one_gets_the_past(
    cluster, founder, spawn, tmp_path
):
    billing, leaver = spawn("billing"), spawn("leaver")
    url = cluster.url
    with founder.serve(relay=url), billing.serve(relay=url), leaver.serve(relay=url):
        billing.believe("acme", "plan", "before-revocation")
        assert billing.flush(peers=2, timeout=TIMEOUT_SECONDS) == ["founder", "leaver"]
        founder.fleet.revoke("leaver")
        founder.believe("acme", "owner", "after-revocation")
        until(lambda: billing.get("acme", "owner"))
        billing.believe("acme", "tier", "after-revocation")
        until(lambda: founder.get("acme", "tier"))
    invite = founder.fleet.invite()
    with (
        founder.serve(relay=url),
        Memory.join(tmp_path / "new", invite, relay=url, timeout=TIMEOUT_SECONDS) as new,
    ):
        assert len(new.beliefs()) == 3
    frames = cluster.frames()
    assert "after-revocation" in repr(messages_for(billing, frames))
    opened = repr(messages_for(leaver, frames))
    assert "before-revocation" in opened
    assert "after-revocation" not in opened
    assert len(leaver.beliefs()) == 1
