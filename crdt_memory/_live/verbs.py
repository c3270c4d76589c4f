"""A view's verbs for watching and mirroring, and its `aio` attribute."""

from typing import TYPE_CHECKING, Any, Self, overload

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._store import arguments

from .watch import Watch

if TYPE_CHECKING:
    from pycrdt import Doc

    from crdt_memory._memory import Memory

    from .aio import AsyncMemory, AsyncView


class _Aio:
    """The same verbs, awaitable under asyncio and trio."""

    @overload
    def __get__(self, view: None, owner: object = None) -> Self: ...
    @overload
    def __get__(self, view: "Memory", owner: object = None) -> "AsyncMemory": ...
    @overload
    def __get__(self, view: "LiveVerbs", owner: object = None) -> "AsyncView": ...
    def __get__(self, view: Any, owner: object = None) -> Any:
        if view is None:
            return self
        # These are built from `View`, which is built from this module.
        from crdt_memory._memory import Memory

        from .aio import AsyncMemory, AsyncView

        return AsyncMemory(view) if isinstance(view, Memory) else AsyncView(view)


class LiveVerbs:
    _viewpoint: Viewpoint

    aio = _Aio()

    def watch(self, *, since: str | None = None, subject: str | None = None) -> Watch:
        """This view's changes from now on, whichever process or peer they come from.

        `since` is an earlier cursor of this replica, or "start" for all that it holds. `subject`
        keeps what is about that subject, and what cannot say: `erased`, `policy` and `reset`.
        """
        subject = None if subject is None else arguments.name("subject", subject)
        return Watch(self._viewpoint, since, subject)

    def yjs_mirror(self) -> "Doc[Any]":
        """A live, one-way copy of this view, for any Yjs client.

        `doc["beliefs"][subject]` is a plain object by predicate, and `doc["boards"][name]` a text.
        Nothing written to it reaches the memory. It stops when it is dropped or the memory closes.
        """
        from .mirror import MirrorDoc

        return MirrorDoc(self._viewpoint)
