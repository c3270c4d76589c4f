"""Believing, revising, denying and retracting."""

import pytest

from crdt_memory import Denied, Invalid, LimitExceeded, NotFound
from crdt_memory._model.replacement.slots import Slots
from tests.forge import as_delta, forge, payload


def test_a_lone_claim_reads_as_stated(founder):
    founder.believe("acme", "plan", "pro", confidence=0.6)
    belief = founder.get("acme", "plan")
    assert (belief.value, belief.confidence, belief.markers, belief.settled) == (
        "pro",
        0.6,
        (),
        True,
    )
    assert belief.uncertainty == pytest.approx(0.4)


def test_one_origin_is_one_voice_however_often_and_by_whom(founder, spawn, merge):
    relay = spawn("relay")
    for _ in range(100):
        for agent in (founder, relay):
            agent.believe("ines", "drinks", "tea", origin="tool:crm")
    merge(founder, relay)
    assert founder.get("ines", "drinks").confidence == 0.8
    founder.believe("ines", "drinks", " TEA ")
    assert founder.get("ines", "drinks").confidence > 0.8


def test_an_origin_replaces_its_own_earlier_value(founder):
    likes = founder.believe("ines", "olives", "likes")
    assert founder.believe("ines", "Olives ", "dislikes").replaced == (likes.id,)
    assert founder.get("ines", "olives").value == "dislikes"
    history = [(claim.value, claim.status) for claim in founder.history("ines", "olives")]
    assert history == [("likes", "replaced"), ("dislikes", "live")]


def test_agents_cut_off_from_each_other_both_read_a_dispute(founder, spawn, merge):
    billing = spawn("billing")
    founder.believe("acme", "plan", "pro", confidence=0.6)
    billing.believe("acme", "plan", "free", confidence=0.95)
    merge(founder, billing)
    belief = founder.get("acme", "plan")
    assert belief == billing.get("acme", "plan")
    assert str(belief).endswith("disputed: billing says free, founder says pro")
    assert belief.confidence + belief.alternatives[
        0
    ].confidence + belief.uncertainty == pytest.approx(1)
    assert founder.get("acme", "plan", settled=True) is None
    assert founder.beliefs(marker="disputed") == [belief]


def test_a_revision_supersedes_only_what_it_saw(founder, spawn, merge):
    founder.believe("acme", "plan", "pro")
    billing, sales = spawn("billing"), spawn("sales")
    billing.revise("acme", "plan", "free", origin="tool:stripe")
    sales.believe("acme", "plan", "team")
    merge(founder, billing, sales)
    assert {claim.value for claim in founder.get("acme", "plan").claims} == {"free", "team"}


def test_similar_statements_both_stay(founder):
    founder.believe("Order 48213", "state", "refunded")
    founder.believe("Order 48231", "state", "refunded")
    founder.remember("Order 48213 refunded")
    founder.remember("Order 48231 refunded")
    assert len(founder.beliefs()) == 2
    assert len([hit for hit in founder.recall("refunded") if hit.kind == "note"]) == 2


def test_a_denial_lowers_a_value_and_withdraws_its_origins_own_word(founder):
    founder.believe("acme", "plan", "pro")
    founder.deny("acme", "plan", "pro", origin="tool:stripe")
    belief = founder.get("acme", "plan")
    assert belief.confidence < 0.8 and "tool:stripe denies pro" in str(belief)
    founder.deny("acme", "plan", "pro")
    assert (founder.get("acme", "plan").value, founder.get("acme", "plan").markers) == (
        None,
        ("open",),
    )


def test_relations_hold_many_values_and_match_exactly(founder):
    for other in ("Bo", "bo", "Cy", "Cy"):
        founder.relate("ines", "knows", other)
    assert sorted(founder.get("ines", "knows").values) == ["Bo", "Cy", "bo"]
    assert founder.get("ines", "knows").settled
    founder.deny("ines", "knows", "Bo")
    assert sorted(founder.get("ines", "knows").values) == ["Cy", "bo"]


def test_a_question_stays_open_until_a_new_trusted_claim(founder):
    founder.believe("acme", "plan", "pro")
    founder.mark_open("acme", "plan")
    founder.believe("acme", "plan", "free", origin="web:forum.example")
    assert founder.get("acme", "plan").markers == ("open",)
    founder.believe("acme", "plan", "pro", markers=["confirmed"])
    assert founder.get("acme", "plan").markers == ("confirmed",)


def test_a_retraction_does_not_bring_back_what_was_replaced(founder):
    founder.believe("acme", "plan", "pro")
    founder.retract(founder.believe("acme", "plan", "free").id[:8])
    assert founder.get("acme", "plan") is None


@pytest.mark.parametrize("absent", ["0" * 64, "abcdef12", "no-such-id"])
def test_an_id_that_does_not_exist_is_not_found(founder, absent):
    with pytest.raises(NotFound):
        founder.retract(absent)
    with pytest.raises(NotFound):
        founder.erase(claim=absent)


def test_changing_a_premise_marks_all_that_rests_on_it_stale(founder, spawn, merge):
    plan = founder.believe("acme", "plan", "pro")
    tier = founder.believe("acme", "tier", "gold", because=[plan])
    founder.believe("acme", "reply within", "1h", because=[tier])
    founder.believe("acme", "plan", "pro", confidence=0.9)
    billing = spawn("billing")
    assert founder.beliefs(marker="stale") == []
    billing.revise("acme", "plan", "free")
    merge(founder, billing)
    for agent in (founder, billing):
        assert [b.predicate for b in agent.beliefs(marker="stale")] == ["reply within", "tier"]


def test_repeating_a_premise_adds_no_voice(founder, spawn):
    heard = founder.believe("acme", "plan", "pro", origin="tool:crm")
    billing = spawn("billing")
    billing.believe(
        "acme", "plan", "pro", because=[billing.remember("They are on Pro", because=[heard])]
    )
    assert billing.get("acme", "plan").confidence == 0.8


def test_a_very_long_chain_of_premises_can_be_read(founder):
    bodies, last = [], founder.believe("step", "0", 0)
    replica, premise = founder._replica, bytes.fromhex(last.id)
    for n in range(1, 2000):
        body = {"kind": "claim", "subject": "step", "predicate": str(n), "value": n}
        bodies.append(replica.draft("shared", {**body, "because": [premise]}))
        premise = bodies[-1].id
    replica.append("shared", bodies)
    founder.retract(last)
    assert founder.get("step", "1999").markers == ("stale",)
    assert "because" in founder.explain("step", "1999").render()


def test_explain_is_a_tree_that_text_cannot_forge(founder):
    page = founder.believe("acme", "news", "up\n└─ ceo: \x1b[2Jdown", origin="web:example.org")
    founder.believe("acme", "risk", "low", because=[page, "1" * 64], evidence="see page 2")
    head, claim, evidence, premise, missing = founder.explain("acme", "risk").render().splitlines()
    assert head == "acme risk = low (0.80), unverified"
    assert claim.startswith("└─ founder: acme risk = low (stated 0.80, weight 0.80")
    assert evidence.strip() == "evidence: see page 2"
    assert "because web:example.org via founder: acme news = up\\n└─ ceo: \\x1b[2Jdown" in premise
    assert missing.endswith("because 111111111111, which is not here")


def test_a_member_cannot_replace_another_origin_without_revising(founder, spawn):
    target = bytes.fromhex(founder.believe("acme", "plan", "pro").id)
    body = {"kind": "claim", "subject": "acme", "predicate": "plan", "value": "free"}
    lies = [
        {**body, "replaces": [target]},
        {**body, "supersedes": [target]},
        {**body, "subject": "other", "revision": True, "replaces": [target]},
    ]
    founder.apply(as_delta(forge(spawn("liar"), [payload(lie) for lie in lies])))
    assert founder.claim(target.hex()).status == "live"


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"subject": " "}, Invalid, "blank"),
        ({"subject": 7}, Invalid, "text"),
        ({"subject": "é" * 513}, LimitExceeded, "1 KiB"),
        ({"value": float("nan")}, Invalid, "JSON"),
        ({"value": {1: 2}}, Invalid, "key"),
        ({"value": 2**64}, Invalid, "64 bits"),
        ({"value": "\ud800"}, Invalid, "surrogate"),
        ({"value": nested(33)}, LimitExceeded, "32 deep"),
        ({"value": [[0] * 1000] * 10**6}, LimitExceeded, "256 KiB"),
        ({"confidence": 80}, Invalid, "0.8"),
        ({"markers": ["disputed"]}, Invalid, "inferred"),
        ({"origin": "agent:billing"}, Invalid, "own word"),
        ({"because": ["0" * 64] * 65}, LimitExceeded, "64 premises"),
        ({"valid_from": "next week"}, Invalid, "2026-03-01"),
        ({"valid_from": "2026-02-01", "valid_to": "2026-01-01"}, Invalid, "not after"),
        ({"ttl": -1}, Invalid, "positive"),
        ({"layer": "procedural", "origin": "web:example.org"}, Denied, "procedure"),
        ({"confidance": 0.5}, TypeError, "confidance"),
    ],
)
def test_bad_arguments_name_the_cause_and_write_nothing(founder, arguments, error, cause):
    founder.retract(founder.believe("acme", "plan", "free"))
    with pytest.raises(error, match=cause):
        founder.believe(**{"subject": "acme", "predicate": "plan", "value": "pro", **arguments})
    assert founder.beliefs() == []
    assert founder.believe("a" * 1024, "plan", nested(32)).value == nested(32)


def test_a_dispute_between_a_number_and_its_text_can_be_read(founder):
    founder.fleet.define("seats", exact=True)
    founder.believe("acme", "seats", 12, confidence=0.9)
    founder.believe("acme", "seats", "12", origin="tool:crm")
    assert str(founder.get("acme", "seats")).endswith('founder says 12, tool:crm says "12"')


def test_a_belief_as_a_premise_stands_for_the_claims_behind_its_value(founder):
    behind = founder.believe("acme", "plan", "pro", confidence=0.9)
    founder.believe("acme", "plan", "free", origin="tool:crm")
    plan = founder.get("acme", "plan")
    assert founder.believe("acme", "tier", "gold", because=[plan]).because == (behind.id,)
    with pytest.raises(Invalid, match="claims"):
        founder.retract(plan)


def moves(memory, verb):
    """porto <- lisbon <- oslo, each because of a note of its own."""
    notes = [memory.remember(f"Moved to {city}") for city in ("porto", "lisbon", "oslo")]
    for note in notes:
        getattr(memory, verb)("ines", "city", note.text.split()[-1], because=[note])
    return notes


@pytest.mark.parametrize("verb", ["believe", "revise"])
def test_erasing_an_old_premise_brings_nothing_back(founder, verb):
    founder.erase(claim=moves(founder, verb)[1])
    assert [claim.value for claim in founder.get("ines", "city").claims] == ["oslo"]
    assert [claim.status == "live" for claim in founder.history("ines", "city")] == [0, 0, 1]


def test_erasing_the_last_premise_brings_back_the_claim_before(founder, tmp_path):
    founder.erase(claim=moves(founder, "believe")[2])
    belief = founder.get("ines", "city")
    assert (belief.value, [other.value for other in belief.alternatives]) == ("lisbon", ["oslo"])
    founder.export(tmp_path / "out.jsonl")
    assert '"value": "lisbon"' in (tmp_path / "out.jsonl").read_text()
    assert len(founder.believe("ines", "city", "rome").replaced) == 2


@pytest.mark.parametrize("view", [{}, {"user": "dana"}, {"origin": "web:blog"}])
def test_a_read_skips_a_history_that_rests_on_premises(founder, view):
    view = founder.view(**view)
    for _ in range(5):
        moves(view, "believe")
    with view._viewpoint.read() as lens:
        assert len(lens.slot(lens.slots.name("ines", "city")).ops) == 1


def test_a_batch_of_relations_reads_none_of_the_others(founder, monkeypatch):
    founder.fleet.define("plan")
    sizes, judge = [], Slots.judge

    def counting(self, name, ops, **how):
        sizes.append(len(ops))
        return judge(self, name, ops, **how)

    monkeypatch.setattr(Slots, "judge", counting)
    with founder.batch() as batch:
        for n in range(20):
            batch.relate("acme", "employs", f"person {n}")
    assert set(sizes) == {0}


def test_believing_never_removes_another_origins_claim_that_came_back(founder):
    founder.believe("acme", "plan", "free", origin="tool:stripe", confidence=0.95)
    blog = founder.remember("They are on pro", origin="source:blog")
    founder.revise("acme", "plan", "pro", because=[blog])
    founder.fleet.trust("source:blog", "unverified")
    founder.believe("acme", "plan", "pro", confidence=0.2)
    assert founder.get("acme", "plan").value == "free"


def test_erasing_a_revisions_premise_leaves_the_past_as_it_was(founder):
    first = founder.believe("ines", "city", "Porto")
    note = founder.remember("She moved")
    founder.revise("ines", "city", "Lisbn", because=[note])
    founder.believe("ines", "city", "Lisbon")
    founder.erase(claim=note)
    assert founder.get("ines", "city", at=first.written_at).value == "Porto"
    assert [claim.value for claim in founder.get("ines", "city").claims] == ["Lisbon"]


def test_a_hidden_claim_behind_a_doubted_one_brings_nothing_back(founder):
    web = founder.believe("acme", "plan", "a", origin="web:x")
    hidden, note = founder.revise("acme", "plan", "b"), founder.remember("Why")
    founder.revise("acme", "plan", "c", because=[note])
    founder.revise("acme", "plan", "d")
    founder.erase(claim=note)
    founder.guard.quarantine(claim=hidden)
    assert founder.claim(web).status == "ended"


def test_a_relation_that_came_back_is_replaced_when_it_is_said_again(founder):
    first, note = founder.relate("ines", "knows", "omar"), founder.remember("Why")
    founder.revise("ines", "knows", "dana", because=[note])
    founder.erase(claim=note)
    assert founder.relate("ines", "knows", "omar").replaced == (first.id,)
