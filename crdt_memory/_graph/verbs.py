"""A view's `graph`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._store import arguments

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
