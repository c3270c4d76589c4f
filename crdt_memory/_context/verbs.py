"""A view's verbs that prepare a prompt."""

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._recall import request
from crdt_memory._recall.handoff import DEFAULT_BUDGET
from crdt_memory._recall.records import Recall

# The work is imported on first use: compiling its patterns would slow every `import crdt_memory`.


class ContextVerbs:
    _viewpoint: Viewpoint

    def context(self, query: str, *, budget: int | None = None) -> Recall:
        """What to put in the prompt before answering, in `budget` tokens: 2,000 by default.

        First the user's standing instructions, preferences and constraints, whatever the query.
        Then the disputes and open questions that bear on it, lessons, and what is relevant to it.
        """
        from .assembly import context

        budget = request.budget_of(budget, self._viewpoint.profile)
        budget = DEFAULT_BUDGET if budget is None else budget
        return context(self._viewpoint, request.query_text(query), budget)
