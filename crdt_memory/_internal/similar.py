"""The names and notes that a view holds which are like those about to be written."""

from collections.abc import Iterable

from crdt_memory._recall.similar import Similar, similar
from crdt_memory._view import View

__all__ = ["Similar", "similar_to"]


def similar_to(
    view: View, subjects: Iterable[str], *, predicates: Iterable[str] = (), text: str | None = None
) -> Similar:
    """Read each of its hits with `view.claim` before showing it: that records the exposure."""
    return similar(view._viewpoint, subjects, predicates, text)
