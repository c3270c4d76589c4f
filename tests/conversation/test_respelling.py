"""A known spelling is used only where it means the same."""

import pytest

from tests.conversation.chat import change, held, turn

DIFFERENT = [
    ("$500", "-$500"),
    ("AB", "AB-"),
    ("500", "(500)"),
    ("6'", '6"'),
    ("A rating", "A- rating"),
    ("f", "f'"),
    ("id", "_id"),
    ("C", "C++"),
    ("C", "C#"),
    ("NET", ".NET"),
]


def tell(view, when, action, value, **more):
    item = change(action, value, "so", **more)
    (claim,) = view.observe([turn("so", when)], extractor=lambda _: [item]).claims
    return claim


@pytest.mark.parametrize(("old", "new"), [*DIFFERENT, ("UTC5", "UTC-5"), ("a.out", "aout")])
def test_a_correction_of_a_mark_takes_effect(founder, old, new):
    mia = founder.view(user="mia")
    tell(mia, 1, "add", old)
    tell(mia, 2, "replace", new)
    assert held(mia) == {new}


def test_separators_between_letters_do_not_make_another_value(founder):
    mia = founder.view(user="mia")
    tell(mia, 1, "add", "Ice cream")
    tell(mia, 2, "end", "ice-cream")
    assert not held(mia)


@pytest.mark.parametrize(("old", "new"), DIFFERENT)
def test_a_mark_tells_subjects_apart(founder, old, new):
    mia = founder.view(user="mia")
    tell(mia, 1, "add", "x", subject=old)
    assert tell(mia, 2, "add", "y", subject=new).subject == new


@pytest.mark.parametrize(("old", "new"), [("C", "C++"), ("C++", "C#"), ("f", "f'")])
def test_a_mark_tells_predicates_apart(founder, old, new):
    mia = founder.view(user="mia")
    tell(mia, 1, "add", "x", predicate=old)
    assert tell(mia, 2, "add", "y", predicate=new).predicate == new
