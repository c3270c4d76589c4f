"""Briefs, handoffs and `changed`."""

import threading

import pytest

from crdt_memory import Denied, Invalid, Memory, NotFound, Timeout


@pytest.fixture
def billing(founder, spawn):
    agent = spawn("billing")
    founder.remember("Called twice on Monday", about="acme")
    founder.believe("acme", "seats", 40)
    founder.mark_open("acme", "vat id")
    founder.believe("acme", "plan", "pro", confidence=0.6)
    founder.believe("acme", "plan", "free", confidence=0.95, origin="tool:stripe")
    founder.believe("acme", "refund limit", 500, markers=["constraint"])
    founder.relate("ines", "manages", "acme", confidence=0.7)
    founder.believe("zeta", "plan", "pro")
    return agent


BRIEF = [
    "acme refund limit = 500",
    "acme plan = free, but agent:founder says pro",
    "acme vat id = ?",
    "acme seats = 40",
    "ines manages = acme",
    "Called twice on Monday",
]


def test_a_brief_puts_the_most_pressing_first(founder, billing):
    assert [hit.text for hit in founder.brief("acme")] == BRIEF
    assert [hit.text for hit in founder.brief("acme", budget=55)] == BRIEF[:2]
    assert not founder.brief("nobody", budget=100)


def test_a_handoff_carries_what_the_sender_understood(founder, billing, merge):
    founder.believe("ines", "phone", "555 0100")
    token = founder.handoff("billing", about=["acme"], note="They want a refund")
    merge(founder, billing)
    handoff = billing.resume(token)
    assert (handoff.sender, handoff.note) == ("founder", "They want a refund")
    assert [belief.predicate for belief in handoff.beliefs] == ["plan", "refund limit", "seats"]
    assert [hit.text for hit in handoff.constraints] == BRIEF[:1]
    assert handoff.disputes == (founder.get("acme", "plan"),)
    assert handoff.questions == (founder.get("acme", "vat id"),)
    expected = [BRIEF[0], "They want a refund", *BRIEF[1:], "ines phone = 555 0100"]
    assert [hit.text for hit in handoff.context] == expected
    assert billing.resume(token, budget=0).constraints == handoff.constraints


def test_a_handoff_about_a_question_recalls_it(founder, billing, merge):
    token = founder.handoff("billing", about="who called on Monday?", note="Find out")
    merge(founder, billing)
    assert [hit.text for hit in billing.resume(token).context] == ["Find out", BRIEF[-1]]


def test_resume_is_never_older_than_the_sender(founder, billing, spawn, merge):
    third = spawn("third")
    merge(founder, billing, third)
    third.revise("acme", "seats", 50)
    merge(founder, third)
    token = founder.handoff("billing", about="acme")
    with pytest.raises(Timeout, match="sync"):
        billing.resume(token, timeout=0)
    later = threading.Timer(0.05, merge, (billing, third))
    later.start()
    assert 50 in [belief.value for belief in billing.resume(token).beliefs]
    later.join()


def test_resume_also_waits_for_the_senders_policy(founder, billing, merge):
    merge(founder, billing)
    founder.guard.quarantine(origin="tool:stripe", reason="wrong")
    token = founder.handoff("billing", about="acme")
    with pytest.raises(Timeout):
        billing.resume(token, timeout=0.01)
    merge(founder, billing)
    assert billing.resume(token).disputes == ()


def test_a_token_is_bound_to_its_recipient_space_and_user(founder, billing, merge):
    token = founder.view(user="dana").handoff("billing", about="acme", note="Dana is cross")
    merge(founder, billing)
    for wrong in (
        founder.view(user="dana"),
        billing,
        billing.view(user="mallory"),
        billing.view(user="dana", space="private"),
    ):
        with pytest.raises(Denied):
            wrong.resume(token)
    assert billing.view(user="dana").resume(f" {token[:40]}\n{token[40:]}").note == "Dana is cross"
    assert not billing.recall("cross")


def test_a_damaged_or_foreign_token_is_refused(founder, billing, tmp_path):
    token = founder.handoff("billing", about="acme")
    flipped = (
        token[:at] + "AB"[token[at] == "A"] + token[at + 1 :] for at in range(len(token) - 1)
    )
    for bad in (None, "", "handoff1.é", token[:-9], token[:30], *flipped):
        with pytest.raises(Invalid):
            billing.resume(bad, timeout=0)
    with Memory.open(tmp_path / "stranger") as stranger, pytest.raises(Invalid, match="fleet"):
        stranger.resume(token)


def test_a_handoff_obeys_erasure_and_revocation(founder, billing, merge):
    token = billing.handoff("founder", about="acme", note="A secret")
    merge(founder, billing)
    founder.erase(claim=founder.recall("secret")[0].id)
    assert founder.resume(token).note is None
    founder.fleet.revoke("billing")
    with pytest.raises(Denied, match="revoked"):
        founder.resume(token)


def test_a_handoff_needs_a_recipient_that_can_read_it(founder, billing):
    with pytest.raises(NotFound):
        founder.handoff("nobody", about="acme")
    with pytest.raises(Denied, match="may not read"):
        founder.view(space="hr").handoff("billing", about="acme")
    with founder.batch() as batch, pytest.raises(Invalid, match="batch"):
        batch.handoff("billing", about="acme")


def test_another_spelling_of_a_value_is_no_change(founder):
    founder.believe("acme", "seats", "12")
    belief = founder.get("acme", "seats")
    founder.believe("acme", "seats", 12)
    assert not founder.changed(belief)


def test_changed_is_about_values_and_doubts(founder):
    founder.believe("acme", "plan", "pro")
    belief = founder.get("acme", "plan")
    founder.believe("acme", "plan", "Pro", origin="tool:crm", confidence=0.9)
    assert not founder.changed(belief)
    rival = founder.believe("acme", "plan", "free", origin="tool:stripe", confidence=0.1)
    assert founder.changed(belief)
    founder.retract(rival)
    assert not founder.changed(belief)
    founder.revise("acme", "plan", "pro", confidence=0.3)
    assert founder.changed(belief)
    latest = founder.revise("acme", "plan", "gold")
    assert founder.changed(belief)
    founder.retract(latest)
    assert founder.changed(belief)


def test_a_users_overruled_word_follows_the_belief_for_that_user_alone(founder, billing):
    dana = founder.view(user="dana")
    dana.believe("acme", "plan", "team", markers=["constraint"])
    dana.believe("acme", "seats", 40)
    dana.deny("acme", "refund limit", 500)
    dana.believe("acme", "plan", "gold", origin="web:example.org")
    token = dana.handoff("billing", about=["acme"])
    founder.sync(billing)
    handoff = billing.view(user="dana").resume(token)
    for hits in (list(dana.brief("acme")), list(handoff.context)):
        own = [at for at, hit in enumerate(hits) if hit.origin == "user:dana"]
        assert [hits[at].predicate for at in own] == ["refund limit", "plan"]
        assert all(hits[at - 1].predicate == hits[at].predicate for at in own)
        assert all(hits[at].markers == ("unverified",) for at in own)
    assert '"acme plan = team" (0.8, unverified, from user:dana)' in handoff.render()
    assert "gold" not in handoff.render() and len(handoff.constraints) == 1
    for other in (founder, founder.view(user="bob")):
        assert "team" not in other.brief("acme").render()


@pytest.mark.parametrize(
    ("origin", "tags"),
    [(None, "unverified, about acme, from user:dana"), ("tool:desk", "about acme, from tool:desk")],
)
def test_a_note_is_the_word_of_the_view_that_hands_off(founder, billing, origin, tags):
    token = founder.view(user="dana", origin=origin).handoff("billing", about="acme", note="Refund")
    founder.sync(billing)
    assert f'"Refund" (0.8, {tags})' in billing.view(user="dana").resume(token).render()
    assert "Refund" not in billing.brief("acme").render()


def test_a_later_releases_token_asks_for_an_upgrade(founder):
    with pytest.raises(Invalid, match="upgrade"):
        founder.resume("handoff2.AAAA")


def test_a_profile_names_a_predicate_as_recall_does(founder):
    founder.believe("acme", "Straße", "Hauptweg 1")
    assert founder.view(profile={"predicates": ["straße"]}).brief("acme")


def test_a_handoff_carries_premises_and_evidence(founder, spawn):
    billing = spawn("billing")
    scan = founder.remember("The depot scanned a crushed box", origin="tool:depot")
    parcel = founder.believe("parcel 7", "state", "damaged", because=[scan], evidence="crushed box")
    wrong = founder.remember("It was insured")
    founder.believe("acme", "refund", "due", because=[parcel, wrong], evidence="Terms, clause 4")
    founder.retract(wrong)
    token = founder.handoff("billing", about=["acme"])
    founder.sync(billing)
    hits = billing.resume(token).context
    assert [hit.text for hit in hits] == [
        "acme refund = due",
        "parcel 7 state = damaged",
        "The depot scanned a crushed box",
        "evidence for acme refund = due: Terms, clause 4",
    ]
    assert "stale" in hits[0].markers


def test_grounds_share_a_short_budget_but_displace_no_constraint(founder, spawn):
    billing = spawn("billing")
    law = founder.remember("Clause 4 caps it")
    founder.believe("acme", "limit", 500, markers=["constraint"], because=[law])
    with founder.batch() as batch:
        for n in range(30):
            batch.remember(f"Call number {n} went unanswered", about="acme")
    token = founder.handoff("billing", about=["acme"])
    founder.sync(billing)
    for budget in range(35, 200, 11):
        hits = billing.resume(token, budget=budget).context
        assert hits.tokens <= budget
        assert hits[0].text == "acme limit = 500"
    assert hits[1].text == "Clause 4 caps it"
    assert len(hits) > 4


def test_a_token_outlives_the_recipients_key_and_not_the_senders(founder, billing, merge):
    token = founder.handoff("billing", about=["acme"])
    merge(founder, billing)
    reply = billing.handoff("founder", about=["acme"])
    for _ in range(2):
        billing.rotate_key()
        merge(founder, billing)
        assert billing.resume(token).sender == "founder"
        with pytest.raises(Denied, match="has rotated"):
            founder.resume(reply)
    assert founder.resume(founder.handoff("founder", about=["acme"])).beliefs
    assert founder.resume(billing.handoff("founder", about=["acme"])).sender == "billing"
