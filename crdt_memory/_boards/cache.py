"""Keeping merged boards between reads, so that a read costs what changed."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from crdt_memory._beliefs.batch import Batch
from crdt_memory._beliefs.lens import Lens
from crdt_memory._errors import CrdtMemoryError, StorageError
from crdt_memory._model.op import NO_USER
from crdt_memory._model.source import tag
from crdt_memory._store.replica import Replica

from .state import BoardState

BOARDS_KEPT = 256

_States = OrderedDict[tuple[str, bytes, bytes], BoardState]


class _Cache:
    """Guarded by the replica's lock, which every transaction holds."""

    def __init__(self, replica: Replica) -> None:
        self.stored: _States = OrderedDict()
        self.batches: WeakKeyDictionary[Batch, _States] = WeakKeyDictionary()


@contextmanager
def merged(lens: Lens, board: bytes, batch: Batch | None = None) -> Iterator[BoardState]:
    """A board as this reader sees it. With a batch, it includes the edits buffered there."""
    cache = lens.replica.service(_Cache)
    if batch is None and lens.scope and not _has_own_edits(lens, board):
        lens = Lens(lens.replica, lens.space, NO_USER)  # Such users can all share one merge.
    states = cache.stored if batch is None else cache.batches.setdefault(batch, OrderedDict())
    key = (lens.space, lens.scope, board)
    if key not in states:
        states[key] = BoardState(board)
    state = states[key]
    states.move_to_end(key)
    if len(states) > BOARDS_KEPT:
        states.popitem(last=False)
    sound = False
    try:
        state.refresh(lens, batch)
        sound = True
        yield state
    except BaseException as error:
        if not (sound and isinstance(error, CrdtMemoryError)):  # A refused edit spoils nothing.
            states.pop(key, None)
        # Yrs reports a broken invariant as a panic, which is no `Exception`.
        if type(error).__name__ != "PanicException":
            raise
        raise StorageError(
            f"pycrdt failed to merge a board: {error}. Its edits are safe in the log.\n"
            "hint: try again; if it fails again, upgrade pycrdt and report it."
        ) from None


def _has_own_edits(lens: Lens, board: bytes) -> bool:
    query = "SELECT 1 FROM ops WHERE space = ? AND scope = ? AND topic = ? LIMIT 1"
    return lens.replica.db.row(query, lens.space, lens.scope, tag(board)) is not None
