"""One board as one scope reads it, kept up to date from the log's feed."""

from collections import defaultdict
from collections.abc import Sequence

from crdt_memory._beliefs.batch import Batch
from crdt_memory._beliefs.lens import Lens
from crdt_memory._errors import LimitExceeded
from crdt_memory._model.op import Op
from crdt_memory._model.policy import Rules
from crdt_memory._model.source import tag
from crdt_memory._store.columns import among
from crdt_memory._store.feed import Cursor

from .clients import EDITS_MAX, Crowded
from .merging import Merger
from .placing import Layout, Placed
from .verdicts import judge


class BoardState:
    """New edits are merged into what is there. Yjs cannot take an update back, so whatever changes
    the verdict on an old edit (an erasure, a revocation, a policy) starts the merge again."""

    def __init__(self, board: bytes) -> None:
        self._board = board
        self._cursor = Cursor()
        self._rules: Rules | None = None
        self._drafted = 0  # How many of the batch's ops it has taken in.
        self._clear()

    @property
    def placed(self) -> dict[bytes, Placed]:
        return self.layout.placed

    def refresh(self, lens: Lens, batch: Batch | None) -> None:
        """Catch up with the log, and with a batch's edits, which are not in it yet."""
        now = lens.replica.log.cursor()
        if lens.rules is not self._rules or not self._advance(lens, now):
            self._clear()
            self._absorb(lens, self._stored(lens))
        if batch is not None:
            self._absorb(lens, [batch.ops[draft.id] for draft in batch.drafts[self._drafted :]])
            self._drafted = len(batch.drafts)
        self._cursor, self._rules = now, lens.rules

    def _clear(self) -> None:
        self.layout, self.merger = Layout(), Merger()
        self.shown: list[Op] = []  # The texts that count, as they were placed.
        self._edits: set[bytes] = set()
        self._texts: defaultdict[bytes, list[Op]] = defaultdict(list)  # By the edit they name.
        self._numbers: set[int] = set()
        self._drafted = 0

    def _advance(self, lens: Lens, now: Cursor) -> bool:
        """Take in what arrived. False if that is not enough."""
        since = self._cursor
        if now == since:
            return True
        if now.generation != since.generation or self._revised(lens, now):
            return False
        where = "n > ? AND +space = ? AND (kind = 'erase' OR +topic = ? AND +scope IN (x'', ?))"
        arrived = lens.load(where, since.op, lens.space, tag(self._board), lens.scope)
        named = (name for op in arrived for name in (op.body.get("edit"), *op.body.get("dead", ())))
        if not self._edits.isdisjoint(named):
            return False
        self._absorb(lens, arrived)
        return True

    def _revised(self, lens: Lens, now: Cursor) -> bool:
        """Whether one of the board's ops, or an erasure, was voided, restored, erased or filled."""
        changed = lens.replica.log.changed(self._cursor, now)
        query = "SELECT 1 FROM ops WHERE n IN carray(?) AND (+topic = ? OR kind = 'erase') LIMIT 1"
        return bool(changed) and (
            not self._numbers.isdisjoint(changed)
            or lens.replica.db.row(query, among(changed), tag(self._board)) is not None
        )

    def _stored(self, lens: Lens) -> list[Op]:
        where = "space = ? AND scope IN (x'', ?) AND topic = ? AND predicate = ''"
        ops = lens.load(where, lens.space, lens.scope, tag(self._board))
        return sorted(ops, key=lambda op: op.n)

    def _absorb(self, lens: Lens, ops: Sequence[Op]) -> None:
        ops = [op for op in ops if op.body.get("board") == self._board]
        self._numbers.update(op.n for op in ops)
        for op in ops:
            if op.kind == "text":
                self._texts[op.body["edit"]].append(op)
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
        except Crowded:
            everything = list(self.placed.values())
            self.merger = Merger()
            self.merger.add(everything, [edit for edit in everything if edit.cuts])
