"""Recall ranks what a view may see, and shows a user's own word beside a tool's."""

import pytest

SPAM = {"thread": "call", "speaker": "Al"}


def quarantined(founder, spawn, merge):
    for number in range(50):
        founder.remember(f"refund spam {number}", origin="web:x", **SPAM)
    founder.recall("refund")
    founder.guard.quarantine(origin="web:x", reason="spam")


def void(founder, spawn, merge):
    before, rogue = founder.version(), spawn("rogue")
    for number in range(50):
        rogue.remember(f"refund spam {number}", **SPAM)
    merge(founder, rogue)
    founder.recall("refund")
    founder.fleet.revoke("rogue", after=before)


def resting_on_another_users_note(founder, spawn, merge):
    other = spawn("other")
    premise = other.view(user="dana").remember("private")
    for number in range(50):
        founder.remember(f"refund spam {number}", because=[premise.id], **SPAM)
    founder.recall("refund")
    merge(founder, other)


def procedures_no_longer_trusted(founder, spawn, merge):
    for number in range(50):
        founder.remember(f"refund spam {number}", origin="tool:x", layer="procedural", **SPAM)
    founder.fleet.trust("tool:x", "unverified")


def rejected_by_definition(founder, spawn, merge):
    for number in range(50):
        founder.believe(f"refund {number}", "amount", "spam")
    founder.fleet.define("amount", type="number")


def archived(founder, spawn, merge):
    founder.archive([founder.remember(f"refund spam {number}", **SPAM) for number in range(50)])


@pytest.mark.parametrize("at", [None, "2200-01-01"])
@pytest.mark.parametrize(
    "hide",
    [
        quarantined,
        void,
        resting_on_another_users_note,
        procedures_no_longer_trusted,
        rejected_by_definition,
        archived,
    ],
)
def test_hidden_text_moves_no_score(founder, spawn, merge, hide, at):
    founder.remember("A refund takes five days", thread="call", speaker="Bo")
    founder.remember("The invoice is late", thread="call", speaker="Bo", occurred_at="2100-01-01")
    founder.remember("Late parcels get a voucher, and an apology from the manager")
    before = founder.recall("Al, a late refund", at=at)
    hide(founder, spawn, merge)
    assert len(before) == 3 and founder.recall("Al, a late refund", at=at) == before


@pytest.mark.parametrize("query", ["jo city", "Vienna", "Lyon"])
def test_a_users_own_word_is_shown_beside_a_trusted_tools(founder, query):
    jo = founder.view(user="jo")
    jo.believe("jo", "city", "Lyon", origin="tool:crm")
    jo.revise("jo", "city", "Vienna")
    hits = jo.recall(query)
    assert sorted((hit.text, hit.origin) for hit in hits) == [
        ("jo city = Lyon", "tool:crm"),
        ("jo city = Vienna", "user:jo"),
    ]
    assert not jo.recall(query, exclude=hits) and not founder.recall("Vienna")
