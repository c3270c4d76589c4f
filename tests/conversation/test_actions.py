"""What add, replace, end and deny leave live, now and at any date, in any order."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crdt_memory.testing import Simulation
from tests.conversation.chat import change, day, held, literal, say, turn

SAID = st.tuples(st.sampled_from(["add", "replace", "end", "deny"]), st.sampled_from("xyz"))


def expected(said, until):
    values = set()
    for at, (action, value) in enumerate(said[: until + 1]):
        values = set() if action == "replace" else values - {value}
        if action in ("add", "replace") and ("deny", value) not in said[at:]:
            values.add(value)
    return values


@settings(max_examples=30)
@given(said=st.lists(SAID, min_size=2, max_size=6), data=st.data())
def test_turns_dealt_in_any_order_read_as_if_in_order(said, data):
    """A denied value takes back its own effect only where it went unseen, so no `replace` is."""
    said = [(a, v) for a, v in said if a != "deny" or ("replace", v) not in said]
    with Simulation(2, seed=0) as fleet:
        a, b = fleet[0], fleet[1]
        if data.draw(st.booleans()):
            a.fleet.define("likes", many=True)
        b.apply(a.delta(b.version()))
        for at in data.draw(st.permutations(range(len(said)))):
            writer, other = data.draw(st.permutations([a, b]))
            say(writer.view(user="mia"), " ".join(said[at]), at)
            if data.draw(st.booleans()):
                other.apply(writer.delta(other.version()))
        a.apply(b.delta(a.version()))
        b.apply(a.delta(b.version()))
        for view in (a.view(user="mia"), b.view(user="mia")):
            assert held(view) == expected(said, len(said))
            assert view.beliefs(marker="disputed") == []
            for at in range(len(said)):
                assert held(view, at=day(at)) == expected(said, at)


@pytest.fixture
def mia(founder):
    return founder.view(user="mia")


def test_ending_the_only_value_leaves_no_belief(mia):
    say(mia, "add nuts", 1)
    (end,) = say(mia, "end nuts", 3).claims
    assert mia.get("mia", "likes") is None and held(mia, at=day(2)) == {"nuts"}
    assert end.text == "mia likes is no longer nuts"


def test_an_end_that_misses_says_so(founder, mia):
    say(mia, "add nuts", 1)
    assert "'nuts' still holds" in say(mia, "end peanuts", 2).problems[0]
    founder.believe("mia", "likes", "tea", origin="tool:crm", valid_from=day(0))
    assert "cannot end what tool:crm says" in say(mia, "end tea", 3).problems[0]


def test_one_add_can_still_be_disputed(founder, mia):
    founder.fleet.trust("user:*", "trusted")
    say(mia, "add nuts")
    mia.believe("mia", "likes", "tea", origin="tool:crm")
    assert "disputed" in mia.get("mia", "likes").markers


def test_an_add_stands_beside_what_another_origin_said(founder, mia):
    founder.fleet.trust("user:*", "trusted")
    founder.believe("mia", "likes", "tea", origin="tool:crm")
    say(mia, "add nuts")
    assert held(mia) == {"tea", "nuts"} and mia.get("mia", "likes").settled
    assert held(founder) == {"tea"}


def test_an_add_replaces_where_the_predicate_holds_one_value(founder, mia):
    founder.fleet.define("likes", many=False)
    mia.observe([turn("add nuts"), turn("add tea")], extractor=literal)
    assert held(mia) == {"tea"} and not mia.beliefs(marker="disputed")


@pytest.mark.parametrize("role", ["assistant", "tool"])
def test_others_dispute_the_user_and_the_user_corrects_them(founder, mia, role):
    founder.fleet.trust("tool:*", "unverified")
    say(mia, "replace nuts")
    say(mia, "replace milk", role=role)
    say(mia, "replace tea", role=role)
    belief = mia.get("mia", "likes")
    assert "disputed" in belief.markers and {c.value for c in belief.claims} == {"nuts", "tea"}
    say(mia, "replace egg")
    assert [claim.value for claim in mia.get("mia", "likes").claims] == ["egg"]


def test_a_change_dated_before_what_it_corrects_still_wins(mia):
    say(mia, "replace nuts", 10)
    backdated = change("replace", "tea", "since 2020", valid_from="2020")
    assert mia.observe([turn("Tea, since 2020", 11)], extractor=lambda _: [backdated])
    assert held(mia) == {"tea"}


def test_a_change_dated_ahead_waits_for_its_date(mia):
    say(mia, "replace nuts", 1)
    later = change("replace", "tea", "from 2999", valid_from="2999-01-01")
    mia.observe([turn("Tea, from 2999")], extractor=lambda _: [later])
    assert held(mia) == {"nuts"} and held(mia, at="2999-06-01") == {"tea"}


def test_a_late_extraction_does_not_undo_a_later_word(mia):
    mia.observe([turn("replace nuts", 1)])
    mia.believe("mia", "likes", "tea")
    mia.observe([], extractor=literal)
    assert held(mia) == {"tea"} and not mia.beliefs(marker="disputed")


@pytest.mark.parametrize(("early", "late"), [(0, 1), (1, 0)])
def test_a_relation_is_replaced_by_date(founder, spawn, merge, early, late):
    agents = [founder, spawn("other")]
    for agent, at, firm in ((early, 1, "Acme"), (late, 2, "Globex")):
        link = change("replace", firm, firm, relation=True)
        agents[agent].view(user="mia").observe([turn(firm, at)], extractor=lambda _, c=link: [c])
    merge(*agents)
    assert held(founder.view(user="mia")) == {"Globex"}


def test_erasing_a_turn_takes_its_claims_wherever_they_were_extracted(founder, spawn, merge):
    author, worker = spawn("author"), spawn("worker")
    (note,) = author.view(user="mia").observe([turn("add nuts")]).notes
    merge(founder, author, worker)
    (claim,) = say(worker.view(user="mia"), "add nuts").claims
    assert claim.because == (note.id,)
    author.erase(claim=note)
    merge(founder, author, worker)
    assert founder.view(user="mia").history("mia", "likes") == []
