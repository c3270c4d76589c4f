"""A view's verbs for sharing experience safely."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from crdt_memory._beliefs.records import Claim
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import Invalid
from crdt_memory._recall.records import Recall
from crdt_memory._store.replica import Replica

from .records import ActionCheck

# The work is imported on first use: compiling its patterns would slow every `import crdt_memory`.


def check_vouched(replica: Replica, vouched: object, *, has_user: bool) -> bool:
    """Only True vouches: the text "false" from a form must not."""
    if not isinstance(vouched, bool):
        raise Invalid(f"`vouched` cannot be {vouched!r:.60}.\nhint: pass True or False.")
    if vouched and not has_user:
        raise Invalid("Only a user can be vouched for.\nhint: name the user too.")
    if vouched:
        replica.require_level(2, "Vouching")
    return vouched


class LessonVerbs:
    _viewpoint: Viewpoint

    def learn(
        self, request: str, response: str | Mapping[str, Any], *, success: bool = True
    ) -> Claim:
        """Record how a request was answered, and offer that to the fleet.

        In a user's view it reaches other users only once enough of them agree. In an agent's own
        view it is that agent's word, and reaches everybody at once. A failure is never offered.

        `response` is a query, a command, or a tool call: `{"tool": ..., "arguments": {...}}`.
        Prose seldom agrees to the letter, so it is not shared.
        """
        from . import lessons

        return lessons.learn(self._viewpoint, request, response, success)

    def lessons(self, request: str, *, k: int = 4) -> Recall:
        """Responses that worked for requests like this one: the agreed, and this user's own.

        Each hit's text is a response with its values blanked. Nobody's request is returned.
        """
        from . import lessons

        return lessons.lessons(self._viewpoint, request, k)

    def check_action(self, arguments: Any, *, request: str) -> ActionCheck:
        """Which identifiers in a tool call came from neither the request nor a trusted claim.

        `arguments` is a JSON value, or its text. The result is true if there are none.
        """
        from . import actions

        return actions.check_action(self._viewpoint, arguments, request)
