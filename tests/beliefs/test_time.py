"""When it was true, and when it was known."""

from itertools import permutations

import pytest

from tests.forge import set_clock


def value(memory, **when):
    belief = memory.get("ines", "city", **when)
    return belief and [claim.value for claim in belief.claims]


@pytest.mark.parametrize(
    "order", list(permutations([("Porto", "2019"), ("Lyon", "2021"), ("Oslo", "2024")]))
)
def test_later_dates_succeed_earlier_ones_in_any_order_of_writing(founder, order):
    for city, year in order:
        founder.believe("ines", "city", city, valid_from=f"{year}-01-01")
    assert value(founder) == ["Oslo"]
    assert [value(founder, at=f"{year}-06-01") for year in (2018, 2019, 2022)] == [
        None,
        ["Porto"],
        ["Lyon"],
    ]


def test_an_unverified_date_does_not_succeed_a_trusted_one(founder):
    founder.believe("ines", "city", "Porto", valid_from="2019-01-01")
    founder.believe("ines", "city", "Oslo", valid_from="2024-01-01", origin="web:example.org")
    assert founder.get("ines", "city").value == "Porto"


def test_a_revision_ends_validity_and_a_correction_rewrites_it(founder):
    set_clock(founder, "2026-01-01")
    founder.believe("ines", "city", "Porto")
    set_clock(founder, "2026-03-01")
    founder.revise("ines", "city", "Lion")
    set_clock(founder, "2026-05-01")
    founder.believe("ines", "city", "Lyon")
    assert value(founder, at="2026-02-01") == ["Porto"]
    assert value(founder, at="2026-04-01") == ["Lyon"]
    assert value(founder, known_at="2026-04-01") == ["Lion"]
    assert value(founder, known_at="2025-12-01") is None


def test_a_revision_holds_at_once_on_a_replica_whose_clock_is_behind(founder, spawn, merge):
    founder.believe("ines", "city", "Porto")
    ahead = spawn("ahead")
    set_clock(ahead, "2200-01-01")
    ahead.revise("ines", "city", "Lyon")
    merge(founder, ahead)
    assert value(founder) == ["Lyon"]


def test_a_scheduled_change_waits_and_can_be_called_off(founder):
    set_clock(founder, "2026-01-01")
    founder.believe("ines", "city", "Porto")
    move = founder.revise("ines", "city", "Lyon", valid_from="2026-06-01")
    assert (move.status, value(founder), value(founder, at="2026-07-01")) == (
        "future",
        ["Porto"],
        ["Lyon"],
    )
    founder.retract(move)
    assert value(founder, at="2026-07-01") == ["Porto"]


def test_claims_end_and_expire(founder):
    set_clock(founder, "2026-01-01")
    founder.believe("ines", "city", "Porto", valid_to="2026-01-03")
    founder.believe("ines", "mood", "busy", ttl=60)
    founder.believe("ines", "task", "refund", layer="working")
    for now, left in [("01T00:00:30", 3), ("01T00:30", 2), ("02", 1), ("03", 0)]:
        set_clock(founder, f"2026-01-{now}")
        assert len(founder.beliefs()) == left
