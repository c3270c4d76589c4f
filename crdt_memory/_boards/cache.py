"""Keeping merged boards between calls, so that each costs what changed."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakKeyDictionary

from crdt_memory._beliefs.batch import Batch
from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import CrdtMemoryError, StorageError
from crdt_memory._model.op import NO_USER
from crdt_memory._model.scopes import board_scopes
from crdt_memory._model.source import tag
from crdt_memory._store.feed import LogCache
from crdt_memory._store.queries.boards import has_edits
from crdt_memory._store.replica import Replica

from .state import BoardKey, BoardState

BOARDS_KEPT = 256

_States = LogCache[BoardKey, BoardState]


@dataclass(frozen=True, slots=True)
class Appends:
    """A batch's edits to a board, while they are only appends to one version of it."""

    version: object
    end: tuple[bytes, int]  # The last character: its edit, and its offset there.
    count: int


@dataclass(slots=True)
class Buffered:
    """What one batch has written to boards. Nobody else may read it."""

    states: _States
    edited: dict[bytes, Appends | None] = field(default_factory=dict)  # By board.


class _Cache:
    def __init__(self, replica: Replica) -> None:
        self.stored = _new_states(replica)
        self.batches: WeakKeyDictionary[Batch, Buffered] = WeakKeyDictionary()


def buffered(replica: Replica, batch: Batch) -> Buffered:
    batches = replica.service(_Cache).batches
    return batches.get(batch) or batches.setdefault(batch, Buffered(_new_states(replica)))


@contextmanager
def reading(viewpoint: Viewpoint, board: bytes) -> Iterator[tuple[Lens, BoardState]]:
    """A new snapshot, and a board in it. The lock comes first, so no merge can be ahead of it."""
    lock = viewpoint.replica.service(_Cache).stored.lock
    with lock, viewpoint.read() as lens, merged(lens, board) as state:
        yield lens, state


def merged(lens: Lens, board: bytes) -> AbstractContextManager[BoardState]:
    """A board's stored edits as this reader sees them, locked for the block."""
    # Users with no edits of their own can all share one merge.
    db, scopes = lens.replica.db, board_scopes(lens.scope)[1:]
    last = next((s for s in reversed(scopes) if has_edits(db, lens.space, s, tag(board))), NO_USER)
    key = BoardKey(lens.space, last if last in lens.scopes else lens.scope, board)
    return _current(lens.replica.service(_Cache).stored, key)


@contextmanager
def merged_with(lens: Lens, board: bytes, batch: Batch) -> Iterator[BoardState]:
    """A board with a batch's edits in it. The first call merges the whole board again."""
    states, key = buffered(lens.replica, batch).states, BoardKey(lens.space, lens.scope, board)
    with _current(states, key) as state:
        try:
            state.add_drafts(lens, batch)
        except CrdtMemoryError:
            states.discard(key)
            raise
        yield state


def _new_states(replica: Replica) -> _States:
    return replica.log_cache(partial(BoardState, replica), BOARDS_KEPT)


@contextmanager
def _current(states: _States, key: BoardKey) -> Iterator[BoardState]:
    with states.lock:
        try:
            with states.current(key) as state:
                yield state
        except CrdtMemoryError:  # A refused edit spoils nothing.
            raise
        except BaseException as error:
            states.discard(key)
            # Yrs reports a broken invariant as a panic, which is no `Exception`.
            if type(error).__name__ != "PanicException":
                raise
            raise StorageError(
                f"pycrdt failed to merge a board: {error}. Its edits are safe in the log.\n"
                "hint: try again; if it fails again, upgrade pycrdt and report it."
            ) from None
