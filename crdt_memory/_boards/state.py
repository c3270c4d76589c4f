"""One board as one scope reads it, kept up to date from the log's feed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from crdt_memory._beliefs.batch import Batch
from crdt_memory._beliefs.lens import Lens
from crdt_memory._errors import LimitExceeded
from crdt_memory._model.board_edits import judge
from crdt_memory._model.op import Op
from crdt_memory._model.source import tag
from crdt_memory._store.feed import LogChanges
from crdt_memory._store.queries.boards import changes_board_or_erasure, unjudged_board_ops
from crdt_memory._store.replica import Replica

from .clients import EDITS_MAX, NoFreeClientId
from .merging import Merger
from .placing import Layout, Placed


class BoardKey(NamedTuple):
    space: str
    scope: bytes
    board: bytes


class BoardState:
    """New edits are merged into what is there. Yjs cannot take an update back, so whatever changes
    the verdict on an old edit (an erasure, a revocation, a policy) asks for a new state."""

    def __init__(self, replica: Replica, key: BoardKey) -> None:
        self._replica = replica
        self._key = key
        self.layout, self.merger = Layout(), Merger()
        self.shown: list[Op] = []  # The texts that count, as they were placed.
        self.version = object()  # Another object after each change.
        self._edits: set[bytes] = set()
        self._texts: defaultdict[bytes, list[Op]] = defaultdict(list)  # By the edit they name.
        self._numbers: set[int] = set()
        self._drafted = 0  # How many of the batch's ops it has taken in.

    @property
    def placed(self) -> dict[bytes, Placed]:
        return self.layout.placed

    def advance(self, changes: LogChanges) -> bool:
        space, scope, board = self._key
        if (
            changes.policy_changed
            or not self._numbers.isdisjoint(changes.changed)
            or changes_board_or_erasure(changes, tag(board))
        ):
            return False
        arrived = unjudged_board_ops(changes, space, scope, tag(board))
        if not self._edits.isdisjoint(name for op in arrived for name in (op.edit, *op.dead)):
            return False
        if arrived:
            self._absorb(Lens(self._replica, space, scope), arrived)
        return True

    def add_drafts(self, lens: Lens, batch: Batch) -> None:
        """Take in a batch's edits, which are not in the log. The state must be that batch's own."""
        self._absorb(lens, [batch.ops[draft.id] for draft in batch.drafts[self._drafted :]])
        self._drafted = len(batch.drafts)

    def _absorb(self, lens: Lens, ops: Sequence[Op]) -> None:
        ops = [op for op in ops if op.board == self._key.board]
        if not ops:
            return
        self.version = object()
        self._numbers.update(op.n for op in ops)
        for op in ops:
            if op.kind == "text":
                self._texts[op.edit].append(op)
        edits = [op for op in ops if op.kind == "edit"]
        self._edits.update(op.id for op in edits)
        if len(self._edits) > EDITS_MAX:
            raise LimitExceeded(
                f"This board is over the limit of {EDITS_MAX:,} edits.\nhint: start another."
            )
        new, cut = self.layout.add((e, judge(lens, e, self._texts.pop(e.id, ()))) for e in edits)
        self.shown += (edit.verdict.text for edit in new if edit.verdict.text)
        try:
            self.merger.add(new, cut)
        except NoFreeClientId:
            everything = list(self.placed.values())
            self.merger = Merger()
            self.merger.add(everything, [edit for edit in everything if edit.cuts])
