"""Old evidence fades, confirmed answers teach, and a level-1 fleet reads as 0.1 does."""

import pytest

from crdt_memory import Denied, Memory
from crdt_memory._store.database import Database
from crdt_memory._store.replica import Replica, World
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_integrity.names import CONTROL
from tests.forge import set_clock


def test_a_claim_halves_with_each_half_life_and_at_last_disputes_nothing(founder):
    founder.fleet.define("load", half_life="1d")
    set_clock(founder, "2030-01-01")
    founder.believe("db", "load", "high", origin="tool:a")
    founder.believe("db", "load", "high", origin="tool:b")
    set_clock(founder, "2030-01-03")
    founder.believe("db", "load", "low", origin="tool:c")
    assert (founder.get("db", "load").value, founder.get("db", "load").settled) == ("low", False)
    set_clock(founder, "2030-01-09")
    founder.believe("db", "load", "low", origin="tool:c")
    set_clock(founder, "2030-01-10")
    belief = founder.get("db", "load")
    assert (belief.confidence, belief.settled) == (pytest.approx(0.4), True)
    assert [(other.value, other.confidence) for other in belief.alternatives] == [("high", 0)]


def test_a_lone_claim_fades_on_every_read(founder):
    founder.fleet.define("load", half_life="1d")
    set_clock(founder, "2030-01-01")
    founder.believe("db", "load", "high")
    set_clock(founder, "2030-01-03")
    hits = [*founder.recall("db load"), *founder.brief("db"), *founder.context("db load")]
    confidences = [each.confidence for each in (founder.get("db", "load"), *hits)]
    assert confidences == pytest.approx([0.2] * 4)


@pytest.mark.parametrize(("checker", "believed"), [("tool:check", "right"), ("web:x", "wrong")])
def test_confirmed_answers_tell_two_rivals_apart(founder, checker, believed):
    with founder.batch() as batch:
        for n in range(40):
            batch.believe(f"s{n}", "gate", "right", confidence=0.7, origin="source:modest")
            batch.believe(f"s{n}", "gate", "wrong", confidence=0.9, origin="source:loud")
            if n < 12:
                batch.believe(f"s{n}", "gate", "right", origin=checker, markers=["confirmed"])
    founder.fleet.calibrate()
    assert founder.get("s39", "gate").value == believed


def test_confirmed_answers_show_that_a_crowd_is_wrong_together(founder):
    with founder.batch() as batch:
        for n in range(120):
            for source in "abcdef":
                batch.believe(f"s{n}", "temp", 20, origin=f"source:{source}")
            if n < 100:
                batch.believe(f"s{n}", "temp", 20 + n % 2, markers=["confirmed"])
    founder.fleet.calibrate()
    assert founder.get("s119", "temp").confidence == pytest.approx(0.5, abs=0.08)


def test_a_level_1_fleet_keeps_spellings_apart_until_it_is_upgraded():
    with Memory(Replica(Database(":memory:"), SigningKey(bytes(32)), world=World(level=1))) as old:
        old.fleet.define("refund_limit", quorum=2)
        old.believe("jo", "works_at", "12", origin="tool:a")
        old.believe("jo", "works at", 12, origin="tool:b")
        assert len(old.beliefs()) == len(old.recall("jo works")) == 2
        for feature in (
            lambda: old.fleet.policy(names="loose"),
            lambda: old.fleet.alias_predicate("a", "b"),
            lambda: old.fleet.define("load", half_life=60),
        ):
            with pytest.raises(Denied, match=r"fleet\.upgrade\(\)"):
                feature()
        replica = old._replica
        replica.append(CONTROL, [replica.draft(CONTROL, {"kind": "upgrade"})], level=2)
        assert [belief.settled for belief in old.beliefs()] == [True] and old.verify()
        assert len(old.recall("jo works")) == 1
        assert old.believe("desk", "refund limit", 5).status == "proposed"
