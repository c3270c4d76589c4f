"""A `valid_to` that names only a year or a month. Every turn here is said on 10 April 2024."""

import pytest

from tests.conversation.chat import change, held, turn


def tell(view, action, **dates):
    item = change(action, "tea", "so", **dates)
    return view.observe([turn(f"so, {action}", 100)], extractor=lambda _: [item])


@pytest.mark.parametrize(
    ("valid_to", "last_day", "next_day"),
    [
        ("2024-06", "2024-06-30", "2024-07-01"),
        ("2024-12", "2024-12-31", "2025-01-01"),
        (2025, "2025-12-31", "2026-01-01"),
        ("2023", "2023-12-31", "2024-01-01"),
        ("2024-06-01", "2024-05-31", "2024-06-01"),
        ("2024", "2023-12-31", "2024-01-01"),  # It may be over already.
        ("2024-04", "2024-03-31", "2024-04-01"),
        ("9999", "9998-12-31", "9999-01-01"),
    ],
)
def test_a_value_lasts_through_a_period_that_is_not_under_way(
    founder, valid_to, last_day, next_day
):
    mia = founder.view(user="mia")
    assert not tell(mia, "add", valid_from="2020", valid_to=valid_to).problems
    assert (held(mia, at=last_day), held(mia, at=next_day)) == ({"tea"}, set())


def test_a_period_under_way_with_no_start_is_reported(founder):
    report = tell(founder.view(user="mia"), "add", valid_to="2024")
    assert report.problems and not report.claims


def test_an_end_takes_effect_as_its_period_starts(founder):
    mia = founder.view(user="mia")
    tell(mia, "add", valid_from="2020")
    tell(mia, "end", valid_to="2024-06")
    assert (held(mia, at="2024-05-31"), held(mia, at="2024-06-01")) == ({"tea"}, set())
