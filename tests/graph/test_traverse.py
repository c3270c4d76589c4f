"""`view.traverse()`: every path that a view believes, and no other."""

import random
from itertools import permutations

import networkx as nx
import pytest

from crdt_memory import Invalid, LimitExceeded
from crdt_memory._graph import traversal


def routes(found):
    return [" ".join(path.subjects) for path in found]


def test_what_depends_on_this_at_any_depth(founder):
    for a, b, confidence in zip("bcdef", "abcde", (0.9, 0.6, 0.8, 0.9, 0.9), strict=True):
        founder.relate(a, "depends_on", b, confidence=confidence)
    founder.relate("a", "depends_on", "f")  # A cycle.
    founder.relate("ops", "owns", "a")
    founder.believe("g", "depends_on", "a")  # A value, and no relation.
    found = founder.traverse("a", predicate="Depends_On", direction="in", depth=None)
    assert [path.end for path in found] == list("bcdef")
    assert [path.confidence for path in found] == [0.9, 0.6, 0.6, 0.6, 0.6]
    assert found.complete
    assert str(found[1]) == "a <-depends_on- b <-depends_on- c (0.60)"
    assert routes(founder.traverse("a")) == ["a f", "a f e", "a f e d"]
    assert not founder.traverse("a", depth=0)
    assert not founder.traverse("nobody")


@pytest.mark.parametrize("direction", ["out", "in", "both"])
def test_the_paths_are_those_that_networkx_finds(founder, direction):
    choose = random.Random(1).choice
    for _ in range(16):
        founder.relate(choose("abcdefg"), choose("pq"), choose("abcdefg"))
    graph = nx.MultiDiGraph()
    for a, b, link in founder.graph().edges(data=True):
        for ends in {"out": [(a, b)], "in": [(b, a)], "both": [(a, b), (b, a)]}[direction]:
            graph.add_edge(*ends, link["claims"][0])
    expected = nx.all_simple_edge_paths(graph, "a", set(graph) - {"a"}, cutoff=4)
    found = founder.traverse("a", direction=direction, depth=4)
    assert len(found) > 3
    assert sorted([link.claims[0] for link in path.links] for path in found) == sorted(
        [claim for *_, claim in path] for path in expected
    )


def test_aliases_are_one_subject(founder):
    founder.relate("api", "uses", "pg")
    founder.relate("postgres", "runs_on", "host")
    founder.fleet.alias("pg", "postgres")
    assert routes(founder.traverse("api")) == ["api pg", "api pg host"]
    assert routes(founder.traverse("postgres", direction="both")) == [
        "postgres api",
        "postgres host",
    ]


def test_only_what_the_view_believes_is_followed(founder):
    founder.fleet.define("boss", many=False)
    founder.relate("a", "boss", "b", confidence=0.9, origin="tool:hr")
    founder.relate("a", "boss", "rival", confidence=0.5, origin="tool:crm")
    founder.relate("b", "knows", "c", origin="web:example.org")
    founder.retract(founder.relate("b", "likes", "gone"))
    founder.view(user="ann").relate("b", "pays", "private")
    found = founder.traverse("a")
    assert [(p.end, p.markers) for p in found] == [
        ("b", ("disputed",)),
        ("c", ("disputed", "unverified")),
    ]
    assert founder.view(user="bob").traverse("a") == found
    assert "a b private" in routes(founder.view(user="ann").traverse("a"))
    for subject in ("rival", "gone", "private"):
        assert not founder.traverse(subject, direction="in")
    founder.guard.quarantine(origin="web:example.org")
    assert routes(founder.traverse("a")) == ["a b"]
    assert not founder.traverse("c", direction="in")


def test_the_links_shown_are_recorded(founder, monkeypatch):
    claims = [founder.relate("a", "p", "b"), founder.relate("b", "p", "c")]
    founder.relate("c", "p", "d")
    shown = []
    monkeypatch.setattr(type(founder._viewpoint), "showed", lambda _, ids: shown.extend(ids))
    founder.traverse("a", depth=2)
    assert [each.hex() for each in shown] == [claim.id for claim in claims]


def test_too_many_paths_leave_the_shortest_and_surest_and_say_so(founder, monkeypatch):
    with founder.batch() as batch:
        for a, b in permutations("abcdefghijkl", 2):
            batch.relate(a, "p", b, confidence=0.2 if (a, b) == ("a", "b") else 0.9)
    found = founder.traverse("a", depth=None)
    assert not found.complete
    assert "Too many paths" in str(found)
    assert {path.end for path in found} == set("bcdefghijkl")
    assert [(len(p.links), p.confidence) for p in found if p.end == "b"] == [(1, 0.2), (2, 0.9)]
    monkeypatch.setattr(traversal, "LINKS_MAX", 5)
    with pytest.raises(LimitExceeded, match="hint:"):
        founder.traverse("a")


def test_bad_arguments(founder):
    for bad in ({"direction": "up"}, {"depth": -1}, {"predicate": []}, {"predicate": 3}):
        with pytest.raises(Invalid, match="hint:"):
            founder.traverse("a", **bad)
