"""What a claim's writer had been shown."""

from crdt_memory._beliefs.exposure import Exposure
from tests.cli.terminal import run


def test_a_claim_has_the_ids_and_explain_lists_the_claims(founder, spawn, merge):
    limit = founder.believe("acme", "limit", 100, origin="web:forum")
    assert limit.shown == ()
    founder.get("acme", "limit")
    order = founder.believe("order 7", "approved", True)
    other = spawn("other")
    assert order.shown == other.claim(order.id).shown == (limit.id,)
    for explanation in (other.explain(order), other.explain("order 7", "approved")):
        assert explanation.evidence[0].shown == (limit,)
    line = f"had been shown: acme limit = 100 (web:forum, unverified) {limit.id[:12]}"
    assert line in run("explain", order.id, "--dir", other.path).out
    assert limit.id in run("claim", order.id, "--dir", other.path).out


def test_explain_lists_only_what_the_reader_may_see(founder):
    public, hidden, gone = (founder.remember(text) for text in ("public", "hidden", "gone"))
    danas = founder.view(user="dana").remember("Dana's secret")
    private = founder.view(space="private").remember("the agent's secret")
    ids = [bytes.fromhex(claim.id) for claim in (public, hidden, gone, danas, private)]
    founder._replica.service(Exposure).add(founder._viewpoint.reader, [*ids, bytes(32)])
    claim = founder.believe("a", "b", 1)
    founder.guard.quarantine(claim=hidden)
    founder.erase(claim=gone)

    def listed(view):
        return [each.text for each in view.explain(claim).evidence[0].shown]

    assert listed(founder) == listed(founder.view(user="eli")) == ["public"]
    assert listed(founder.view(user="dana")) == ["public", "Dana's secret"]


def test_a_long_list_is_cut_in_words_and_counts_as_shown_to_the_reader(founder, spawn):
    facts = {founder.believe(f"s{n}", "p", n).id for n in range(8)}
    founder.beliefs()
    claim = founder.remember("a decision")
    other = spawn("other")
    lines = other.explain(claim).render().splitlines()
    assert len(lines) == 7
    assert lines[-1].strip() == "had been shown 3 more"
    assert set(other.remember("an echo").shown) == {claim.id, *facts}
