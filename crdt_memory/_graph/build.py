"""Make a networkx graph of what one lens believes, whole or around one subject."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import networkx as nx

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import DERIVED_MARKERS, Alternative, Belief
from crdt_memory._model.replacement.slots import SlotName
from crdt_memory._model.walk import walk

from .relations import related, value_markers

Group = tuple[bytes, ...]
"""The hashes of a subject and its aliases. They are one node."""


class _GraphBelief(NamedTuple):
    """What the graph keeps of one belief."""

    subject: str
    predicate: str
    plain: dict[str, Any] | None  # None when it holds only relations.
    edges: list[tuple[str, dict[str, Any]]]  # The other subject, and the edge's attributes.


def build_graph(
    lens: Lens, around: str | None, depth: int
) -> tuple[nx.MultiDiGraph[str], list[bytes]]:
    """The graph, and the ids of the claims that it shows."""
    if around is None:
        beliefs = [_graph_belief(belief) for belief in lens.beliefs()]
        names = _node_names(lens, beliefs)
    else:
        beliefs, inside = _Neighbourhood(lens).read(around, depth)
        seen = _node_names(lens, beliefs)
        names = {group: name for group, name in seen.items() if group in inside}
        if names:
            names[lens.rules.aliases(around)] = around

    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    graph.add_nodes_from((name, {"beliefs": {}}) for name in sorted(names.values()))
    shown: list[str] = []
    for item in sorted(beliefs, key=lambda item: (item.subject, item.predicate)):
        subject = names.get(lens.rules.aliases(item.subject))
        if subject is None:
            continue
        if item.plain is not None:
            graph.nodes[subject]["beliefs"][item.predicate] = item.plain
            shown += item.plain["claims"]
        for other, attributes in item.edges:
            if target := names.get(lens.rules.aliases(other)):
                graph.add_edge(subject, target, item.predicate, **attributes)
                shown += attributes["claims"]
    return graph, [bytes.fromhex(claim) for claim in shown]


def _node_names(lens: Lens, beliefs: Iterable[_GraphBelief]) -> dict[Group, str]:
    """Of a subject's names that appear, the first in order: the same on every replica."""
    used = {name for f in beliefs for name in (f.subject, *(other for other, _ in f.edges))}
    return {lens.rules.aliases(name): name for name in sorted(used, reverse=True)}


def _graph_belief(belief: Belief) -> _GraphBelief:
    relations = {held.claims for held in related(belief)}
    edges, values = [], []
    for held in belief.support:
        if held.claims in relations:
            markers = value_markers(belief, held)
            attributes = {"predicate": belief.predicate, **_attributes([held], markers)}
            edges.append((held.value, attributes))
        else:
            values.append(held)
    if edges and not values:
        return _GraphBelief(belief.subject, belief.predicate, None, edges)
    plain = {
        "value": values[0].value if values else None,
        "values": [held.value for held in values],
        **_attributes(values, belief.markers),
    }
    return _GraphBelief(belief.subject, belief.predicate, plain, edges)


def _attributes(held: list[Alternative], markers: Iterable[str]) -> dict[str, Any]:
    markers = list(markers)
    return {
        "confidence": held[0].confidence if held else 0.0,
        "markers": markers,
        "settled": not any(marker in DERIVED_MARKERS for marker in markers),
        "origins": sorted({origin for one in held for origin in one.origins}),
        "claims": [claim for one in held for claim in one.claims],
    }


class _Neighbourhood:
    """A breadth-first walk that reads each belief once, and only those it touches."""

    def __init__(self, lens: Lens) -> None:
        self._lens = lens
        self._beliefs: dict[SlotName, _GraphBelief | None] = {}

    def read(self, centre: str, depth: int) -> tuple[list[_GraphBelief], set[Group]]:
        """The beliefs that were read, and the subjects within `depth` of the centre."""
        aliases = self._lens.rules.aliases

        def neighbours(step: tuple[str, int]) -> list[tuple[str, int]]:
            subject, distance = step
            # The centre may be known only as a relation's target, so it is always looked up.
            reached = self._sources(subject) if distance < max(depth, 1) else []
            reached += self._targets(subject)
            return [(name, distance + 1) for name in reached if distance < depth]

        steps = walk([(centre, 0)], neighbours, lambda step: aliases(step[0]))
        inside = {aliases(subject) for subject, _ in steps}
        return [item for item in self._beliefs.values() if item], inside

    def _sources(self, subject: str) -> list[str]:
        """The subjects with a believed relation to this one."""
        lens = self._lens
        group = lens.rules.aliases(subject)
        slots = {
            lens.slots.name(op.subject, op.predicate)
            for op in lens.mentions(subject)
            if op.kind == "claim"
        }
        return [
            item.subject
            for item in self._each(slots)
            if any(lens.rules.aliases(other) == group for other, _ in item.edges)
        ]

    def _targets(self, subject: str) -> list[str]:
        slots = self._lens.slot_names(subject=subject)
        return [other for item in self._each(slots) for other, _ in item.edges]

    def _each(self, slots: Iterable[SlotName]) -> Iterator[_GraphBelief]:
        for name in slots:
            if name not in self._beliefs:
                belief = self._lens.belief(name)
                self._beliefs[name] = _graph_belief(belief) if belief else None
            if item := self._beliefs[name]:
                yield item
