"""Learning from invented sources whose true reliability we know."""

import random

import pytest

from crdt_memory._model.calibration import Question, learn
from crdt_memory._model.fusion import Calibration, Opinion, fuse

TRUE = b"true"


def name(text):
    return text.encode().ljust(32)


def survey(accuracy, *, copies=(), stated=None, predicate="p", size=300, wrong=5):
    """Questions that each source answers rightly at its rate. `copies` are (copy, source)."""
    rng = random.Random(predicate)
    questions = []
    for _ in range(size):
        answers = {
            source: TRUE if rng.random() < rate else b"%d" % rng.randrange(wrong)
            for source, rate in accuracy.items()
        }
        answers |= {copy: answers[source] for copy, source in copies}
        voices = [
            Opinion(name(s), value, (stated or {}).get(s, 0.8)) for s, value in answers.items()
        ]
        questions.append(Question(predicate, voices))
    return questions


def accuracy_of(questions, model):
    best = [next(iter(fuse(q.opinions, model, q.predicate).confidences)) for q in questions]
    return best.count(TRUE) / len(best)


def test_reliability_is_recovered_without_labels():
    rates = {"a": 0.9, "b": 0.8, "c": 0.7, "d": 0.5, "e": 0.3, "f": 0.2}
    learnt = learn(survey(rates))
    assert learnt.reliability == pytest.approx({name(s): r for s, r in rates.items()}, abs=0.1)
    assert not learnt.calibration.blocs


def test_copies_of_a_bad_source_do_not_outvote_good_ones():
    copies = [(f"copy{n}", "bad") for n in range(5)]
    questions = survey({"a": 0.85, "b": 0.85, "c": 0.85, "bad": 0.4}, copies=copies)
    model = learn(questions).calibration
    assert model.blocs == {name(copy): name("bad") for copy, _ in copies}
    assert accuracy_of(questions, Calibration()) < 0.5
    assert accuracy_of(questions, model) > 0.9


def test_flawless_sources_look_like_copies_but_still_win():
    questions = survey({"a": 1, "b": 1, "c": 1, "d": 0.6, "e": 0.6})
    assert accuracy_of(questions, learn(questions).calibration) > 0.95


def test_among_three_equals_none_comes_to_outvote_the_other_two():
    questions = survey(dict.fromkeys("abc", 0.8))
    model = learn(questions).calibration
    for odd_one in "abc":
        voices = [Opinion(name(s), b"wrong" if s == odd_one else TRUE, 0.8) for s in "abc"]
        assert accuracy_of([Question("p", voices)], model) == 1


def test_always_claiming_certainty_gains_nothing():
    questions = survey({"a": 0.85, "b": 0.85, "c": 0.85, "loud": 0.3}, stated={"loud": 1.0})
    model = learn(questions).calibration
    assert accuracy_of(questions, Calibration()) < 0.5
    assert accuracy_of(questions, model) > 0.9
    alone = fuse([Opinion(name("loud"), TRUE, 1.0)], model, "p")
    assert alone.confidences[TRUE] == pytest.approx(0.3, abs=0.1)


def test_an_origin_can_be_good_at_one_predicate_and_bad_at_another():
    others = {"a": 0.8, "b": 0.8, "c": 0.8}
    plans = survey(others | {"billing": 0.95}, predicate="plan")
    cities = survey(others | {"billing": 0.2}, predicate="city")
    model = learn(plans + cities).calibration
    voice = [Opinion(name("billing"), TRUE, 0.8)]
    plan, unseen, city = (fuse(voice, model, p).weights[0] for p in ("plan", "unseen", "city"))
    assert plan > unseen > city
    assert plan > 2 * city


@pytest.mark.parametrize("wrong", [1, 10])
def test_coincidence_follows_the_number_of_wrong_answers(wrong):
    model = learn(survey(dict.fromkeys("abcdefg", 0.7), wrong=wrong)).calibration
    assert list(model.coincidences.values()) == [pytest.approx(1 / wrong, rel=0.25)]


def test_nothing_is_learnt_from_unchallenged_claims():
    alone = Question("p", [Opinion(name("a"), TRUE, 0.8)])
    denied = Question("p", [*alone.opinions, Opinion(name("b"), TRUE, 0.8, denies=True)])
    assert learn([alone, denied]) == (Calibration(), {}, 0)


@pytest.mark.parametrize("stated", [1e-300, 0.001, 0.5, 1.0])
def test_what_is_learnt_survives_publishing(stated):
    model = learn(survey({"a": 0.9, "b": 0.7, "c": 0.1}, stated={"a": stated}, size=40)).calibration
    assert model.factors
    assert Calibration.from_policy(model.to_policy()) == model
