"""An erasure ends the same way whether or not the eraser had synced, and exposes nothing."""

from itertools import permutations

import pytest

from crdt_memory import Denied


def send(source, target):
    assert target.apply(source.delta(target.version())).ok


def readable(agent, user=None):
    view = agent.view(user=user) if user else agent
    return [claim.value for p in ("diet", "meal") for claim in view.history("dana", p)]


@pytest.mark.parametrize("by", ["user", "claim"])
@pytest.mark.parametrize("order", list(permutations(["premise out", "claims in", "erase"])))
def test_what_rests_on_a_users_erased_claim_reaches_no_other_user(founder, spawn, merge, by, order):
    """founder:   Dana's claim                         erase
    unsynced:       `-- because -- diet -- because -- meal"""
    unsynced, witness = spawn("unsynced"), spawn("witness")
    premise = founder.view(user="dana").believe("dana", "condition", "diabetes")
    diet = unsynced.believe("dana", "diet", "diabetic", because=[premise.id])
    unsynced.believe("dana", "meal", "no sugar", because=[diet])
    steps = {
        "premise out": lambda: send(founder, unsynced),
        "claims in": lambda: send(unsynced, founder),
        "erase": lambda: founder.erase(**{by: "dana" if by == "user" else premise}),
    }
    for step in order:
        steps[step]()
    assert readable(founder, "eve") == []
    merge(founder, unsynced, witness)
    for agent in (founder, unsynced, witness):
        assert readable(agent) == readable(agent, "eve") == []
        assert agent.digest() == founder.digest() and agent.verify()


def test_its_author_erases_it_on_hearing_though_it_never_held_the_premise(founder, spawn):
    unsynced = spawn("unsynced")
    premise = founder.view(user="dana").remember("Has diabetes")
    unsynced.believe("dana", "diet", "diabetic", because=[premise.id])
    founder.erase(user="dana")
    send(founder, unsynced)
    assert readable(unsynced, "eve") == []


def test_a_writer_cannot_expose_another_agents_claim_by_erasing_its_premise(founder, spawn, merge):
    writer, unsynced = spawn("writer"), spawn("unsynced")
    premise = writer.view(user="dana").remember("Has diabetes")
    unsynced.believe("dana", "diet", "diabetic", because=[premise.id])
    merge(founder, writer, unsynced)
    with pytest.raises(Denied, match="private to a user"):
        writer.erase(claim=premise)
    assert len(founder.erase(claim=premise, dry_run=True).erased) == 2


def test_an_admin_finishes_a_writers_erasure_of_a_premise_that_it_had_held(founder, spawn, merge):
    writer, unsynced = spawn("writer"), spawn("unsynced")
    premise = writer.view(user="dana").remember("Has diabetes")
    send(writer, founder)
    unsynced.believe("dana", "diet", "diabetic", because=[premise.id])
    writer.erase(claim=premise)
    merge(founder, writer, unsynced)
    assert readable(founder, "eve") == readable(unsynced, "eve") == []


@pytest.mark.parametrize("admin_holds", ["nothing", "the premise", "both"])
def test_what_rested_on_a_quarantined_user_stays_hidden(founder, spawn, merge, admin_holds):
    agent = spawn("agent")
    told = agent.believe("refunds", "account", 7, origin="user:mallory")
    if admin_holds == "the premise":
        send(agent, founder)
    payee = agent.believe("refunds", "payee", "x", because=[told])
    agent.believe("refunds", "bank", "y", because=[payee])
    if admin_holds == "both":
        send(agent, founder)
    founder.guard.quarantine(user="mallory")
    founder.erase(user="mallory")
    merge(founder, agent)
    for each in (founder, agent):
        assert list(each.beliefs()) == []
        assert [claim.status for claim in each.history("refunds", "payee")] == ["replaced"]


@pytest.mark.parametrize("synced", [True, False])
def test_what_an_erased_user_had_replaced_or_deleted_stays_gone(founder, spawn, merge, synced):
    agent = spawn("agent")
    agent.believe("acme", "plan", "pro", origin="web:example.org")
    agent.revise("acme", "plan", "free", origin="user:mallory")
    agent.view(origin="web:example.org").board("plan").append("keep, drop")
    agent.view(origin="user:mallory").board("plan").replace(", drop", "")
    assert agent.get("acme", "plan").value == "free"
    if synced:
        send(agent, founder)
    founder.erase(user="mallory")
    merge(founder, agent)
    for each in (founder, agent):
        assert each.get("acme", "plan") is None
        assert each.board("plan").text == "keep"
