"""`View`: the everyday verbs, for one space and on one user's behalf."""

from ._beliefs.verbs import BeliefVerbs
from ._beliefs.viewpoint import Viewpoint
from ._boards.verbs import BoardVerbs
from ._context.verbs import ContextVerbs
from ._conversation.verbs import ConversationVerbs
from ._files.verbs import FileVerbs
from ._graph.verbs import GraphVerbs
from ._guard.lesson_verbs import LessonVerbs
from ._leases.verbs import LeaseVerbs
from ._live.aio import AsyncView
from ._live.verbs import LiveVerbs
from ._recall.verbs import RecallVerbs


class View(
    BeliefVerbs,
    ConversationVerbs,
    RecallVerbs,
    LessonVerbs,
    ContextVerbs,
    GraphVerbs,
    BoardVerbs,
    LeaseVerbs,
    LiveVerbs,
    FileVerbs,
):
    """Reads the unscoped claims and its user's own. What it writes, only that user's views see.

    Get one from `Memory.view`. Calls block, and are safe from any thread.
    """

    def __init__(self, viewpoint: Viewpoint) -> None:
        self._viewpoint = viewpoint

    @property
    def space(self) -> str:
        """The space that it reads and writes."""
        return self._viewpoint.space

    @property
    def user(self) -> str | None:
        """The user on whose behalf it acts, or None for the agent's own view."""
        return self._viewpoint.user

    @property
    def aio(self) -> AsyncView:
        """The same verbs, awaitable under asyncio and trio."""
        return AsyncView(self)

    def __repr__(self) -> str:
        return f"<View space={self.space!r} user={self.user!r}>"
