"""Every path from a subject, along the relations that one lens believes.

It first reads the relations within reach, each once, and then lists the paths among them. Those
can be exponentially many. Past a limit it lists only the shortest and the surest to each subject,
so which subjects are reached, how soon and how surely, is exact either way.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from crdt_memory._beliefs.lens import Lens
from crdt_memory._errors import LimitExceeded
from crdt_memory._model.replacement.slots import SlotName
from crdt_memory._model.walk import walk
from crdt_memory._store.queries.graph import unjudged_relations_to

from .records import GraphLink, GraphPath, Traversal
from .relations import related, value_markers

DIRECTIONS = ("out", "in", "both")
DETOURS_MAX = 10_000  # Paths beyond one to each subject.
LINKS_MAX = 2_000_000  # Summed over the paths of one answer.

Node = tuple[bytes, ...]
"""The hashes of a subject and its aliases."""

Steps = dict[str, list[tuple[GraphLink, str]]]
"""For each subject, the links that may be followed from it, and where each leads."""


class _Edge(NamedTuple):
    source: Node
    target: Node
    link: GraphLink


def traverse(
    lens: Lens, start: str, predicates: Sequence[str] | None, direction: str, depth: int
) -> Traversal:
    steps = _Relations(lens, predicates, direction).within(start, depth)
    paths = _every_path(start, steps, depth)
    complete = paths is not None
    if paths is None:
        paths = _best_paths(start, steps, depth)
    paths.sort(key=lambda path: (len(path.links), -path.confidence, path.subjects))
    return Traversal(tuple(paths), complete)


class _Relations:
    """Reads each belief once, and only those that the walk touches."""

    def __init__(self, lens: Lens, predicates: Sequence[str] | None, direction: str) -> None:
        self._lens = lens
        self._direction = direction
        self._predicates = predicates and {lens.slots.name("", p).predicate for p in predicates}
        self._edges: dict[SlotName, dict[Node, _Edge]] = {}  # By their targets.

    def within(self, start: str, depth: int) -> Steps:
        aliases = self._lens.rules.aliases
        followed: list[tuple[Node, GraphLink, Node]] = []
        names: dict[Node, str] = {}

        def following(step: tuple[Node, str, int]) -> Iterator[tuple[Node, str, int]]:
            node, subject, distance = step
            for link, far, name in self._around(node, subject) if distance < depth else ():
                followed.append((node, link, far))
                names[far] = min(name, names.get(far, name))
                yield far, name, distance + 1

        for _ in walk([(aliases(start), start, 0)], following, lambda step: step[0]):
            pass
        names[aliases(start)] = start
        steps: Steps = defaultdict(list)
        for node, link, far in followed:
            ends = names[aliases(link.subject)], names[aliases(link.other)]
            if ends != (link.subject, link.other):
                link = replace(link, subject=ends[0], other=ends[1])
            steps[names[node]].append((link, names[far]))
        for onward in steps.values():
            onward.sort(key=lambda step: (step[1], step[0].predicate, step[0].subject))
        return steps

    def _around(self, node: Node, subject: str) -> Iterator[tuple[GraphLink, Node, str]]:
        lens = self._lens
        if self._direction != "in":
            for edges in self._read(lens.slot_names(subject=subject)):
                yield from ((edge.link, edge.target, edge.link.other) for edge in edges.values())
        if self._direction != "out":
            slots = {
                lens.slots.name(op.subject, op.predicate)
                for name in node
                for scope in lens.scopes
                for op in unjudged_relations_to(lens.replica.db, name, lens.space, scope)
            }
            for edges in self._read(slots):
                if edge := edges.get(node):
                    yield edge.link, edge.source, edge.link.subject

    def _read(self, slots: Iterable[SlotName]) -> Iterator[dict[Node, _Edge]]:
        for name in slots:
            if self._predicates is None or name.predicate in self._predicates:
                if name not in self._edges:
                    self._edges[name] = {edge.target: edge for edge in self._believed(name)}
                yield self._edges[name]

    def _believed(self, name: SlotName) -> Iterator[_Edge]:
        aliases = self._lens.rules.aliases
        if (belief := self._lens.belief(name)) is None:
            return
        for held in related(belief):
            link = GraphLink(
                subject=belief.subject,
                predicate=belief.predicate,
                other=held.value,
                confidence=held.confidence,
                markers=value_markers(belief, held),
                origins=held.origins,
                claims=tuple(sorted(held.claims)),
            )
            yield _Edge(aliases(link.subject), aliases(link.other), link)


def _every_path(start: str, steps: Steps, depth: int) -> list[GraphPath] | None:
    """None if there are too many."""
    reached = {far for onward in steps.values() for _, far in onward} - {start}
    paths: list[GraphPath] = []
    waiting, links = [_empty_path(start)], 0
    while waiting:
        path = waiting.pop()
        for link, far in steps.get(path.end, ()) if len(path.links) < depth else ():
            if far not in path.subjects:
                paths.append(longer := _extended(path, link, far))
                waiting.append(longer)
                links += len(longer.links)
                if len(paths) > len(reached) + DETOURS_MAX or links > LINKS_MAX:
                    return None
    return paths


def _best_paths(start: str, steps: Steps, depth: int) -> list[GraphPath]:
    """Each path that is surer than every shorter one to its end. No cycle can make one surer."""
    paths: list[GraphPath] = []
    level, surest, links = {start: _empty_path(start)}, {start: 1.0}, 0
    for length in range(1, depth + 1):
        shorter, level = level, {}
        for path in shorter.values():
            for link, far in steps.get(path.end, ()):
                if (confidence := min(path.confidence, link.confidence)) > surest.get(far, -1.0):
                    surest[far], level[far] = confidence, _extended(path, link, far)
        if not level:
            break
        paths += level.values()
        if (links := links + length * len(level)) > LINKS_MAX:
            raise LimitExceeded(
                f"The paths from {start!r:.60} have over {LINKS_MAX:,} links in all.\n"
                f"hint: give a depth under {length}, and go on from the ends."
            )
    return paths


def _empty_path(start: str) -> GraphPath:
    return GraphPath(subjects=(start,), links=(), confidence=1.0, markers=())


def _extended(path: GraphPath, link: GraphLink, far: str) -> GraphPath:
    return GraphPath(
        subjects=(*path.subjects, far),
        links=(*path.links, link),
        confidence=min(path.confidence, link.confidence),
        markers=tuple(sorted({*path.markers, *link.markers})),
    )
