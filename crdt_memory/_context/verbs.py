"""A view's verbs that prepare a prompt."""

from collections.abc import Callable
from typing import Any

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._conversation.steps import Steps, run
from crdt_memory._recall import request
from crdt_memory._recall.records import Hit, Recall

Summarizer = Callable[[Recall], Any]
"""Plain or async. From the parts, as hits in the order that they happened, to text."""


class ContextVerbs:
    _viewpoint: Viewpoint

    def context(self, query: str, *, budget: int | None = None) -> Recall:
        """What to put in the prompt before answering, in `budget` tokens: 2,000 by default.

        First the user's standing instructions, preferences and constraints, whatever the query.
        Then the disputes and open questions that bear on it, lessons, and what is relevant to it.
        """
        from .assembly import context  # Compiling its patterns would slow every import.

        budget = request.budget_of(budget, self._viewpoint.profile)
        budget = request.DEFAULT_BUDGET if budget is None else budget
        return context(self._viewpoint, request.query_text(query), budget)

    def reflect(
        self, *, about: str | None = None, thread: str | None = None, summarizer: Summarizer
    ) -> Hit | None:
        """A summary of a subject or a thread, which rests on its parts. None if there are none.

        `summarizer`, plain or async, takes a `Recall` and returns text. It is called only if there
        is no summary yet, or that is `stale`. One that lacks a newer part is marked `incomplete`:
        retract it to have it made again.
        """
        return run(self._reflecting(about, thread, summarizer), summarizer)

    def _reflecting(
        self, about: str | None, thread: str | None, summarizer: Summarizer
    ) -> Steps[Hit | None]:
        from .reflection import reflect

        return reflect(self._viewpoint, about, thread, summarizer)
