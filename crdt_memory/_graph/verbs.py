"""A view's `graph` and `traverse`."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import Invalid
from crdt_memory._store import arguments

from . import traversal
from .records import Traversal

if TYPE_CHECKING:
    from networkx import MultiDiGraph


class GraphVerbs:
    _viewpoint: Viewpoint

    def graph(self, *, around: str | None = None, depth: int = 2) -> MultiDiGraph[str]:
        """What this view believes, as a networkx graph. It is a copy, and yours to change.

        Nodes are subjects, with their plain `beliefs` by predicate. Edges are the relations that
        are believed, keyed by predicate. Both carry `confidence`, `markers`, `settled`, `origins`
        and `claims`.

        `around` keeps the subjects within `depth` relations of one, in either direction, and reads
        only those. A subject of which nothing is believed gives an empty graph.
        """
        from .build import build_graph

        around = None if around is None else arguments.name("subject", around)
        depth = arguments.whole("depth", depth, least=0)
        with self._viewpoint.read() as lens:
            graph, shown = build_graph(lens, around, depth)
        self._viewpoint.showed(shown)
        return graph

    def traverse(
        self,
        subject: str,
        *,
        predicate: str | Iterable[str] | None = None,
        direction: str = "out",
        depth: int | None = 3,
    ) -> Traversal:
        """Every path of believed relations from a subject, each with its confidence.

        `predicate` keeps to one or several. `direction` is "out", "in" (what relates to this) or
        "both". `depth` is the most links in a path, or None for any number. If the paths are too
        many, `.complete` is false, and they are the shortest and the surest to each subject.
        """
        subject = arguments.name("subject", subject)
        predicates = None
        if predicate is not None:
            given = arguments.several("predicates", predicate)
            predicates = [arguments.name("predicate", name) for name in given]
            if not predicates:
                raise Invalid("No predicate was given.\nhint: name one, or pass None for all.")
        direction = arguments.choice("direction", direction, traversal.DIRECTIONS)
        depth = sys.maxsize if depth is None else arguments.whole("depth", depth, least=0)
        with self._viewpoint.read() as lens:
            found = traversal.traverse(lens, subject, predicates, direction, depth)
        # Each link is the last of some path. The unverified are the likeliest to matter.
        links = sorted((p.links[-1] for p in found), key=lambda x: "unverified" not in x.markers)
        self._viewpoint.showed(bytes.fromhex(claim) for link in links for claim in link.claims)
        return found
