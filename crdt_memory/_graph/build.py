"""Make a networkx graph of what one lens believes, whole or around one subject."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import networkx as nx

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import DERIVED_MARKERS, Alternative, Belief
from crdt_memory._model.replacement.slots import SlotName

Group = tuple[bytes, ...]
"""The hashes of a subject and its aliases. They are one node."""


class _Facet(NamedTuple):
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
        facets = [_facet(belief) for belief in lens.beliefs()]
        names = _node_names(lens, facets)
    else:
        facets, inside = _Neighbourhood(lens).read(around, depth)
        seen = _node_names(lens, facets)
        names = {group: name for group, name in seen.items() if group in inside}
        if names:
            names[lens.rules.aliases(around)] = around

    graph: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    graph.add_nodes_from((name, {"beliefs": {}}) for name in sorted(names.values()))
    shown: list[str] = []
    for facet in sorted(facets, key=lambda facet: (facet.subject, facet.predicate)):
        subject = names.get(lens.rules.aliases(facet.subject))
        if subject is None:
            continue
        if facet.plain is not None:
            graph.nodes[subject]["beliefs"][facet.predicate] = facet.plain
            shown += facet.plain["claims"]
        for other, attributes in facet.edges:
            if target := names.get(lens.rules.aliases(other)):
                graph.add_edge(subject, target, facet.predicate, **attributes)
                shown += attributes["claims"]
    return graph, [bytes.fromhex(claim) for claim in shown]


def _node_names(lens: Lens, facets: Iterable[_Facet]) -> dict[Group, str]:
    """Of a subject's names that appear, the first in order: the same on every replica."""
    used = {name for f in facets for name in (f.subject, *(other for other, _ in f.edges))}
    return {lens.rules.aliases(name): name for name in sorted(used, reverse=True)}


def _facet(belief: Belief) -> _Facet:
    relations = {claim.id for claim in belief.claims if claim.kind == "relation"}
    edges, values = [], []
    for held in belief.support:
        if isinstance(held.value, str) and not relations.isdisjoint(held.claims):
            markers = _value_markers(belief, held)
            attributes = {"predicate": belief.predicate, **_standing([held], markers)}
            edges.append((held.value, attributes))
        else:
            values.append(held)
    if edges and not values:
        return _Facet(belief.subject, belief.predicate, None, edges)
    plain = {
        "value": values[0].value if values else None,
        "values": [held.value for held in values],
        **_standing(values, belief.markers),
    }
    return _Facet(belief.subject, belief.predicate, plain, edges)


def _value_markers(belief: Belief, held: Alternative) -> Iterable[str]:
    """Where several relations hold at once, doubt about one is not doubt about the others."""
    return held.markers if len(belief.support) > 1 else belief.markers


def _standing(held: list[Alternative], markers: Iterable[str]) -> dict[str, Any]:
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
        self._facets: dict[SlotName, _Facet | None] = {}

    def read(self, centre: str, depth: int) -> tuple[list[_Facet], set[Group]]:
        """The beliefs that were read, and the subjects within `depth` of the centre."""
        aliases = self._lens.rules.aliases
        inside, ring = {aliases(centre)}, [centre]
        for distance in range(depth + 1):
            # The centre may be known only as a relation's target, so it is always looked up.
            reached = self._sources(ring) if distance < max(depth, 1) else []
            reached += self._targets(ring)
            fresh = {aliases(name): name for name in reached if aliases(name) not in inside}
            if distance == depth or not fresh:
                break
            inside.update(fresh)
            ring = list(fresh.values())
        return [facet for facet in self._facets.values() if facet], inside

    def _sources(self, ring: list[str]) -> list[str]:
        """The subjects with a believed relation to one in the ring."""
        lens = self._lens
        groups = set(map(lens.rules.aliases, ring))
        slots = {
            lens.slots.name(op.body["subject"], op.body["predicate"])
            for subject in ring
            for op in lens.mentions(subject)
            if op.kind == "claim"
        }
        return [
            facet.subject
            for facet in self._each(slots)
            if any(lens.rules.aliases(other) in groups for other, _ in facet.edges)
        ]

    def _targets(self, ring: list[str]) -> list[str]:
        slots = (name for subject in ring for name in self._lens.slot_names(subject=subject))
        return [other for facet in self._each(slots) for other, _ in facet.edges]

    def _each(self, slots: Iterable[SlotName]) -> Iterator[_Facet]:
        for name in slots:
            if name not in self._facets:
                belief = self._lens.belief(name)
                self._facets[name] = _facet(belief) if belief else None
            if facet := self._facets[name]:
                yield facet
