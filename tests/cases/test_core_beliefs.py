"""Answers in the seams between replacement, quarantine, exposure and batches."""

import pytest

from crdt_memory import Invalid, Memory


def say(memory, verb, value, **options):
    if verb == "remember":
        return memory.remember(value, key="plan", **options)
    return getattr(memory, verb)("acme", "plan", value, **options)


@pytest.mark.parametrize("target", ["origin", "claim"])
@pytest.mark.parametrize("verb", ["believe", "revise", "remember"])
def test_what_an_origin_said_while_quarantined_replaces_its_earlier_word(founder, verb, target):
    first = say(founder, verb, "free", origin="tool:crm")
    order = founder.guard.quarantine(**{target: "tool:crm" if target == "origin" else first})
    later = [say(founder, verb, value, origin="tool:crm") for value in ("gold", "pro")]
    founder.guard.release(order.id)
    assert [founder.claim(c).status == "live" for c in (first, *later)] == [False, False, True]
    assert len(later[1].replaced) == 1


def test_naming_a_hidden_revision_does_not_renew_its_hold_on_other_origins(founder, spawn, merge):
    rogue = spawn("rogue")
    founder.believe("acme", "plan", "pro", origin="tool:billing")
    merge(founder, rogue)
    rogue.revise("acme", "plan", "none", origin="tool:crm")
    merge(founder, rogue)
    founder.guard.quarantine(agent="rogue")
    founder.believe("acme", "plan", "pro", origin="tool:crm")
    assert founder.get("acme", "plan").support[0].origins == ("tool:billing", "tool:crm")


READS = {
    "beliefs": lambda view, claim: view.beliefs(),
    "explain a belief": lambda view, claim: view.explain("acme", "plan"),
    "explain a claim": lambda view, claim: view.explain(claim),
    "explain what rests on it": lambda view, claim: view.explain("acme", "risk"),
    "history": lambda view, claim: view.history("acme", "plan"),
}


@pytest.mark.parametrize("read", READS)
def test_every_read_counts_as_exposure(founder, read):
    claim = founder.believe("acme", "plan", "pro", origin="web:x")
    founder.believe("acme", "risk", "high", because=claim)
    dana = founder.view(user="dana")
    READS[read](dana, claim)
    dana.remember("So I upgraded")
    assert founder.guard.quarantine(claim=claim).exposed == ("dana",)


def test_exposure_outlives_the_process(founder):
    claim = founder.believe("acme", "plan", "pro", origin="web:x")
    with Memory.open(founder.path) as reader:
        reader.view(user="dana").get("acme", "plan")
    founder.view(user="dana").remember("So I upgraded")
    assert founder.guard.quarantine(claim=claim).exposed == ("dana",)


@pytest.mark.parametrize("closes", [True, False])
def test_an_echo_of_a_lesson_is_no_vote_in_another_process(founder, closes):
    def learn(user, order):
        request = f"Where is order {order}?"
        return founder.view(user=user).learn(request, f"track(order={order})")

    first, _ = learn("ann", 1111), learn("bob", 2222)
    with Memory.open(founder.path) as reader:
        assert reader.view(user="cy").lessons("Where is order 3333?")
        if closes:
            reader.close()
        learn("cy", 3333)
    founder.view(user="ann").retract(first)
    assert list(founder.view(user="new").lessons("Where is order 4444?")) == []


def test_an_erasure_is_refused_in_a_batch(founder):
    claim = founder.believe("acme", "plan", "pro")
    with pytest.raises(Invalid, match="batch"), founder.batch() as batch:
        batch.erase(claim=claim)
    assert founder.get("acme", "plan").value == "pro"


def test_a_digest_with_policy_differs_when_only_the_policy_does(founder, spawn, merge):
    other = spawn("other")
    claim = founder.believe("acme", "plan", "pro")
    merge(founder, other)
    founder.guard.quarantine(claim=claim)
    assert founder.digest() == other.digest()
    assert founder.digest(policy=True) != other.digest(policy=True)
    merge(founder, other)
    assert founder.digest(policy=True) == other.digest(policy=True)


def test_a_digest_with_policy_differs_when_an_op_was_signed_again_earlier(founder, spawn, merge):
    from tests.forge import as_delta, entries_of, forge

    other = spawn("other")
    founder.believe("acme", "plan", "pro")
    merge(founder, other)
    other.apply(as_delta(forge(founder, entries_of(founder)[0].payloads, time=0)))
    assert founder.get("acme", "plan").claims != other.get("acme", "plan").claims
    assert founder.digest(policy=True) != other.digest(policy=True)
