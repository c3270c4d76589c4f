"""One name for one thing: spellings of predicates, values and subjects, and aliases."""

import pytest

from crdt_memory import Invalid, Memory, NotFound


@pytest.mark.parametrize("spelt", ["works at", "Works-At", "works  at", "works\u00a0at"])
def test_spacing_does_not_tell_predicates_apart(founder, spelt):
    founder.believe("jo", "works_at", "Acme")
    founder.revise("jo", spelt, "Globex")
    (belief,) = founder.beliefs(predicate="works-at")
    assert (belief.value, belief.markers) == ("Globex", ())


def test_a_spelling_does_not_escape_a_definition(founder):
    founder.fleet.define("refund_limit", quorum=2)
    founder.believe("desk", "Refund limit", 900)
    assert founder.get("desk", "refund-limit").markers == ("proposed",)


@pytest.mark.parametrize(
    ("one", "other", "agree"),
    [
        ("12", 12, True),
        ("12.0", 12, True),
        ("-0.5", -0.5, True),
        ("TRUE", True, True),
        ("New\u00a0York", "New York", True),
        ("New  York\u200b", "new york", True),
        ("01067", 1067, False),
        ("3.10", "3.1", False),
        ("1e3", 1000, False),
        ("1", True, False),
        ("a-b", "a b", False),
    ],
)
def test_spelling_does_not_make_values_disagree(founder, one, other, agree):
    founder.believe("acme", "seats", one, origin="source:csv")
    founder.believe("acme", "seats", other, origin="tool:crm")
    assert founder.get("acme", "seats").settled == agree


def test_one_of_many_values_is_said_again_in_another_spelling(founder):
    founder.fleet.define("ports", many=True)
    first = founder.believe("db", "ports", "5432")
    assert founder.believe("db", "ports", 5432).replaced == (first.id,)


def test_loose_names_join_subjects_and_can_be_turned_off(founder, spawn, merge):
    other = spawn("other")
    founder.believe("Harbor Foods", "plan", "free")
    founder.relate("jo", "works at", "harbor_foods")
    founder.fleet.alias("Harbor Foods", "HF Ltd")
    other.believe("harbor foods", "plan", "pro")
    founder.fleet.policy(names="loose")
    merge(founder, other)
    for agent in (founder, other):
        assert len(agent.beliefs(predicate="plan")) == 1
        assert agent.get("hf-ltd", "plan").markers == ("disputed",)
        assert len(agent.graph(around="HARBOR FOODS")) == 2 and agent.verify()
    founder.revise("HARBOR-FOODS", "plan", "gold")
    assert founder.get("Harbor Foods", "plan").settled
    assert len(founder.erase(subject="harbor foods", dry_run=True).erased) == 3
    founder.fleet.policy(names="exact")
    assert len(founder.beliefs(predicate="plan")) == 3 and founder.verify()


def test_predicates_can_be_made_one_and_parted(founder):
    founder.believe("jo", "lives_in", "Lyon", origin="tool:crm")
    founder.believe("jo", "city", "Vienna")
    founder.fleet.alias_predicate("lives in", "city")
    with Memory.open(founder.path) as reader:
        assert [belief.markers for belief in reader.beliefs(subject="jo")] == [("disputed",)]
    founder.believe("jo", "city", "Vienna", origin="tool:crm")
    assert founder.get("jo", "lives_in").settled
    founder.fleet.alias_predicate("city", "lives_in", linked=False)
    assert founder.get("jo", "lives_in").value == "Lyon"
    with pytest.raises(NotFound):
        founder.fleet.alias_predicate("city", "lives_in", linked=False)


@pytest.mark.parametrize("redefined", ["cap", "rate_limit"])
def test_parted_predicates_each_keep_the_definition_that_they_shared(founder, redefined):
    founder.fleet.define("rate limit", quorum=3)
    founder.fleet.alias_predicate("rate limit", "cap")
    founder.fleet.define(redefined, quorum=2, type="integer")
    founder.fleet.alias_predicate("rate limit", "cap", linked=False)
    for predicate in ("rate-limit", "cap"):
        founder.believe("api", predicate, 1)
        assert not founder.get("api", predicate).settled
        with pytest.raises(Invalid):
            founder.believe("api", predicate, "high")


def test_exact_spellings_keep_their_claims_apart_and_share_a_definition(founder):
    founder.fleet.define("mW", exact=True, quorum=2)
    founder.believe("plant", "mW", 1)
    founder.believe("plant", "MW", 2)
    assert not founder.get("plant", "MW").settled
    founder.fleet.define("MW", exact=True)
    assert [founder.get("plant", name).value for name in ("mW", "MW")] == [1, 2]
    assert founder.get("plant", "mW").settled


def test_predicates_with_different_definitions_are_not_joined(founder):
    founder.fleet.define("limit", quorum=2)
    founder.fleet.define("cap")
    with pytest.raises(Invalid, match="defined differently"):
        founder.fleet.alias_predicate("limit", "cap")


def test_duplicates_are_suggested_with_reasons_and_nothing_is_merged(founder):
    for subject in ("Harbor Foods", "harbor foods", "Acme", "Acme Inc.", "order 12", "order 21"):
        founder.believe(subject, "plan", "pro")
    for n, subject in enumerate(["jo", "J. Smith", "al", "bo", "cy", "di"]):
        founder.believe(subject, "email", f"{max(n, 1)}@example.org")
    for subject, city in [("al", "Lyon"), ("bo", "Oslo")]:
        founder.believe(subject, "city", city)
        founder.believe(subject, "livesIn", city)
    founder.view(user="dana").believe("ACME", "plan", "pro")
    digest = founder.digest(policy=True)
    found = {(each.kind, *each.names): each.reasons[0] for each in founder.fleet.duplicates()}
    assert found == {
        ("subject", "Harbor Foods", "harbor foods"): (
            "they differ only in case, accents, spacing or punctuation"
        ),
        ("subject", "Acme", "Acme Inc."): "they have the same main words",
        ("subject", "J. Smith", "jo"): "they have the same email",
        ("predicate", "city", "livesIn"): "they give the same value for 2 subjects",
    }
    assert founder.digest(policy=True) == digest
    founder.fleet.alias("Acme", "Acme Inc.")
    assert len(founder.fleet.duplicates()) == 3
