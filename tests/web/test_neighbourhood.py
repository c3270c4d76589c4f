"""The graph and the disputes agree with the library's, and read only a little of the store."""

import random

import pytest

from crdt_memory._graph import overview
from crdt_memory._internal.graph import disputes_of, graph_around
from tests.forge import set_clock
from tests.web.helper import ok


def change_something(memory, view, dice, written):
    subject, other = dice.choices("abcdef", k=2)
    origin = dice.choice([None, "tool:crm", "web:blog"])
    writer, predicate = dice.choice([memory, view]), dice.choice(["plan", "Plan", "tier"])
    roll = dice.random()
    if roll < 0.65 or not written:
        verb = dice.choice([writer.believe, writer.believe, writer.deny, writer.revise])
        written.append(verb(subject, predicate, dice.randrange(3), origin=origin))
    elif roll < 0.8:
        written.append(writer.relate(subject, "knows", other, origin=origin))
    elif roll < 0.88:
        memory.erase(claim=written.pop(dice.randrange(len(written))))
    elif roll < 0.94:
        memory.guard.quarantine(claim=written.pop(dice.randrange(len(written))))
    elif roll < 0.97 and subject != other:
        memory.fleet.alias(subject, other)
    elif shared := [c for belief in memory.beliefs() for c in belief.claims]:
        memory.retract(dice.choice(sorted(shared, key=lambda claim: claim.written_at)))


def claims_of(beliefs):
    return sorted(sorted(claim.id for claim in belief.claims) for belief in beliefs)


@pytest.mark.parametrize("seed", range(2))
def test_they_agree_with_the_library_after_every_change(founder, seed):
    dice, view, written = random.Random(seed), founder.view(user="dana"), []
    for _ in range(60):
        change_something(founder, view, dice, written)
        for reader in (founder, view):
            kept = disputes_of(reader, 100)
            assert claims_of(kept.beliefs) == claims_of(reader.beliefs(marker="disputed"))
            assert kept.total == len(kept.beliefs)
        ours, theirs = graph_around(view, "a", depth=2, limit=99), view.graph(around="a")
        assert len(ours.nodes) == len(theirs)
        assert sorted(edge.confidence for edge in ours.edges) == sorted(
            confidence for *_, confidence in theirs.edges(data="confidence")
        )


def test_a_dispute_that_only_the_clock_starts_is_found(founder):
    set_clock(founder, "2030-01-01")
    founder.believe("acme", "plan", "pro")
    founder.believe("acme", "plan", "free", origin="tool:crm", valid_from="2030-02-01")
    assert disputes_of(founder, 9).total == 0
    set_clock(founder, "2030-03-01")
    assert disputes_of(founder, 9).beliefs == founder.beliefs(marker="disputed") != []


def test_many_disputes_are_weighed_over_several_requests(founder, monkeypatch):
    monkeypatch.setattr(overview, "WEIGHED_A_REQUEST_MAX", 4)
    for number in range(10):
        founder.believe(f"s{number}", "plan", "pro")
        founder.believe(f"s{number}", "plan", "free", origin="tool:crm")
    answers = [disputes_of(founder, 2) for _ in range(3)]
    assert [(each.total, each.complete) for each in answers] == [(4, False), (8, False), (10, True)]
    assert [belief.subject for belief in answers[0].beliefs] == ["s9", "s8"]


def test_what_a_change_makes_the_dashboard_read_does_not_grow_with_the_store(client, founder):
    api, sql = client("admin"), founder._replica.db.sql

    def grow(numbers):
        with founder.batch() as batch:
            for number in numbers:
                batch.relate(f"s{number}", "in", "hub")
                batch.relate("hub", "has", f"s{number}")
                batch.believe("hub", f"p{number}", number)
                batch.believe(f"s{number}", "plan", "pro")
                batch.believe(f"s{number}", "plan", "pro", origin="tool:crm")

    def refresh():
        while not ok(api.get("/v1/disputes"))["complete"]:
            pass
        for path in ("/v1/alerts", "/v1/peers", "/v1/graph"):
            ok(api.get(path))
        return ok(api.get("/v1/graph", params={"around": "hub"}))["nodes"]

    def steps_after_a_write():
        refresh()
        founder.believe("s1", "plan", "pro")
        steps = []
        sql.set_progress_handler(lambda: bool(steps.append(1)), 10)
        hub = refresh()[0]
        sql.set_progress_handler(None)
        assert hub["partial"]
        return len(steps)

    grow(range(320))
    small = steps_after_a_write()
    grow(range(320, 640))
    assert steps_after_a_write() < 1.1 * small


def test_a_dispute_that_a_late_premise_starts_is_found(founder, tmp_path):
    with founder.spawn(tmp_path / "a") as first, founder.spawn(tmp_path / "b") as second:
        for member in (first, second):
            member.apply(founder.delta())
        founder.believe("acme", "plan", "pro")
        premise = first.believe("acme", "invoices", 0)
        second.apply(first.delta())
        held = second.version()
        second.believe("acme", "plan", "free", because=[premise])
        founder.apply(second.delta(held))
        assert disputes_of(founder, 9).beliefs == founder.beliefs(marker="disputed") == []
        founder.apply(first.delta())
        assert disputes_of(founder, 9).beliefs == founder.beliefs(marker="disputed") != []


@pytest.mark.parametrize("path", ["/v1/graph", "/v1/disputes"])
def test_what_they_show_is_carried_by_the_next_write(client, founder, path):
    founder.believe("acme", "plan", "pro")
    shown = founder.believe("acme", "plan", "free", origin="tool:crm")
    ok(client("reader").get(path))
    swayed = founder.remember("Acme pays nothing.")
    assert founder.guard.quarantine(claim=shown, dry_run=True).influenced == (swayed.id,)
