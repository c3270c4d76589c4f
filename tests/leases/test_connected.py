"""Leases among agents that reach each other over real sockets."""

import logging

import pytest

from crdt_memory import Memory
from crdt_memory._net import probing, served_addresses
from tests.leases.racing import assert_one_wins_each_race, call_only_seeds, serve_in_a_line
from tests.sync.sockets import RawPeer, eventually


def warnings(caplog):
    ours = [one for one in caplog.records if one.levelno >= logging.WARNING]
    return [one.getMessage() for one in ours if "lease" in one.msg]


def test_five_agents_race_from_the_moment_they_serve(spawn):
    """A peer that is slow to start may be warned of, so that is not asserted here."""
    agents = [spawn(f"agent{n}") for n in range(5)]
    serve_in_a_line(agents)
    assert_one_wins_each_race(agents, 5)


def test_two_agents_joined_only_through_three_others(spawn, monkeypatch):
    call_only_seeds(monkeypatch)
    between = [spawn(f"reader{n}", role="reader") for n in range(3)]
    left, right = spawn("left"), spawn("right")
    serve_in_a_line([left, *between, right])
    assert_one_wins_each_race([left, right], 6)
    assert [one.name for one in right.drift() if one.connected] == ["reader2"]


def test_a_process_that_is_not_serving_uses_the_one_that_is(founder, spawn, caplog):
    billing = spawn("billing")
    serve_in_a_line([founder, billing])
    with Memory.open(founder.path) as one, Memory.open(billing.path) as other:
        assert_one_wins_each_race([one, other, billing], 5)
    assert warnings(caplog) == []


def test_an_agent_that_has_just_started_does_not_take_a_held_lease(founder, spawn):
    billing = spawn("billing")
    address, first = founder.serve().address, founder.lease("task", ttl=600)
    billing.serve(peers=[address])
    second = billing.lease("task", ttl=600)
    assert (first.held, second.held, second.holder) == (True, False, founder.name)
    first.release()
    assert billing.lease("task", ttl=600).held


def test_agents_that_were_not_serving_are_warned_and_agree_once_they_do(founder, spawn, caplog):
    assert founder.lease("alone", ttl=600).held
    assert warnings(caplog) == []
    billing = spawn("billing")
    first, second = founder.lease("task", ttl=600), billing.lease("task", ttl=600)
    assert first.held
    assert second.held
    assert billing.lease("another", ttl=600).held
    assert [one.startswith("No process is serving") for one in warnings(caplog)] == [True, True]
    serve_in_a_line([founder, billing])
    eventually(lambda: not second.held)
    assert (first.held, first.holder, second.holder) == (True, founder.name, founder.name)


def test_a_server_that_was_killed_is_not_waited_for_long(founder, spawn, caplog, monkeypatch):
    spawn("billing")
    monkeypatch.setattr(probing, "_UNTAKEN_SECONDS", 0.05)
    served_addresses.began_serving(founder._replica, "127.0.0.1:7400")
    assert founder.lease("task", ttl=600).held
    assert "No process is serving" in warnings(caplog)[0]


def test_a_peer_that_has_gone_silent_is_given_up_with_a_warning(
    founder, spawn, caplog, monkeypatch
):
    monkeypatch.setattr("crdt_memory_sync.probes._SILENCE_SECONDS", 0.3)
    billing = spawn("billing")
    with RawPeer(founder.serve().address, billing) as peer:
        peer.greet()
        assert founder.lease("task", ttl=600).held
    assert "did not answer" in warnings(caplog)[0]


def test_an_interrupted_call_leaves_no_bid_behind(founder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(probing, "catch_up", interrupt)
        with pytest.raises(KeyboardInterrupt):
            founder.lease("task", ttl=600)
    assert founder.lease("task", ttl=600).held
