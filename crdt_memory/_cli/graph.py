"""Commands that walk the belief graph."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import App

from crdt_memory import NotFound, View
from crdt_memory._internal import arguments
from crdt_memory._internal.text import value_text

from . import wording
from .commands import READ, add
from .options import READING, Reading
from .output import Line, Part, line

if TYPE_CHECKING:
    from networkx import MultiDiGraph

Link = dict[str, Any]
"""An edge's attributes, with its `subject` and `other`."""


def register(app: App) -> None:
    add(app, READ, graph, path, traverse)


def graph(around: str | None = None, *, depth: int = 2, scope: Reading = READING) -> None:
    """Show subjects with their beliefs and links, nearest first.

    `export` writes the graph as GraphML or Mermaid.

    Args:
        around: Only this subject's neighbourhood.
        depth: How many links to follow from it, in either direction.

    Examples:
        crdt-memory graph acme
        crdt-memory graph acme --depth 1 --json
    """
    with scope.view() as view:
        found = view.graph(around=around, depth=depth)
    if around is not None and not found:
        raise _unknown(around)
    subjects = _nearest_first(found, around)
    scope.show(
        {
            "nodes": [{"subject": subject, **found.nodes[subject]} for subject in subjects],
            "edges": [link for subject in subjects for link in _links_from(found, subject)],
        },
        [_subject_tree(found, subject) for subject in subjects] or "Nothing is believed yet.",
    )


def path(start: str, end: str, /, *, depth: int = 6, scope: Reading = READING) -> None:
    """Show the shortest chain of links between two subjects.

    Args:
        start: One subject.
        end: The other.
        depth: The most links to follow, in either direction.

    Examples:
        crdt-memory path dana eu-west
    """
    import networkx

    start, end = arguments.name("subject", start), arguments.name("subject", end)
    with scope.view() as view:
        found = view.graph(around=start, depth=depth)
        if not found:
            raise _unknown(start)
        if end not in found:
            end = _other_name(view, found, end)
    if end not in found:
        raise NotFound(
            f"No chain of up to {depth} links joins {start!r} and {end!r}.\n"
            "hint: raise --depth, or see `crdt-memory graph` around each."
        )
    subjects = networkx.shortest_path(found.to_undirected(as_view=True), start, end)
    links = [_surest_link(found, a, b) for a, b in pairwise(subjects)]
    steps = [
        line("  ", _link_line(link, forwards=link["subject"] == here))
        for here, link in zip(subjects, links, strict=False)
    ]
    scope.show({"subjects": subjects, "edges": links}, [line((subjects[0], "bold")), steps])


def traverse(
    subject: str,
    /,
    *,
    predicate: list[str] | None = None,
    direction: Literal["out", "in", "both"] = "out",
    depth: int = 3,
    any_depth: bool = False,
    get: list[str] | None = None,
    scope: Reading = READING,
) -> None:
    """List every chain of links from a subject, each as sure as its weakest link.

    Args:
        subject: Where the chains start.
        predicate: Follow only this link. Repeat for more.
        direction: Follow links from the subject, to it, or both ways.
        depth: The most links in a chain.
        any_depth: Follow chains to their ends.
        get: Also show this belief about each subject reached. Repeat for more.

    Examples:
        crdt-memory traverse dana
        crdt-memory traverse acme --predicate works_at --direction in --any-depth --get phone
    """
    with scope.view() as view:
        found = view.traverse(
            subject, predicate=predicate, direction=direction, depth=None if any_depth else depth
        )
        if not found and not view.graph(around=subject, depth=0):
            raise _unknown(subject)
        ends = dict.fromkeys(chain.end for chain in found)
        asked = {(end, name): view.get(end, name) for end in ends for name in get or ()}
    chains = str(found).split("\n") if found else ["No link leads that way."]
    answers = [str(belief or f"{end} {name} = ?") for (end, name), belief in asked.items()]
    beliefs = [belief for belief in asked.values() if belief]
    scope.show(
        {"chains": found.paths, "complete": found.complete, "ends": beliefs},
        [line(text) for text in (*chains, *([""] if answers else []), *answers)],
    )


def _unknown(subject: str) -> NotFound:
    return NotFound(
        f"Nothing is believed about {subject!r}.\nhint: `crdt-memory beliefs` lists the subjects."
    )


def _other_name(view: View, found: MultiDiGraph[str], subject: str) -> str:
    """The graph shows a subject under one of its aliases. A link that both graphs hold names it."""
    near = view.graph(around=subject, depth=1)
    if not near:
        raise _unknown(subject)
    ends = {tuple(facts["claims"]): (a, b) for a, b, facts in found.edges(data=True)}
    for a, b, facts in near.edges(data=True):
        if subject in (a, b) and (same := ends.get(tuple(facts["claims"]))):
            return same[0] if a == subject else same[1]
    return subject


def _nearest_first(found: MultiDiGraph[str], around: str | None) -> list[str]:
    import networkx

    if around is None:
        return list(found)
    distances = networkx.single_source_shortest_path_length(
        found.to_undirected(as_view=True), arguments.name("subject", around)
    )
    return sorted(found, key=lambda subject: (distances.get(subject, 0), subject))


def _links_from(found: MultiDiGraph[str], subject: str) -> list[Link]:
    edges = found.out_edges(subject, data=True)
    return [{"subject": subject, "other": other, **facts} for _, other, facts in edges]


def _surest_link(found: MultiDiGraph[str], a: str, b: str) -> Link:
    links = [*_links_from(found, a), *_links_from(found, b)]
    between = (link for link in links if {link["subject"], link["other"]} == {a, b})
    return max(between, key=lambda link: link["confidence"])


def _subject_tree(found: MultiDiGraph[str], subject: str) -> Iterator[Line]:
    branches = [
        line(f"{predicate} = {', '.join(map(value_text, held['values'])) or '?'}", _standing(held))
        for predicate, held in found.nodes[subject]["beliefs"].items()
    ]
    branches += [_link_line(link, forwards=True) for link in _links_from(found, subject)]
    yield line((subject, "bold"))
    for number, branch in enumerate(branches, 1):
        yield line(("└─ " if number == len(branches) else "├─ ", "dim"), branch)


def _link_line(link: Link, *, forwards: bool) -> Line:
    if forwards:
        return line(f"{link['predicate']} → ", (link["other"], "cyan"), _standing(link))
    return line(f"{link['predicate']} ← ", (link["subject"], "cyan"), _standing(link))


def _standing(facts: dict[str, Any]) -> Line:
    marked: list[Part] = [" ", wording.markers(facts["markers"])] if facts["markers"] else []
    return line(" (", wording.confidence(facts["confidence"]), ")", *marked)
