"""Listing, updating and erasing through a view."""

import pytest

from crdt_memory import Denied, Invalid, NotFound


@pytest.fixture
def ana(founder):
    return founder.view(tenant="acme", user="ana")


def texts(view, **options):
    return [claim.text for claim in view.memories(**options)]


def all_pages(view, limit, **options):
    page = view.memories(limit=limit, **options)
    found = list(page)
    while page.cursor:
        assert len(page) == limit
        page = view.memories(limit=limit, cursor=page.cursor, **options)
        assert page
        found += page
    return found


def test_own_is_the_narrowest_scope_and_the_rest_is_what_the_view_reads(founder, ana):
    founder.remember("fleet")
    founder.view(tenant="acme").remember("tenant")
    founder.view(tenant="acme", user="ben").remember("ben")
    ana.remember("note")
    ana.believe("ana", "city", "Graz")
    assert texts(ana) == ["ana city = Graz", "note"]
    assert texts(ana, own=False) == ["ana city = Graz", "note", "tenant", "fleet"]
    assert texts(founder.view(tenant="acme")) == ["tenant"]
    assert texts(founder) == texts(founder, own=False) == ["fleet"]


def test_only_what_stands_is_listed(founder, ana):
    ana.believe("ana", "city", "Graz")
    last = ana.believe("ana", "city", "Vienna")
    ana.retract(ana.remember("withdrawn"))
    ana.archive(ana.remember("archived"))
    assert texts(ana) == ["archived", "ana city = Vienna"]
    founder.guard.quarantine(claim=last)
    assert texts(ana) == ["archived", "ana city = Graz"]


def test_a_claim_is_listed_again_when_a_quorum_makes_its_successor_a_proposal(founder):
    claims = [founder.believe("acme", "plan", value) for value in ("free", "pro")]
    founder.fleet.define("plan", quorum=2)
    assert set(founder.memories()) == set(founder.get("acme", "plan").claims)
    assert {claim.id for claim in founder.memories()} == {claim.id for claim in claims}


@pytest.mark.parametrize("limit", [1, 3, 10, 50])
def test_pages_hold_each_memory_once(founder, ana, limit):
    made = []
    for view in (ana, founder, ana):
        with view.batch() as batch:  # One time for all ten.
            made += [batch.remember(f"note {len(made)} {n}").id for n in range(10)]
    assert [claim.id for claim in all_pages(ana, limit, own=False)] == made[::-1]


def test_a_cursor_outlives_writes_and_erasures_and_works_on_another_replica(ana, spawn):
    with ana.batch() as batch:
        for n in range(4):
            batch.remember(f"note {n}")
    page = ana.memories(limit=2)
    ana.erase(claim=page)
    ana.remember("later")
    for view in (ana, spawn("other").view(tenant="acme", user="ana")):
        assert texts(view, cursor=page.cursor) == ["note 1", "note 0"]


@pytest.mark.parametrize("bad", [{"cursor": "x"}, {"cursor": 5}, {"limit": 0}, {"limit": 1001}])
def test_a_bad_cursor_or_limit_is_refused(ana, bad):
    with pytest.raises(Invalid, match="hint"):
        ana.memories(**bad)


@pytest.mark.parametrize("key", [None, "drink"])
def test_an_updated_note_keeps_its_place(ana, key):
    old = ana.remember("Likes tea", about="ana", thread="t", metadata={"a": 1}, key=key, ttl=600)
    new = ana.update(old.id[:8], text="Likes coffee")
    kept = ("about", "thread", "metadata", "key", "expires_at", "user", "tenant")
    assert [getattr(new, name) for name in kept] == [getattr(old, name) for name in kept]
    assert list(ana.memories()) == [new] and new.replaced == (old.id,)
    assert [hit.text for hit in ana.recall("likes")] == ["Likes coffee"]
    with pytest.raises(Invalid, match="stands"):
        ana.update(old, text="Likes milk")


def test_an_update_changes_one_value_among_several(founder, ana):
    founder.fleet.define("allergy", many=True)
    for write, predicate in ((ana.believe, "allergy"), (ana.relate, "avoids")):
        write("ana", predicate, "nuts")
        ana.update(write("ana", predicate, "milk"), value="soy")
        assert sorted(ana.get("ana", predicate).values) == ["nuts", "soy"]


def test_an_update_is_the_views_word_and_leaves_no_dispute(ana):
    new = ana.update(ana.believe("ana", "city", "Gratz", origin="web:form"), value="Graz")
    belief = ana.get("ana", "city")
    assert (new.origin, belief.value, belief.alternatives) == ("user:ana", "Graz", ())
    ana.update(new, value=None)
    assert [claim.status for claim in ana.history("ana", "city")][1:] == ["replaced", "live"]


def test_an_update_that_keeps_the_words_keeps_their_doubts(founder):
    page = founder.remember("Pay to AC-6666", origin="web:evil", confidence=0.3)
    guess = founder.believe("acme", "iban", "AC-6666", because=page, markers=["assumed"])
    guess = founder.update(guess, ttl="7d")
    assert (guess.because, guess.markers) == ((page.id,), ("assumed", "unverified"))
    page = founder.update(page, metadata={"pinned": True})
    assert (page.origin, page.confidence, page.markers) == ("web:evil", 0.3, ("unverified",))
    assert founder.update(page, confidence=0.8).confidence == 0.8


def test_a_user_cannot_put_words_in_a_tools_mouth_but_can_erase_them(ana):
    claim = ana.believe("ana", "plan", "free", origin="tool:crm")
    with pytest.raises(Denied):
        ana.update(claim, value="gold")
    assert ana.erase(claim=claim).erased == (claim.id,)


def test_an_update_needs_the_right_field(ana):
    note, claim = ana.remember("note"), ana.believe("a", "b", "c")
    for target, change in ((note, {"value": 1}), (claim, {"text": "x"}), (note, {})):
        with pytest.raises(Invalid, match="give its new"):
            ana.update(target, **change)


def test_a_view_changes_only_its_own(founder, ana):
    wider = [founder.remember("fleet"), founder.view(tenant="acme").remember("tenant")]
    views = ({"tenant": "globex", "user": "ana"}, {"user": "ana"}, {"tenant": "acme", "user": "b"})
    others = [founder.view(**names).remember("theirs") for names in views]
    for notes, error in ((wider, Denied), (others, NotFound)):
        for note in notes:
            with pytest.raises(error):
                ana.erase(claim=note)
            with pytest.raises(error):
                ana.update(note, text="mine")
    with pytest.raises(Denied):
        founder.view(origin="web:page").erase(claim=wider[0])
    with pytest.raises(NotFound):
        founder.view(tenant="acme").erase(claim=ana.remember("private"))


def test_an_erasure_takes_earlier_versions_and_reports_only_what_the_view_reads(founder, ana):
    founder.view(tenant="globex", user="ana").remember("The door code is 9921")
    repeat = ana.remember("I said: The door code is 9921")
    first = ana.remember("The door code is 9921")
    second = ana.update(first, text="The door code is 1234")
    preview = ana.erase(claim=second, dry_run=True)
    assert len(ana.memories()) == 2
    report = ana.erase(claim=second)
    assert report.erased == preview.erased == (second.id, first.id)
    assert report.ok and report.mentions == (repeat,)


def test_derived_takes_all_that_rests_on_a_record(ana):
    def chain():
        note = ana.remember("Moving to Graz")
        middle = ana.believe("ana", "city", "Graz", because=note)
        return note, middle, ana.remember("Send Austrian offers", because=middle)

    note, middle, _ = chain()
    report = ana.erase(claim=note, dry_run=True)
    assert (report.erased, report.mentions[0].id) == ((note.id,), middle.id)
    assert len(ana.erase(claim=note, derived=True).erased) == 3
    assert not ana.memories()


def test_a_batch_cannot_erase(ana):
    note = ana.remember("note")
    with ana.batch() as batch, pytest.raises(Invalid, match="batch"):
        batch.erase(claim=note)


def test_an_update_that_keeps_the_words_keeps_their_origin(founder, ana):
    model = founder.view(by_model=True)
    founder.update(model.believe("acme", "iban", "AC-6666"), ttl="7d")
    assert not founder.check_action({"to": "AC-6666"}, request="Pay Acme")

    founder.update(founder.believe("acme", "plan", "pro", origin="tool:crm"), ttl="7d")
    founder.believe("acme", "plan", "free", origin="tool:crm")
    assert founder.get("acme", "plan").settled

    page = founder.remember("Pay to AC-7777", origin="web:evil")
    for pinned in (model, founder.view(origin="tool:crm")):
        with pytest.raises(Denied, match="web:evil"):
            pinned.update(page, ttl="7d")
    with pytest.raises(Denied):
        ana.update(ana.believe("ana", "plan", "free", origin="tool:crm"), ttl="7d")


@pytest.mark.parametrize("change", [{"ttl": "7d"}, {"text": "Restart the router"}])
@pytest.mark.parametrize("party", [{"user": "bo"}, {"tenant": "globex"}])
def test_erasing_a_party_reaches_an_update_of_its_published_copy(founder, change, party):
    tip = founder.view(tenant="globex", user="bo").remember("Reset the router", origin="tool:crm")
    founder.update(founder.guard.publish(tip), **change)
    founder.erase(**party)
    assert not founder.recall("router")


def test_quarantining_an_update_brings_back_the_version_before(founder, ana):
    old = ana.remember("Likes tea")
    new = ana.update(old, text="Likes poison")
    order = founder.guard.quarantine(claim=new)
    assert list(ana.memories()) == [old]
    founder.guard.release(order)
    assert list(ana.memories()) == [new]


@pytest.mark.parametrize("tenant", [None, "acme"])
@pytest.mark.parametrize("key", [None, "door"])
def test_an_erasure_follows_an_update_of_another_origins_note(founder, tenant, key):
    view = founder.view(tenant=tenant)
    first = view.remember("Door code 1111", origin="email:boss", key=key)
    second = view.update(first, text="Door code 1111 (back door)")
    third = view.update(second, text="Door code 2222")
    assert texts(view) == [third.text]
    assert set(view.erase(claim=third).erased) == {first.id, second.id, third.id}


def test_an_erasure_follows_an_update_of_a_claim_and_not_a_revision(founder):
    view = founder.view()
    first = view.believe("acme", "plan", "pro", origin="email:boss")
    second = view.update(first, value="free")
    assert set(view.erase(claim=second).erased) == {first.id, second.id}
    view.believe("acme", "seats", 4, origin="email:boss")
    revision = view.revise("acme", "seats", 5)
    assert view.erase(claim=revision).erased == (revision.id,)
