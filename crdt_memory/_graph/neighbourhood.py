"""A piece of the belief graph whose cost is bounded, whatever the size of the store.

`View.graph` reads every relation of every subject that it reaches, and one hub can have most of
the store. This walk asks the same lens, but reads only so much around each subject.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.records import Alternative, Belief, Claim
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._model.source import Place, SlotKey, place_of, tag
from crdt_memory._model.walk import walk
from crdt_memory._store import arguments
from crdt_memory._store.queries import dashboard

from .relations import related, value_markers

PREDICATES_MAX = 24  # Of one subject.
SOURCES_MAX = 24  # Relations to one subject.
CLAIMS_MAX = 300  # On one subject and predicate.
CLAIMS_A_WALK_MAX = 3000


@dataclass(frozen=True, slots=True)
class Fact:
    """A belief in brief. As an edge, its value is the other subject."""

    subject: str
    predicate: str
    value: Any
    confidence: float
    markers: tuple[str, ...]


@dataclass(slots=True)
class Node:
    """A subject. It is `partial` if it has beliefs or relations that this answer leaves out."""

    subject: str
    beliefs: list[Fact] = field(default_factory=list)
    partial: bool = False


@dataclass(frozen=True, slots=True)
class Graph:
    """Subjects, and the relations that are believed between them."""

    nodes: list[Node]
    edges: list[Fact]


def neighbourhood(viewpoint: Viewpoint, seeds: Sequence[str], *, depth: int, limit: int) -> Graph:
    """What lies within `depth` relations of each seed in turn, up to `limit` subjects."""
    with viewpoint.read() as lens:
        builder = _GraphBuilder(lens, limit)
        for seed in seeds:
            builder.spread(arguments.name("subject", seed), depth)
        graph = builder.graph()
    viewpoint.showed_claims(builder.shown)
    return graph


class _GraphBuilder:
    def __init__(self, lens: Lens, limit: int) -> None:
        self.shown: list[Claim] = []  # Those of the beliefs in the answer.
        self._lens = lens
        self._limit = limit
        self._claims_left = CLAIMS_A_WALK_MAX
        self._nodes: dict[tuple[bytes, ...], Node] = {}  # A subject and its aliases are one node.
        self._beliefs: dict[Place, list[Belief]] = {}
        self._relations: list[Fact] = []
        self._neighbours: list[tuple[Node, list[str]]] = []

    def spread(self, seed: str, depth: int) -> None:
        aliases = self._lens.rules.aliases
        onward: dict[str, list[tuple[str, int]]] = {}
        steps = walk([(seed, 0)], lambda step: onward.get(step[0], ()), lambda s: aliases(s[0]))
        for subject, distance in steps:
            if len(self._nodes) >= self._limit or self._claims_left <= 0:
                return
            if aliases(subject) in self._nodes:
                continue
            node = Node(subject)
            neighbours = [*self._read(node), *self._sources(node)]
            if node.beliefs or neighbours or node.partial:
                self._nodes[aliases(subject)] = node
            if distance < depth:
                onward[subject] = [(other, distance + 1) for other in neighbours]
            self._neighbours.append((node, neighbours))

    def graph(self) -> Graph:
        aliases = self._lens.rules.aliases
        for node, neighbours in self._neighbours:
            node.partial |= any(aliases(other) not in self._nodes for other in neighbours)
        edges = [
            replace(fact, value=target.subject)
            for fact in self._relations
            if (target := self._nodes.get(aliases(fact.value)))
        ]
        return Graph(list(self._nodes.values()), edges)

    def _read(self, node: Node) -> Iterator[str]:
        """Fill in a subject's beliefs, and yield the subjects that it relates to."""
        for place in self._places(node):
            for belief in self._beliefs_at(place, node):
                self.shown += belief.claims
                relations = related(belief)
                for held in relations:
                    markers = value_markers(belief, held)
                    self._relations.append(
                        Fact(node.subject, belief.predicate, held.value, held.confidence, markers)
                    )
                    yield held.value
                plain = [held for held in belief.support if held not in relations]
                if plain or not relations:
                    node.beliefs.append(_in_brief(node.subject, belief, plain))

    def _beliefs_at(self, place: Place, wanted_by: Node) -> list[Belief]:
        """None of them, if they would take too long to weigh."""
        if place not in self._beliefs:
            size = self._size(place)
            if size > min(CLAIMS_MAX, self._claims_left):
                wanted_by.partial = True
                return []
            self._claims_left -= size
            found = map(self._lens.belief, self._lens.names_at(place))
            self._beliefs[place] = [belief for belief in found if belief]
        return self._beliefs[place]

    def _places(self, node: Node) -> list[Place]:
        lens = self._lens
        topics = {
            predicate: topic
            for topic in map(tag, lens.rules.aliases(node.subject))
            for scope in lens.scopes
            for predicate in dashboard.some_predicates(
                lens.replica.db, lens.space, scope, topic, PREDICATES_MAX + 1
            )
        }
        node.partial |= len(topics) > PREDICATES_MAX
        return [(topics[predicate], predicate) for predicate in sorted(topics)[:PREDICATES_MAX]]

    def _size(self, place: Place) -> int:
        """How many claims a read would weigh, counting no further than it takes to refuse."""
        lens = self._lens
        keys = (SlotKey(lens.space, scope, *place) for scope in lens.scopes)
        return sum(dashboard.count_unburied(lens.replica.db, key, CLAIMS_MAX + 1) for key in keys)

    def _sources(self, node: Node) -> Iterator[str]:
        """The subjects with the latest believed relations to this one."""
        lens = self._lens
        for name in lens.rules.aliases(node.subject):
            ops = dashboard.unjudged_relations_to(
                lens.replica.db, name, lens.space, lens.scope, SOURCES_MAX + 1
            )
            node.partial |= len(ops) > SOURCES_MAX
            places = (place_of(lens.rules, op) for op in ops[:SOURCES_MAX])
            for place in dict.fromkeys(filter(None, places)):
                for belief in self._beliefs_at(place, node):
                    if any(name in lens.rules.aliases(held.value) for held in related(belief)):
                        yield belief.subject


def _in_brief(subject: str, belief: Belief, plain: list[Alternative]) -> Fact:
    values = [held.value for held in plain]
    value = values[0] if len(values) == 1 else values or None
    confidence = plain[0].confidence if plain else 0.0
    return Fact(subject, belief.predicate, value, confidence, belief.markers)
