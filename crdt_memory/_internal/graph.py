"""The belief graph and its disputes, a bounded piece at a time."""

from crdt_memory._graph import overview
from crdt_memory._graph.neighbourhood import Graph, neighbourhood
from crdt_memory._graph.overview import Disputes
from crdt_memory._view import View

__all__ = ["Disputes", "Graph", "disputes_of", "graph_around"]


def graph_around(view: View, subject: str | None, *, depth: int, limit: int) -> Graph:
    """At most `limit` subjects near one subject, or else near those most recently written."""
    seeds = overview.recent_subjects(view._viewpoint) if subject is None else [subject]
    return neighbourhood(view._viewpoint, seeds, depth=depth, limit=limit)


def disputes_of(view: View, limit: int) -> Disputes:
    """Disputed beliefs, the last written first."""
    return overview.disputes(view._viewpoint, limit)
