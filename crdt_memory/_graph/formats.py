"""Write a belief graph as GraphML or Mermaid. Whatever its text holds, it stays text."""

from __future__ import annotations

import io
import re
import unicodedata
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from crdt_memory._store.text import value_text

if TYPE_CHECKING:
    from networkx import MultiDiGraph

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Mermaid reads labels as Markdown, HTML, maths and icon names, so only what is inert is spared.
_MERMAID_PUNCTUATION = re.compile(r"(?<=[^\W_])[-_](?=[^\W_])|(?<=\d)\.(?=\d)|([\W_])")
_LABEL_CHARACTERS_MAX = 80
_LABEL_BELIEFS_MAX = 12
# Mermaid's defaults for `maxTextSize` and `maxEdges`.
_MERMAID_CHARACTERS_MAX = 50_000
_MERMAID_EDGES_MAX = 500


def to_graphml(graph: MultiDiGraph[str]) -> str:
    """The whole graph as a GraphML document.

    GraphML has only plain values, so lists and mappings are written as JSON. A character that XML
    cannot hold is written as its `\\uXXXX` escape.
    """
    import networkx as nx

    plain: MultiDiGraph[str] = nx.MultiDiGraph()
    ids = _xml_ids(list(graph))
    for node, data in graph.nodes(data=True):
        plain.add_node(ids[node], **_xml_attributes({"label": node, **data}))
    for number, (subject, other, data) in enumerate(graph.edges(data=True)):
        labelled = {"label": data.get("predicate", ""), **data}
        plain.add_edge(ids[subject], ids[other], f"e{number}", **_xml_attributes(labelled))
    document = io.BytesIO()
    nx.write_graphml_xml(plain, document)
    # An XML parser would turn a bare carriage return into a line feed.
    return document.getvalue().decode().replace("\r", "&#13;")


def _xml_text(text: str) -> str:
    return _NOT_XML.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _xml_ids(nodes: list[str]) -> dict[str, str]:
    """Each node's own name where XML can hold it, and never one id for two nodes."""
    taken = set(nodes)
    ids = {}
    for node in nodes:
        name = _xml_text(node)
        while name != node and name in taken:
            name += "'"
        taken.add(name)
        ids[node] = name
    return ids


def _xml_attributes(data: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value if isinstance(value, int | float) else _xml_text(value_text(value))
        for name, value in data.items()
    }


def to_mermaid(graph: MultiDiGraph[str]) -> str:
    """The graph as a Mermaid flowchart. It is for looking at, so long labels are shortened.

    A relation that is not settled is dotted.
    """
    ids = {node: f"n{number}" for number, node in enumerate(graph)}
    lines = ["flowchart LR"]
    for node, data in graph.nodes(data=True):
        lines.append(f'    {ids[node]}["{_node_label(node, data.get("beliefs", {}))}"]')
    for subject, other, data in graph.edges(data=True):
        arrow = "-->" if data.get("settled", True) else "-.->"
        label = _mermaid_text(data.get("predicate", "")) + _standing(data)
        lines.append(f'    {ids[subject]} {arrow}|"{label}"| {ids[other]}')
    return "\n".join(lines) + "\n"


def mermaid_warning(graph: MultiDiGraph[str], chart: str) -> str | None:
    """Words for a chart that is too large for Mermaid to draw."""
    edges = graph.number_of_edges()
    if len(chart) <= _MERMAID_CHARACTERS_MAX and edges <= _MERMAID_EDGES_MAX:
        return None
    return (
        f"Mermaid refuses more than {_MERMAID_CHARACTERS_MAX:,} characters or "
        f"{_MERMAID_EDGES_MAX} edges, and this chart has {len(chart):,} and {edges:,}. "
        "Export one subject with --subject, or use GraphML."
    )


def _node_label(subject: str, beliefs: Mapping[str, Mapping[str, Any]]) -> str:
    rows = [
        f"{_mermaid_text(predicate)} = {_mermaid_text(_values(belief))}" + _standing(belief)
        for predicate, belief in list(beliefs.items())[:_LABEL_BELIEFS_MAX]
    ]
    if len(beliefs) > len(rows):
        rows.append(f"and {len(beliefs) - len(rows)} more")
    return "<br>".join([_mermaid_text(subject), *rows])


def _values(belief: Mapping[str, Any]) -> str:
    return ", ".join(map(value_text, belief["values"])) if belief["values"] else "?"


def _standing(belief: Mapping[str, Any]) -> str:
    if "confidence" not in belief:
        return ""
    markers = map(_mermaid_text, belief.get("markers", ()))
    return f" ({', '.join([format(belief['confidence'], '.2f'), *markers])})"


def _mermaid_text(text: str) -> str:
    text = " ".join(text.split())
    if len(text) > _LABEL_CHARACTERS_MAX:
        text = text[: _LABEL_CHARACTERS_MAX - 1] + "…"
    return _MERMAID_PUNCTUATION.sub(_mermaid_character, text) or "#32;"


def _mermaid_character(match: re.Match[str]) -> str:
    character = match[0]
    if match[1] is None or character in " ,":
        return character
    if unicodedata.category(character) in ("Cc", "Cs"):
        return "\ufffd"
    return f"#{ord(character)};"
