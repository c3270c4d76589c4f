"""Grants and revocation."""

import shutil
from itertools import permutations

import pytest

from crdt_memory import Denied, Invalid, Memory
from tests.forge import as_delta, entries_of, forge, payload, set_clock

CLAIM = {"kind": "claim", "subject": "acme", "predicate": "plan", "value": "pro"}


def current(memory):
    return {member.name for member in memory.fleet.members() if not member.revoked}


def test_roles_spaces_and_origins_limit_writing(founder, spawn, tmp_path):
    reader, relay = spawn("reader", role="reader"), spawn("relay", origins=["tool:*"])
    with pytest.raises(Denied, match="may not write"):
        reader.believe("acme", "plan", "pro")
    with pytest.raises(Denied, match="not an admin"):
        relay.spawn(tmp_path / "child")
    with pytest.raises(Denied, match="origin"):
        relay.believe("acme", "plan", "pro", origin="source:almanac")
    assert reader.view(space="private").believe("me", "role", "reader").status == "live"
    assert relay.believe("acme", "plan", "pro", origin="tool:crm").status == "live"
    assert relay.view(user="dana").believe("dana", "city", "Lyon").status == "live"
    forged = forge(relay, [payload({**CLAIM, "subject": "x", "origin": "source:almanac"})])
    assert relay.apply(as_delta(forged)).taken == 1
    assert relay.get("x", "plan") is None


def test_revocation_keeps_what_was_seen_and_nothing_can_be_backdated(founder, spawn, merge):
    billing = spawn("billing")
    billing.believe("acme", "plan", "pro")
    merge(founder, billing)
    assert founder.fleet.revoke("billing").removed == ("billing",)
    set_clock(billing, "2001-01-01")
    billing.revise("acme", "plan", "free")
    merge(founder, billing)
    assert founder.get("acme", "plan").value == billing.get("acme", "plan").value == "pro"
    assert founder.digest() == billing.digest()
    with pytest.raises(Denied, match="revoked"):
        billing.believe("acme", "plan", "team")


@pytest.mark.parametrize("by", ["version", "claim"])
def test_rolling_back_restores_what_a_stolen_key_replaced(founder, spawn, merge, by):
    founder.believe("acme", "plan", "pro")
    billing = spawn("billing", spaces=["shared", "hr"])
    billing.view(space="hr").believe("ines", "desk", 4)
    last_honest = billing.believe("acme", "seats", 12)
    after = billing.version() if by == "version" else last_honest
    stolen = {
        billing.revise("acme", "plan", "free").id,
        billing.view(space="hr").believe("ines", "desk", 0).id,
    }
    merge(founder, billing, spaces=["shared", "hr"])
    assert set(founder.fleet.revoke("billing", after=after, dry_run=True).voided) == stolen
    assert founder.get("acme", "plan").value == "free" and "billing" in current(founder)
    founder.fleet.revoke("billing", after=after)
    assert [belief.value for belief in founder.beliefs()] == ["pro", 12]
    assert founder.view(space="hr").get("ines", "desk").value == 4
    assert founder.verify()


def test_what_a_void_claim_replaced_stays_dead_if_a_live_one_replaced_that(founder, spawn, merge):
    founder.believe("acme", "plan", "pro")
    billing, before = spawn("billing"), founder.version()
    billing.revise("acme", "plan", "free")
    merge(founder, billing)
    founder.revise("acme", "plan", "team")
    founder.fleet.revoke("billing", after=before)
    assert [claim.value for claim in founder.get("acme", "plan").claims] == ["team"]


def test_a_revocation_keeps_one_branch_of_a_fork(founder, spawn, merge, tmp_path):
    billing = spawn("billing")
    billing.close()
    shutil.copytree(billing.path, tmp_path / "thief")
    with Memory.open(billing.path) as honest, Memory.open(tmp_path / "thief") as thief:
        kept = honest.believe("acme", "plan", "pro")
        thief.believe("acme", "plan", "free")
        merge(founder, honest, thief)
    founder.fleet.revoke("billing", after=kept)
    assert founder.get("acme", "plan").settled and founder.get("acme", "plan").value == "pro"


def test_grants_made_after_the_last_accepted_head_are_void(founder, spawn, merge):
    deputy = spawn("deputy", role="admin")
    spawn("early", by=deputy)
    merge(founder, deputy)
    founder.fleet.revoke("deputy")
    late = spawn("late", by=deputy)
    late.believe("acme", "plan", "free")
    merge(founder, late)
    assert current(founder) == {"founder", "early"} and founder.beliefs() == []


def test_two_admins_revoking_each_other_settle_the_same_in_every_order(founder, spawn, merge):
    # founder ─┬─ a ── deep      a and b are peers, so neither can revoke the other.
    #          └─ b              b can revoke deep, and deep cannot revoke b.
    a, b = spawn("a", role="admin"), spawn("b", role="admin")
    deep = spawn("deep", by=a, role="admin")
    observers = [spawn(f"observer{n}") for n in range(24)]
    merge(founder, a, b, deep)
    with pytest.raises(Denied, match="nearer the founder"):
        a.fleet.revoke("b")

    def revoking(agent, target):
        grant = founder._replica.control().members[bytes.fromhex(target.key)][0].id
        body = {"kind": "revoke", "grant": grant, "heads": {}}
        agent.apply(as_delta(forge(agent, [payload(body, b"\1")], space="@control")))
        return entries_of(agent, "@control")[-1]

    duel = [revoking(a, b), revoking(b, a), revoking(b, deep), revoking(deep, b)]
    for observer, order in zip(observers, permutations(duel), strict=True):
        observer.apply(founder.delta())
        for entry in order:
            assert observer.apply(as_delta(entry))
        assert current(observer) & {"a", "b", "deep"} == {"a", "b"}


def test_a_revoked_agent_can_be_admitted_again(founder, spawn, merge):
    billing = spawn("billing")
    founder.fleet.revoke("billing")
    billing.believe("acme", "plan", "free")
    founder.fleet.admit(billing.key)
    merge(founder, billing)
    billing.believe("acme", "seats", 12)
    merge(founder, billing)
    assert [belief.value for belief in founder.beliefs()] == [12]


def test_names_are_labels_and_must_be_unambiguous(founder, tmp_path):
    with (
        founder.spawn(tmp_path / "1", name="twin") as one,
        founder.spawn(tmp_path / "2", name="twin"),
    ):
        with pytest.raises(Invalid, match="Several"):
            founder.fleet.revoke("twin")
        assert founder.fleet.revoke(one.key[:12]).removed == ("twin",)
    with pytest.raises(Invalid, match="usable"):
        founder.fleet.admit("00" * 32)
