"""`Simulation`, as a user would drive it."""

from datetime import timedelta

import pytest

from crdt_memory import Denied, Invalid, NotFound
from crdt_memory.testing import Simulation
from crdt_memory_sync.messages import Have


@pytest.fixture
def sim():
    with Simulation(["a", "b", "c"], seed=1, loss=0.1, duplicate=0.1) as simulation:
        yield simulation


def test_nothing_moves_until_time_passes(sim):
    a, b, _ = sim
    a.believe("acme", "plan", "pro")
    assert b.get("acme", "plan") is None
    sim.settle()
    assert b.get("acme", "plan").value == "pro"
    sim.assert_converged()


def test_a_partition_shows_as_the_first_belief_that_differs_and_heals_into_a_dispute(sim):
    a, b, c = sim
    sim.partition([a], [b, c])
    a.believe("acme", "plan", "pro")
    b.believe("acme", "plan", "free")
    sim.settle()
    assert c.get("acme", "plan").value == "free"
    with pytest.raises(AssertionError, match=r"(?s)get\('acme', 'plan'\).*a: .*pro.*b: .*free"):
        sim.assert_converged()
    sim.heal()
    sim.settle()
    sim.assert_converged()
    assert all("disputed" in agent.get("acme", "plan").markers for agent in sim)


def test_a_one_way_partition_carries_one_way():
    with Simulation(2, seed=0) as sim:
        a, b = sim
        sim.advance(2)
        sim.partition([a], one_way=True)
        a.believe("from", "a", 1)
        b.believe("from", "b", 1)
        sim.advance(2)
        assert b.get("from", "a") is not None
        assert a.get("from", "b") is None


def test_a_crash_keeps_what_was_written_and_closes_old_views(sim):
    dana = sim["b"].view(user="dana")
    dana.believe("acme", "plan", "pro")
    sim.crash("b", down=10)
    with pytest.raises(Invalid, match="closed"):
        dana.get("acme", "plan")
    sim.advance(9)
    assert sim["a"].view(user="dana").get("acme", "plan") is None
    sim.settle()
    assert sim["a"].view(user="dana").get("acme", "plan").value == "pro"


def test_a_lost_tail_is_gone_unless_a_peer_had_it(sim):
    b = sim["b"]
    b.believe("acme", "sent", 1)
    sim.settle()
    b.believe("acme", "unsent", 1)
    sim.crash(b, lose=2)
    assert b.beliefs() == []
    sim.settle()
    sim.assert_converged()
    assert [belief.predicate for belief in b.beliefs()] == ["sent"]


def test_a_restored_backup_forks_and_loses_nothing(sim):
    b = sim["b"]
    backup = sim.backup(b)
    b.believe("acme", "before", 1)
    sim.settle()
    sim.restore(b, backup)
    b.believe("acme", "after", 1)
    sim.settle()
    sim.assert_converged()
    assert len(sim["c"].beliefs()) == 2
    assert len(sim["c"].verify().forks) == 1


@pytest.mark.parametrize("name", ["a", "b"])
def test_a_wiped_agent_gets_everything_back_even_the_founder(sim, name):
    sim["c"].believe("acme", "plan", "pro")
    sim.settle()
    sim.wipe(name)
    assert sim[name].beliefs() == []
    sim.settle()
    assert sim[name].get("acme", "plan").value == "pro"


def test_each_agent_has_its_own_clock_and_convergence_ignores_it(sim):
    a, b, _ = sim
    sim.skew(b, 7200)
    assert b.believe("b", "time", 1).written_at == sim.now + timedelta(hours=2)
    a.believe("acme", "task", "call", ttl=3600)
    sim.settle()
    assert a.get("acme", "task") is not None
    assert b.get("acme", "task") is None
    sim.assert_converged()


def test_a_spawned_agent_has_its_grant_and_a_revoked_one_is_left_out(sim):
    reader = sim.spawn("auditor", role="reader")
    with pytest.raises(Denied):
        reader.believe("acme", "plan", "pro")
    with pytest.raises(Denied):
        sim.spawn(by="b")
    sim["a"].fleet.revoke("c")
    sim.settle()
    sim["b"].believe("acme", "plan", "pro")
    sim.settle()
    sim.assert_converged()
    assert [agent.name for agent in sim if not agent.beliefs()] == ["c"]


def test_a_lost_write_is_noticed():
    with Simulation(1, seed=0) as sim:
        sim[0].believe("acme", "plan", "pro")
        with sim[0]._replica.db.write():
            sim[0]._replica.db.rows(
                "DELETE FROM entry_rows WHERE n IN (SELECT n FROM entries WHERE space = 'shared')"
            )
        with pytest.raises(AssertionError, match="has lost the write"):
            sim.assert_converged()


def test_anti_entropy_alone_repairs_any_loss_of_pushes(sim):
    sim.advance(2)
    sim._network.drops = lambda sender, message: isinstance(message, Have)
    sim["a"].believe("acme", "plan", "pro")
    sim.settle()
    assert all(agent.get("acme", "plan") for agent in sim)


def test_a_wiped_founder_does_not_count_as_agreeing_with_itself(sim):
    sim.partition(["a"])
    sim.wipe("a")
    with pytest.raises(AssertionError, match="b is a member, and a has not heard of it"):
        sim.assert_converged()


@pytest.mark.parametrize(
    "call",
    [
        lambda sim: Simulation(0, seed=0),
        lambda sim: Simulation("ab", seed=0),
        lambda sim: Simulation(["a", "a"], seed=0),
        lambda sim: Simulation(2, seed=None),
        lambda sim: Simulation(2, seed=0, loss=10),
        lambda sim: sim.advance(-1),
        lambda sim: sim.advance(float("nan")),
        lambda sim: sim.partition("a", "b"),
        lambda sim: sim.spawn("a"),
        lambda sim: sim.restore("a", b"not a backup"),
        lambda sim: sim.restore("a", sim.backup("b")),
        lambda sim: sim.crash("nobody"),
        lambda sim: sim[3],
    ],
)
def test_a_mistake_gets_a_hint_and_harms_nothing(sim, call):
    with pytest.raises((Invalid, NotFound), match="hint:"):
        call(sim)
    assert [agent.beliefs() for agent in sim] == [[], [], []]
