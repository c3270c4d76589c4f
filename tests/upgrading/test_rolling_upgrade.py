"""Processes of 0.1.0 and of this release in one fleet, over TLS and through NATS.

near ---- TLS ---- admin ---- NATS ---- far ---- TLS ---- reader
late ---- TLS ----'      '--- NATS ---- remote
"""

from pathlib import Path

import pytest

from tests.relay.servers import Server, free_ports, until

WRITERS = ("admin", "near", "far", "late", "remote")
VERSIONS = "{member.name: member.version for member in memory.fleet.members()}"


@pytest.fixture
def relay(tmp_path):
    server = Server(tmp_path, "relay", free_ports(1)[0]).start()
    yield server.url
    server.kill()


def test_a_fleet_is_upgraded_one_member_at_a_time_while_all_write(start, relay, tmp_path):
    hub, far = (f"127.0.0.1:{port}" for port in free_ports(2))
    serving = {
        "admin": {"listen": hub, "relay": relay},
        "near": {"peers": [hub]},
        "late": {"peers": [hub]},
        "far": {"listen": far, "relay": relay},
        "remote": {"relay": relay},
        "reader": {"peers": [far]},
    }
    agents, written = {"admin": start("admin", old=True)}, []
    for name in list(serving)[1:]:
        role = "writer" if name in WRITERS else "reader"
        agents["admin"](f"memory.spawn({str(tmp_path / name)!r}, role={role!r}).close()")
        agents[name] = start(name, old=True)

    def serve(name):
        agent = agents[name]
        assert Path(agent("source")).is_relative_to(agent.tree)
        agent(f"memory.serve(**{serving[name]})")
        if name in WRITERS:
            agent("writer.start()")

    def upgrade(name):
        written.extend(agents[name]("stop_writing()"))
        agents[name].kill()
        agents[name] = start(name, old=False)
        serve(name)

    def everyone_hears_everyone():
        fresh = [agents[name]("write()") for name in WRITERS]
        for name, agent in agents.items():
            held = f"all(memory.get(subject, 'written_by') for subject in {fresh})"
            until(lambda: agent(held), f"{name} to hear everyone")  # noqa: B023

    for name in agents:
        serve(name)
    for name in ("near", "admin", "far", "reader"):
        everyone_hears_everyone()
        upgrade(name)
    everyone_hears_everyone()

    admin, late, remote = agents["admin"], agents["late"], agents["remote"]
    expected = dict.fromkeys(agents, "0.2") | {"late": "0.1", "remote": "0.1"}
    until(lambda: admin(VERSIONS) == expected, "the admin to learn who runs what")
    assert [late("[p.refused for p in memory.drift() if p.refused]"), remote("errors()")] == [
        [],
        {},
    ]
    refusal = admin.error("memory.fleet.upgrade()")
    assert [name for name in agents if repr(name) in refusal] == ["late", "remote"]
    assert admin("memory.fleet.upgrade(force=True)") == ["late", "remote"]

    refused = "'{}' runs crdt-memory 0.1, and the fleet has been upgraded to level 2; upgrade"
    assert refused.format("late") in late.error(f"memory.sync({hub!r})")
    until(lambda: refused.format("late") in late("errors()").get("admin", ""), "late's warning")
    until(lambda: "upgrade crdt-memory" in remote("errors()").get(relay, ""), "remote's warning")
    for name in ("late", "remote"):
        until(lambda: refused.format(name) in admin("errors()").get(name, ""))  # noqa: B023
    delta = admin("memory.delta(spaces=[]).hex()")
    assert "upgrade crdt-memory" in late(f"str(memory.apply(bytes.fromhex({delta!r})).refused[0])")

    until(lambda: agents["near"]("memory.fleet.level") == 2, "the upgrade to spread")
    unsent = late("write()")
    assert admin(f"memory.get({unsent!r}, 'written_by')") is None
    upgrade("late")
    upgrade("remote")
    written += [subject for agent in agents.values() for subject in agent("stop_writing()")]
    for name, agent in agents.items():
        count = "len(memory.beliefs())"
        until(lambda: agent(count) == len(written), f"{name} to hold every write")  # noqa: B023
        assert sorted(agent("[belief.subject for belief in memory.beliefs()]")) == sorted(written)
        assert agent("[memory.fleet.level, memory.verify().ok]") == [2, True]
    assert len({agent("memory.digest(policy=True)") for agent in agents.values()}) == 1
    until(lambda: set(admin(VERSIONS).values()) == {"0.2"}, "the last two to be seen")
