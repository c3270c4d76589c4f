"""Recall follows relations from the subjects that a query names, and returns whole chains."""

import random

import pytest

from crdt_memory._beliefs.lens import Lens
from crdt_memory._recall import crowded_slots
from crdt_memory._recall.relevance import THRESHOLD

CHAIN = [
    "Checkout_Service depends_on = ledger",
    "ledger owned_by = payments team",
    "payments team pager = 555 0100",
]
QUESTION = "the pager of the owner of what {} depends on"


@pytest.fixture
def memory(founder):
    with founder.batch() as batch:
        batch.relate("Checkout_Service", "depends_on", "ledger")
        batch.relate("ledger", "owned_by", "payments team")
        batch.believe("payments team", "pager", "555 0100")
        for n in range(12):
            batch.relate(f"job{n}", "depends_on", f"queue{n}")
            batch.relate(f"queue{n}", "owned_by", f"crew{n}")
            batch.believe(f"crew{n}", "pager", n)
    return founder


def texts(hits):
    return [hit.text for hit in hits]


@pytest.mark.parametrize(
    "name",
    ["Checkout_Service", "checkout service", "CHECKOUT-SERVICE", "checkoutService", "checkout"],
)
def test_a_whole_chain_in_order_however_the_name_is_spelled(memory, name):
    hits = memory.recall(QUESTION.format(name), k=3, min_relevance=THRESHOLD)
    assert texts(hits) == CHAIN
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    for hit in hits:
        assert sum(hit.why.values()) == pytest.approx(hit.score, abs=1e-3)


def test_relations_are_followed_backwards(memory):
    hits = memory.recall("what depends on things that the payments team owns?", k=2)
    assert texts(hits) == CHAIN[1::-1]


def test_aliases_name_a_subject_and_join_a_chain(memory):
    memory.fleet.alias("Checkout_Service", "Till App")
    memory.relate("books", "hosted_in", "oslo")
    memory.fleet.alias("ledger", "books")
    assert texts(memory.recall(QUESTION.format("till_app"), k=3)) == CHAIN
    hits = memory.recall("where is what checkout service depends on hosted?", k=2)
    assert texts(hits) == [CHAIN[0], "books hosted_in = oslo"]


def test_a_query_that_names_nobody_starts_from_its_relation(memory):
    view = memory.view(user="ann")
    view.relate("user", "wife", "Bea")
    view.believe("Bea", "employer", "Initech")
    assert "Bea employer = Initech" in texts(view.recall("where does my wife work?"))
    assert not memory.view(user="bob").recall("where does my wife work?")


def test_the_chain_between_two_named_subjects_among_many(founder):
    with founder.batch() as batch:
        for n in range(60):
            batch.relate(f"p{n}", "works_at", "acme" if n <= 30 else "globex")
            batch.relate(f"p{n}", "lives_in", "oslo" if n >= 30 else "rome")
    assert {hit.subject for hit in founder.recall("anyone from acme in oslo?", k=2)} == {"p30"}


def test_a_weak_link_sinks_its_chain_and_a_rival_is_not_followed(founder):
    founder.fleet.define("boss", many=False)
    for name, confidence in (("amy", 0.2), ("ben", 0.9)):
        founder.relate("acme", "supplier", name, confidence=confidence)
        founder.believe(name, "phone", name, confidence=0.99 if name == "amy" else 0.8)
    assert texts(founder.recall("acme supplier phone", k=2))[1] == "ben phone = ben"
    founder.relate("zeta", "boss", "cy", confidence=0.9, origin="tool:hr")
    founder.relate("zeta", "boss", "di", confidence=0.4, origin="tool:crm")
    for name in ("cy", "di"):
        founder.believe(name, "desk", 1)
    assert {hit.subject for hit in founder.recall("zeta boss")} == {"zeta", "cy"}


def test_chains_do_not_crowd_out_notes_or_pass_filters(memory):
    for n in range(20):
        memory.relate("ledger", f"link{n}", f"thing{n}")
    memory.remember("The ledger outage was a full disk", metadata={"kind": "incident"})
    assert memory.recall("ledger outage", k=3)[0].kind == "note"
    assert len(memory.recall("ledger outage", where={"kind": "incident"})) == 1
    first = memory.recall(QUESTION.format("checkout service"), k=3)
    assert not set(texts(memory.recall(QUESTION.format("checkout service"), exclude=first))) & {
        *CHAIN
    }


def test_what_a_view_may_not_see_bends_no_chain(memory):
    view, query = memory.view(user="ann"), QUESTION.format("checkout service")
    before = view.recall(query), view.traverse("ledger", direction="both")
    for n in range(8):
        memory.view(user="bob").relate("ledger", "owned_by", f"bob{n}")
        memory.relate("Checkout_Service", "depends_on", f"spam{n}", origin="web:spam")
        memory.retract(memory.relate("pager", "of", "ledger"))
    assert texts(view.recall(query, k=3)) == CHAIN
    memory.guard.quarantine(origin="web:spam")
    assert (view.recall(query), view.traverse("ledger", direction="both")) == before


def test_a_crowded_slot_is_not_read_whole(founder, monkeypatch):
    with founder.batch() as batch:
        for n in range(150):
            batch.relate("shop", "sells", f"item{n}")
    founder.recall("warm")
    monkeypatch.setattr(Lens, "slot", None)
    assert texts(founder.recall("does the shop sell item7?", k=1)) == ["shop sells = item7"]


@pytest.mark.parametrize("seed", range(4))
def test_a_crowded_slot_gives_the_hits_that_weighing_all_of_it_would(founder, monkeypatch, seed):
    choose, claims = random.Random(seed).choice, []
    for step in range(40):
        write = choose([founder.relate] * 4 + [founder.deny, founder.believe])
        origin = choose([None, "tool:a", "tool:b", "web:c"])
        dated = {"valid_from": "2020-01-01"} if seed == 3 and step % 5 == 0 else {}
        value, confidence = choose("abcdefgA"), choose([0.3, 0.6, 0.9])
        claims.append(write("shop", "sells", value, origin=origin, confidence=confidence, **dated))
        if step % 7 == 6:
            founder.retract(choose(claims[-6:]))
    if seed == 1:
        founder.guard.quarantine(origin="tool:b")
    if seed == 2:
        founder.mark_open("shop", "sells")
    whole = founder.recall("what does the shop sell?")
    monkeypatch.setattr(crowded_slots, "CROWDED_MIN", 1)
    assert len(whole) > 2
    assert founder.recall("what does the shop sell?") == whole
