"""GraphML and Mermaid keep any text as text."""

import html
import json
import re

import networkx as nx
import pytest

from crdt_memory._graph.formats import to_graphml, to_mermaid

AWKWARD = [
    'say "hi"] --> x["y',
    "<b>bold</b> & &amp; #35;",
    "]]></data><!--",
    "end",
    "`code` **bold** _it_ $$x$$ fa:fa-car",
    "%%{init: {}}%% | a; b",
    "1. 東京 🙂 naïve",
    "two\r\nlines\u2028and\ttabs",
]


def graph_of(text):
    graph = nx.MultiDiGraph()
    graph.add_node(text, beliefs={text: {"values": [text], "confidence": 0.5, "markers": []}})
    graph.add_edge(text, "b", text, predicate=text, confidence=0.8, markers=[], settled=True)
    graph.add_edge(text, "b", "p", predicate="p", confidence=0.4, markers=["open"], settled=False)
    return graph


@pytest.mark.parametrize("text", AWKWARD)
def test_graphml_reads_back(text):
    graph = graph_of(text)
    back = nx.parse_graphml(to_graphml(graph))
    assert list(back) == [text, "b"]
    assert json.loads(back.nodes[text]["beliefs"]) == graph.nodes[text]["beliefs"]
    edges = [(d["predicate"], d["confidence"], d["settled"]) for *_, d in back.edges(data=True)]
    assert edges == [(text, 0.8, True), ("p", 0.4, False)]


def test_graphml_escapes_what_xml_cannot_hold_without_merging_nodes():
    back = nx.parse_graphml(to_graphml(nx.MultiDiGraph([("a\x00", "a\\u0000")])))
    assert list(back.edges()) == [("a\\u0000'", "a\\u0000")]


@pytest.mark.parametrize("text", AWKWARD)
def test_mermaid_labels_hold_nothing_but_inert_characters(text):
    inert = r"((?:[\w ,.-]|#\d+;)+)"
    shape = (
        rf'flowchart LR\n    n0\["{inert}<br>{inert} = {inert} \(0.50\)"\]\n    n1\["b"\]\n'
        rf'    n0 -->\|"{inert} \(0.80\)"\| n1\n    n0 -\.->\|"p \(0.40, open\)"\| n1\n'
    )
    labels = re.fullmatch(shape, to_mermaid(graph_of(text))).groups()
    assert {html.unescape(label.replace("#", "&#")) for label in labels} == {" ".join(text.split())}


def test_mermaid_shortens_a_crowded_node():
    graph = nx.MultiDiGraph()
    graph.add_node("a", beliefs={f"p{n}": {"values": ["x" * 9999]} for n in range(50)})
    chart = to_mermaid(graph)
    assert "and 38 more" in chart
    assert len(chart) < 2000


def test_an_empty_graph_is_a_valid_file():
    assert len(nx.parse_graphml(to_graphml(nx.MultiDiGraph()))) == 0
    assert to_mermaid(nx.MultiDiGraph()) == "flowchart LR\n"
