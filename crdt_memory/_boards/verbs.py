"""A view's verbs for boards and the Yjs mirror."""

from typing import TYPE_CHECKING, Any

from crdt_memory._beliefs.viewpoint import Viewpoint

from .board import Board
from .listing import board_names

if TYPE_CHECKING:
    from pycrdt import Doc


class BoardVerbs:
    _viewpoint: Viewpoint

    def board(self, name: str) -> Board:
        """The text with this name that agents edit together. It is empty until its first edit."""
        return Board(self._viewpoint, name)

    def boards(self) -> list[str]:
        """The names of the boards that this view can see, in order."""
        with self._viewpoint.read() as lens:
            return board_names(lens)

    def yjs_mirror(self) -> "Doc[Any]":
        """A live, one-way copy of this view, for any Yjs client.

        `doc["beliefs"][subject][predicate]` is a plain object, and `doc["boards"][name]` a text.
        Nothing written to it reaches the memory. It stops when it is dropped or the memory closes.
        """
        from .mirror import MirrorDoc

        return MirrorDoc(self._viewpoint)
