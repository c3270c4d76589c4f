"""Definitions, quorums, aliases and settings."""

import pytest

from crdt_memory import Denied, Invalid, NotFound


def test_a_definition_refuses_new_claims_and_hides_old_ones_that_break_it(founder, spawn, merge):
    unaware = spawn("unaware")
    founder.believe("acme", "plan", "pro")
    merge(founder, unaware)
    founder.fleet.define("Plan", type=str, choices=["free", "pro"])
    with pytest.raises(Invalid, match="one of"):
        founder.believe("acme", "plan", "gold")
    unaware.revise("acme", "plan", "gold")
    merge(founder, unaware)
    assert unaware.get("acme", "plan").values == ("pro",)


def test_only_owners_write_or_retract(founder, spawn, merge):
    billing = spawn("billing")
    founder.fleet.define("balance", owners=["billing", "tool:bank"])
    claim = billing.believe("acme", "balance", 10)
    merge(founder, billing)
    for write in (lambda: founder.revise("acme", "balance", 0), lambda: founder.retract(claim)):
        with pytest.raises(Denied, match="owners"):
            write()
    founder.believe("acme", "balance", 10.0, origin="tool:bank")
    assert founder.get("acme", "balance").confidence > 0.8


def test_many_and_exact(founder):
    founder.fleet.define("tags", many=True)
    founder.fleet.define("sku", many=True, exact=True)
    for predicate in ("tags", "sku"):
        for value in ("ab", "AB", "cd"):
            founder.believe("acme", predicate, value)
    assert [len(founder.get("acme", p).values) for p in ("tags", "sku")] == [2, 3]
    assert founder.get("acme", "SKU") is None


def test_a_round_is_proposed_until_its_quorum_and_then_stays(founder, spawn, merge):
    founder.fleet.define("limit", quorum=2)
    a, b, c = founder, spawn("b"), spawn("c")
    first = a.believe("acme", "limit", 100)
    a.believe("acme", "limit", 100, origin="tool:crm")
    assert a.get("acme", "limit").markers == ("proposed",)
    b.believe("acme", "limit", 100)
    merge(a, b)
    assert a.get("acme", "limit").settled
    with pytest.raises(Denied, match="quorum"):
        a.retract(first)

    a.revise("acme", "limit", 500)
    assert (a.get("acme", "limit").value, a.get("acme", "limit").alternatives[0].markers) == (
        100,
        ("proposed",),
    )
    c.believe("acme", "limit", 100)  # A late vote, which b sees and a does not.
    merge(b, c)
    b.revise("acme", "limit", 500)
    merge(a, b, c)
    assert [claim.value for claim in c.get("acme", "limit").claims] == [500, 500]
    assert c.get("acme", "limit").settled


def test_aliases_are_undirected_transitive_and_retractable(founder, spawn):
    founder.believe("ACME Inc", "plan", "pro", origin="tool:crm")
    founder.believe("acme", "plan", "pro")
    founder.fleet.alias("acme", "Acme")
    founder.fleet.alias("ACME Inc", "Acme")
    assert len(founder.get("Acme", "plan").claims) == 2
    assert len(founder.beliefs()) == len(founder.beliefs(subject="acme")) == 1
    assert b"Acme" not in founder.delta()
    founder.fleet.unalias("Acme", "ACME Inc")
    assert len(founder.beliefs()) == 2
    with pytest.raises(NotFound):
        founder.fleet.unalias("Acme", "ACME Inc")


def test_concurrent_policies_go_to_the_shallowest_admin_until_one_replaces_both(
    founder, spawn, merge
):
    deputy = spawn("deputy", role="admin")
    deputy.fleet.policy(lesson_quorum=5)
    founder.fleet.policy(lesson_quorum=3)
    merge(founder, deputy)
    assert deputy.fleet.policy()["lesson_quorum"] == 3
    deputy.fleet.policy(lesson_quorum=4)
    merge(founder, deputy)
    assert founder.fleet.policy()["lesson_quorum"] == 4


def test_policy_needs_an_admin_and_a_sound_value(founder, spawn):
    with pytest.raises(Denied, match="not an admin"):
        spawn("billing").fleet.trust("web:example.org", "trusted")
    for settings in ({"lesson_quorum": 0}, {"lesson_agreement": "vibes"}, {"colour": 1}):
        with pytest.raises(Invalid, match="hint"):
            founder.fleet.policy(**settings)
