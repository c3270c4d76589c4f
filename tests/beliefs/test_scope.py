"""What one user says reaches no other, and what is unverified outranks nothing."""

import pytest

from crdt_memory import Denied, Invalid, NotFound
from tests.forge import as_delta, forge, payload


@pytest.mark.parametrize("user", [None, "", "  ", 0])
def test_a_missing_user_does_not_give_the_trusted_view(founder, user):
    with pytest.raises(Invalid):
        founder.view(user=user)


def test_a_users_claims_are_theirs_alone_on_every_agent(founder, spawn, merge):
    billing = spawn("billing")
    claim = founder.view(user="dana").believe("dana", "prefers", "e-mail")
    merge(founder, billing)
    assert billing.view(user="dana").get("dana", "prefers").claims[0].origin == "user:dana"
    for other in (billing, billing.view(user="Dana"), billing.view(user="eli")):
        assert other.beliefs() == other.history("dana", "prefers") == []
        for verb in (other.claim, other.explain, other.retract):
            with pytest.raises(NotFound):
                verb(claim)


def test_nothing_a_user_writes_changes_anothers_belief(founder):
    shared = founder.believe("acme", "plan", "pro")
    before = founder.get("acme", "plan")
    dana = founder.view(user="dana", origin="tool:crm")
    dana.revise("acme", "plan", "free")
    dana.deny("acme", "plan", "pro")
    dana.mark_open("acme", "plan")
    dana.retract(shared)
    assert dana.get("acme", "plan").value == "free"
    assert founder.get("acme", "plan") == founder.view(user="eli").get("acme", "plan") == before


def test_the_unverified_neither_outrank_nor_unsettle_the_trusted(founder):
    trusted = founder.believe("acme", "plan", "pro", confidence=0.3)
    for n in range(5):
        founder.revise("acme", "plan", "free", confidence=1, origin=f"web:{n}.example")
    belief = founder.get("acme", "plan")
    assert (belief.value, belief.confidence, belief.settled) == ("pro", 0.3, True)
    assert [(a.value, a.confidence, a.markers) for a in belief.alternatives] == [
        ("free", 0, ("unverified",))
    ]
    with pytest.raises(Denied, match="deny"):
        founder.view(origin="web:example.org").retract(trusted)


def test_a_summary_of_a_web_page_is_still_unverified(founder):
    founder.believe("acme", "plan", "pro")
    page = founder.believe("page", "says", "acme is on free", origin="web:example.org")
    assert founder.believe("acme", "plan", "free", because=[page]).markers == ("unverified",)
    assert founder.get("acme", "plan").value == "pro"
    founder.fleet.trust("web:example.org", "trusted")
    assert "unverified" not in founder.claim(page).markers


def test_a_premise_in_another_space_leaves_a_claim_unverified(founder):
    secret = founder.view(space="private").believe("acme", "hunch", "leaving")
    assert founder.believe("acme", "risk", "high", because=[secret]).markers == ("unverified",)


def test_a_claim_takes_the_user_of_its_premise(founder, spawn):
    said = founder.view(user="dana").believe("dana", "city", "Lyon")
    assert founder.believe("dana", "country", "France", because=[said]).user == "dana"
    with pytest.raises(Denied):
        founder.view(user="eli").believe("dana", "country", "France", because=[said])
    body = {"kind": "claim", "subject": "dana", "predicate": "zone", "value": "CET"}
    careless = payload({**body, "because": [bytes.fromhex(said.id)]})
    founder.apply(as_delta(forge(spawn("careless"), [careless])))
    assert founder.beliefs() == []
    assert len(founder.view(user="dana").beliefs()) == 3


def test_a_pinned_origin_cannot_be_changed(founder):
    browser = founder.view(origin="web:example.org")
    assert browser.believe("acme", "plan", "pro").origin == "web:example.org"
    with pytest.raises(Denied):
        browser.believe("acme", "plan", "pro", origin="tool:crm")


def test_an_unverified_question_does_not_unsettle_a_trusted_belief(founder):
    founder.believe("acme", "plan", "pro")
    founder.view(origin="web:example.org").mark_open("acme", "plan")
    assert founder.get("acme", "plan").settled
