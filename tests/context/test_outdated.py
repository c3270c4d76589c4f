"""A turn that the user has since corrected never reads as current."""

import pytest

from tests.conversation.chat import change, day, turn

DOG = "I have a dog called Rex."


@pytest.fixture
def mia(founder):
    return founder.view(user="mia")


def tell(view, when, text, *changes):
    report = view.observe([turn(text, when)], extractor=lambda _: changes, thread=f"day {when}")
    assert not report.problems
    return report


def outdated(hits):
    return {hit.text: "outdated" in hit.markers for hit in hits}


@pytest.mark.parametrize("in_order", [True, False])
@pytest.mark.parametrize(
    ("action", "value", "correction"),
    [("end", "Rex", "He is gone."), ("replace", "Tom", "= Tom"), ("deny", "Rex", "Rex")],
)
def test_a_corrected_turn_is_marked_and_never_goes_alone(mia, action, value, correction, in_order):
    said = [
        (1, DOG, change("add", "Rex", "A DOG, called rex")),
        (5, "He is gone.", change(action, value, "gone")),
    ]
    for each in said if in_order else reversed(said):
        tell(mia, *each)
    assert outdated(mia.recall("dog"))[DOG]
    assert outdated(mia.context("dog"))[DOG]
    for budget in range(0, 80, 8):
        shown = [hit.text for hit in mia.context("dog", budget=budget)]
        assert DOG not in shown or any(correction in text for text in shown if text != DOG)
    if action != "deny":
        assert not outdated(mia.recall("dog", at=day(3)))[DOG]


def test_a_turn_is_current_while_its_value_holds(founder, mia):
    tell(mia, 1, DOG, change("add", "Rex", "dog"))
    tell(mia, 2, "Rex, yes.", change("add", "Rex", "Rex"))
    assert not outdated(mia.recall("dog"))[DOG]
    ending = tell(mia, 3, "He ran off.", change("end", "Rex", "ran off"))
    assert outdated(mia.recall("dog"))[DOG]
    order = founder.guard.quarantine(claim=ending.claims[0])
    assert not outdated(mia.recall("dog"))[DOG]
    founder.guard.release(order)
    tell(mia, 4, "He is back.", change("add", "Rex", "back"))
    assert not outdated(mia.recall("dog"))[DOG]


def test_a_period_outdates_its_turn_only_if_it_ended_afterwards(mia):
    period = {"valid_from": day(0).isoformat(), "valid_to": day(5).isoformat()}
    tell(mia, 1, "At the hotel until Friday", change("add", "Adler", "hotel", **period))
    tell(mia, 9, "That hotel was good", change("add", "Post", "hotel", predicate="was", **period))
    marked = outdated(hit for hit in mia.recall("hotel") if hit.kind == "note")
    assert marked == {"At the hotel until Friday": True, "That hotel was good": False}


def test_a_withdrawn_conclusion_does_not_outdate_its_premise(founder):
    note = founder.remember("The build timed out")
    founder.believe("build", "cause", "network", because=[note], markers=["inferred"])
    founder.revise("build", "cause", "disk")
    assert not outdated(founder.recall("timed out"))[note.text]


def test_only_the_passage_that_said_it_is_marked(mia):
    tell(mia, 1, f"{DOG} {'Filler goes here. ' * 90}The garden is big.", change("add", "Rex", DOG))
    tell(mia, 2, "Gone", change("end", "Rex", "Gone"))
    assert "outdated" in mia.recall("dog")[0].markers
    assert "outdated" not in mia.recall("garden")[0].markers


def test_the_self_model_keeps_only_what_still_stands_of_a_turn(mia):
    diet, city = {"predicate": "diet"}, {"predicate": "city"}
    tell(
        mia,
        1,
        "I'm vegan, and I'm allergic to nuts. Always be brief.",
        change("add", "vegan", "i'm Vegan", **diet),
        change("add", "nuts", "allergic to nuts"),
    )
    tell(mia, 2, "I live in Graz. I prefer trains.", change("add", "Graz", "in Graz", **city))
    mixed = "I love jazz, and never call after nine."
    tell(mia, 3, mixed, change("add", "jazz", mixed))
    ended = [("vegan", diet), ("nuts", {}), ("Graz", city), ("jazz", {})]
    tell(mia, 4, "All over.", *(change("end", value, "over", **more) for value, more in ended))
    assert outdated(mia.context("")) == {
        "… Always be brief.": False,
        "… I prefer trains.": False,
        mixed: True,
        "All over.": False,
    }


def test_a_reply_that_repeats_the_old_value_is_marked(mia):
    replies = {2: "Your dog is Rex.", 3: "A dog needs walks.", 6: "Sorry about your dog Rex."}
    tell(mia, 1, DOG, change("add", "Rex", "dog"))
    for when, text in replies.items():
        mia.observe([turn(text, when, "assistant")], thread=f"reply {when}")
    assert not any(outdated(mia.context("dog")).values())
    tell(mia, 5, "He is gone.", change("end", "Rex", "gone"))
    marked = outdated(mia.context("dog"))
    assert [marked[text] for text in replies.values()] == [True, False, False]
