"""Finding the names of the boards that a reader can see."""

from collections.abc import Iterator
from math import inf

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.source import tag

from .verdicts import board_name

_TEXTS = "space = ? AND scope = ? AND predicate = '' AND kind = 'text'"


def board_names(lens: Lens) -> list[str]:
    """A board's name is only in its erasable texts, so it goes when the last of them does."""
    found = (_name(lens, scope, topic) for scope in lens.scopes for topic in _topics(lens, scope))
    return sorted({name for name in found if name})


def name_of(lens: Lens, board: bytes) -> str | None:
    """The name behind a hash, if the reader can see any text of that board."""
    return next(filter(None, (_name(lens, scope, tag(board)) for scope in lens.scopes)), None)


def _topics(lens: Lens, scope: bytes) -> Iterator[int]:
    """It steps from each board to the next in the index, so that a long board costs no more."""
    query = f"SELECT topic FROM ops WHERE {_TEXTS} AND topic > ? ORDER BY topic LIMIT 1"
    topic = -inf
    while row := lens.replica.db.row(query, lens.space, scope, topic):
        (topic,) = row
        yield row[0]


def _name(lens: Lens, scope: bytes, topic: int) -> str | None:
    for limit in (1, -1):  # Nearly always, the first text counts.
        for text in lens.load(f"{_TEXTS} AND topic = ? LIMIT ?", lens.space, scope, topic, limit):
            if lens.counts(text) and (name := board_name(lens, text)):
                return name
    return None
