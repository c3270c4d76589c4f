"""A view's verbs for boards."""

from crdt_memory._beliefs.viewpoint import Viewpoint

from .board import Board
from .listing import board_names


class BoardVerbs:
    _viewpoint: Viewpoint

    def board(self, name: str) -> Board:
        """The text with this name that agents edit together. It is empty until its first edit."""
        return Board(self._viewpoint, name)

    def boards(self) -> list[str]:
        """The names of the boards that this view can see, in order."""
        with self._viewpoint.read() as lens:
            return board_names(lens)
