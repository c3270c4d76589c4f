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
from ._memories.verbs import MemoryVerbs
from ._recall.verbs import RecallVerbs


class View(
    BeliefVerbs,
    ConversationVerbs,
    RecallVerbs,
    LessonVerbs,
    ContextVerbs,
    MemoryVerbs,
    GraphVerbs,
    BoardVerbs,
    LeaseVerbs,
    LiveVerbs,
    FileVerbs,
):
    """Reads the fleet's memory, its tenant's and its user's. It writes the narrowest of those.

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
        """The user on whose behalf it acts, if any."""
        return self._viewpoint.user

    @property
    def tenant(self) -> str | None:
        """The organisation in which it acts, if any."""
        return self._viewpoint.tenant

    @property
    def aio(self) -> AsyncView:
        """The same verbs, awaitable under asyncio and trio."""
        return AsyncView(self)

    def __repr__(self) -> str:
        tenant = f" tenant={self.tenant!r}" if self.tenant else ""
        return f"<View space={self.space!r}{tenant} user={self.user!r}>"
