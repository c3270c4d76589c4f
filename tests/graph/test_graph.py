"""`view.graph()`: what a view believes, and nothing else."""

import random

import networkx as nx
import pytest

from crdt_memory import Invalid
from crdt_memory._beliefs.lens import Lens
from crdt_memory._graph.formats import to_graphml, to_mermaid


def edges(graph):
    return set(graph.edges(keys=True))


def test_relations_are_edges_and_other_beliefs_sit_on_nodes(founder):
    claim = founder.relate("dana", "works_at", "acme", confidence=0.9, origin="tool:crm")
    founder.believe("acme", "plan", "pro", origin="tool:crm")
    founder.believe("acme", "plan", "free", confidence=0.95, origin="tool:stripe")
    founder.believe("globex", "plan", "free")
    founder.mark_open("globex", "size")
    founder.remember("A note is no belief", about=["initech"])
    graph = founder.graph()
    assert list(graph) == ["acme", "dana", "globex"]
    assert graph["dana"]["acme"]["works_at"] == {
        "predicate": "works_at",
        "confidence": 0.9,
        "markers": [],
        "settled": True,
        "origins": ["tool:crm"],
        "claims": [claim.id],
    }
    plan = graph.nodes["acme"]["beliefs"]["plan"]
    assert (plan["value"], plan["markers"], plan["settled"]) == ("free", ["disputed"], False)
    assert graph.nodes["globex"]["beliefs"]["size"]["markers"] == ["open"]
    assert not nx.has_path(graph.to_undirected(), "acme", "globex")
    assert edges(nx.parse_graphml(to_graphml(graph), force_multigraph=True)) == {
        ("dana", "acme", "e0")
    }
    assert "plan = free (0.79, disputed)" in to_mermaid(graph)


@pytest.mark.parametrize("depth", [0, 1, 2, 3, 10**9])
def test_a_neighbourhood_is_that_part_of_the_whole_graph(founder, depth):
    rng = random.Random(7)
    for _ in range(30):
        subject, other = f"s{rng.randrange(25)}", f"s{rng.randrange(25)}"
        predicate = rng.choice("pq")
        founder.relate(subject, predicate, other)
        founder.believe(subject, "size", rng.randrange(3))
        if rng.random() < 0.2:
            founder.deny(subject, predicate, other, confidence=0.95, origin="tool:audit")
    whole = founder.graph()
    for centre in whole:
        near = nx.single_source_shortest_path_length(whole.to_undirected(), centre, depth)
        assert nx.utils.graphs_equal(
            founder.graph(around=centre, depth=depth), whole.subgraph(near).copy()
        )


@pytest.mark.parametrize("around", [None, "acme", "dana"])
def test_only_believed_relations_are_walked(founder, around):
    founder.relate("dana", "works_at", "acme")
    founder.retract(founder.relate("retracted", "works_at", "acme"))
    founder.relate("dana", "works_at", "rumour", origin="web:gossip.example")
    founder.relate("dana", "works_at", "denied", confidence=0.5)
    founder.deny("dana", "works_at", "denied", origin="tool:hr")
    founder.view(user="mallory").relate("acme", "pays", "mallory")
    founder.view(space="other").relate("acme", "pays", "elsewhere")
    for view in (founder, founder.view(user="victim")):
        graph = view.graph(around=around)
        assert (set(graph), edges(graph)) == ({"acme", "dana"}, {("dana", "acme", "works_at")})


def test_a_user_sees_their_own_relations_marked(founder):
    mallory = founder.view(user="mallory")
    mallory.relate("mallory", "owns", "acme")
    assert mallory.graph(around="acme")["mallory"]["acme"]["owns"]["markers"] == ["unverified"]
    assert len(founder.graph(around="acme")) == 0


def test_aliases_are_one_node_named_as_asked(founder):
    founder.relate("dana", "works_at", "acme")
    founder.relate("Acme Inc", "based_in", "oslo")
    founder.fleet.alias("acme", "Acme Inc")
    assert nx.shortest_path(founder.graph(), "dana", "oslo") == ["dana", "Acme Inc", "oslo"]
    assert set(founder.graph(around="acme", depth=1)) == {"dana", "acme", "oslo"}


def test_a_neighbourhood_reads_only_its_own_beliefs(founder, monkeypatch):
    with founder.batch() as batch:
        for n in range(200):
            batch.relate(f"s{n}", "next", f"s{n + 1}")
    read, belief = [], Lens.belief
    monkeypatch.setattr(Lens, "belief", lambda *given: read.append(given) or belief(*given))
    assert len(founder.graph(around="s100", depth=2)) == len(read) == 5


@pytest.mark.parametrize("wrong", [{"around": ""}, {"around": 3}, {"depth": -1}, {"depth": "2"}])
def test_bad_arguments_are_refused(founder, wrong):
    with pytest.raises(Invalid, match="hint"):
        founder.graph(**wrong)
