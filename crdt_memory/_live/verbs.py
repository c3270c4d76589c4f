"""A view's verbs for watching and mirroring."""

from typing import TYPE_CHECKING, Any

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._store import arguments

from .watch import Watch

if TYPE_CHECKING:
    from pycrdt import Doc


class LiveVerbs:
    _viewpoint: Viewpoint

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
