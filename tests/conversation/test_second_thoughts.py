"""A plan that is called off, and turns and their claims that are later updated or erased."""

import pytest

from tests.conversation.chat import change, day, held, say, turn
from tests.forge import set_clock


@pytest.fixture
def mia(founder):
    set_clock(founder, day(5).isoformat())
    return founder.view(user="mia")


def tell(view, text, when, action, value, role="user", **more):
    changes = [change(action, value, text, **more)]
    return view.observe([turn(text, when, role)], extractor=lambda scene: changes)


def prompt(view):
    return view.context("What shall I cook?").render()


@pytest.mark.parametrize("role", ["user", "tool"])
@pytest.mark.parametrize("relation", [False, True])
@pytest.mark.parametrize("planned", ["replace", "add"])
@pytest.mark.parametrize("action", ["deny", "end"])
def test_a_plan_can_be_called_off(founder, mia, action, planned, relation, role):
    tell(mia, "I like tea", 1, "replace", "tea", role, relation=relation)
    tell(mia, "Soon, mate", 2, planned, "mate", role, relation=relation, valid_from="2024-03-01")
    assert not tell(mia, "No mate after all", 3, action, "mate", role, relation=relation).problems
    assert held(mia) == held(mia, at=day(100)) == {"tea"}
    set_clock(founder, day(100).isoformat())
    assert held(mia) == {"tea"}


def test_a_plan_that_an_old_transcript_called_off_does_not_hold(founder, mia):
    set_clock(founder, day(100).isoformat())
    tell(mia, "Soon, mate", 2, "add", "mate", valid_from="2024-03-01")
    tell(mia, "No mate after all", 3, "deny", "mate")
    assert held(mia) == set()


def test_only_a_later_word_that_may_override_a_plan_calls_it_off(mia):
    tell(mia, "Soon, mate", 2, "replace", "mate", valid_from="2024-03-01")
    tell(mia, "Never mate", 1, "deny", "mate")
    tell(mia, "You have gone off mate", 3, "end", "mate", "assistant")
    tell(mia, "No more tea", 4, "end", "tea")
    tell(mia, "Mate only until the summer", 4, "end", "mate", valid_to="2024-07-01")
    assert held(mia, at=day(100)) == {"mate"} and held(mia, at=day(300)) == set()


@pytest.mark.parametrize("plan", [("replace", "mate"), ("end", "tea")])
def test_a_value_that_a_plan_will_end_is_reported(mia, plan):
    tell(mia, "I like tea", 1, "replace", "tea")
    [planned] = tell(mia, "From March", 2, *plan, valid_from="2024-03-01").claims
    [problem] = tell(mia, "I stay with tea", 3, "replace", "tea").problems
    assert "only until 2024-03-01" in problem and planned.id[:12] in problem
    mia.retract(planned.id[:12])
    assert held(mia, at=day(100)) == {"tea"}


def test_a_plan_that_is_called_off_leaves_the_prompt(mia):
    tell(mia, "I'm allergic to nuts from March", 2, "add", "nuts", valid_from="2024-03-01")
    assert "from March" in prompt(mia)
    tell(mia, "Wrong alarm", 3, "deny", "nuts")
    assert "from March" not in prompt(mia)


def test_erasing_a_change_that_is_not_yet_due_leaves_the_present_value(mia):
    mia.believe("mia", "likes", "tea")
    coming = mia.revise("mia", "likes", "mate", valid_from="2024-03-01")
    assert mia.erase(claim=coming).erased == (coming.id,)
    assert held(mia) == held(mia, at=day(100)) == {"tea"}


@pytest.mark.parametrize("edit", [{"ttl": "90d"}, {"text": "I'm allergic to nuts, sadly."}])
def test_an_updated_turn_is_still_outdated_by_a_later_one(mia, edit):
    [note] = tell(mia, "I'm allergic to nuts", 1, "add", "nuts").notes
    mia.update(mia.update(note, metadata={"seen": True}), **edit)
    assert "allergic to nuts" in prompt(mia)
    tell(mia, "I outgrew that", 2, "end", "nuts")
    assert "allergic to nuts" not in prompt(mia)
    [hit] = (hit for hit in mia.recall("allergic") if "allergic" in hit.text)
    assert "outdated" in hit.markers


def test_erasing_a_correction_leaves_the_corrected_turn_outdated(mia):
    tell(mia, "I'm allergic to nuts", 1, "add", "nuts")
    [claim] = tell(mia, "Actually it is shellfish", 2, "replace", "shellfish").claims
    assert mia.erase(claim=claim).erased == (claim.id,)
    assert held(mia) == set() and "nuts" not in prompt(mia)


@pytest.mark.parametrize(
    ("later", "left"),
    [
        (["add nuts"], {"nuts"}),
        (["replace nuts", "add nuts"], {"nuts"}),
        (["add nuts", "end nuts"], set()),
        (["end nuts", "add nuts"], set()),
        (["replace egg", "add nuts"], set()),
    ],
)
def test_erasing_turns_keeps_a_fact_that_they_only_said_again(mia, later, left):
    say(mia, "add nuts", 0)
    mia.erase(claim=[say(mia, text, at).notes[0] for at, text in enumerate(later, 1)])
    assert held(mia) == left


def test_erasing_a_repeated_claim_with_its_turn_ends_the_fact(founder, mia):
    say(mia, "add nuts", 0)
    again = say(mia, "add nuts", 1)
    founder.erase(claim=[*again.claims, *again.notes])
    assert held(mia) == set()


def test_erasing_an_updated_claim_leaves_no_version_of_it(mia):
    mia.erase(claim=mia.update(say(mia, "add nuts", 0).claims[0], confidence=0.5))
    assert not mia.history("mia", "likes")
