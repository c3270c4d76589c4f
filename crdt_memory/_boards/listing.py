"""Finding the names of the boards that a reader can see."""

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.board_edits import board_name
from crdt_memory._model.source import tag
from crdt_memory._store.queries.boards import board_topics, unjudged_texts


def board_names(lens: Lens) -> list[str]:
    """A board's name is only in its erasable texts, so it goes when the last of them does."""
    found = (
        _name(lens, scope, topic)
        for scope in lens.scopes
        for topic in board_topics(lens.replica.db, lens.space, scope)
    )
    return sorted({name for name in found if name})


def name_of(lens: Lens, board: bytes) -> str | None:
    """The name behind a hash, if the reader can see any text of that board."""
    return next(filter(None, (_name(lens, scope, tag(board)) for scope in lens.scopes)), None)


def _name(lens: Lens, scope: bytes, topic: int) -> str | None:
    for text in unjudged_texts(lens.replica.db, lens.space, scope, topic):
        if lens.counts(text) and (name := board_name(lens, text)):
            return name
    return None
