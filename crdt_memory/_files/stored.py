"""What the replica already holds, as importing, reconciling and exporting need to see it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._model.op import Op, Status, name_hash
from crdt_memory._model.replacement.links import Cover
from crdt_memory._model.replacement.slots import Slot, SlotName
from crdt_memory._model.replacement.statuses import ENDED, FUTURE, LIVE, PROPOSED, QUARANTINED
from crdt_memory._model.source import tag, value_tag
from crdt_memory._model.values import value_key

from . import identity
from .rows import ClaimRow, Row
from .staging import Stage, Staged

_PAGE_OPS = 250


def pages(viewpoint: Viewpoint, where: str, *arguments: Any) -> Iterator[list[Op]]:
    """The space's valid ops that meet a condition, in order of arrival, a few at a time.

    No transaction is open while the caller has a page. The ops are of every scope and status,
    but for those that were replaced long ago and have not come back.
    """
    # Without the +, SQLite takes the index on space and sorts all of it for every page.
    where = f"n > ? AND +space = ? AND status = ? AND {where} ORDER BY n LIMIT ?"
    last = 0
    revived: dict[tuple[bytes, SlotName], set[bytes]] = {}
    while True:
        with viewpoint.read() as lens:
            page = lens.load(where, last, viewpoint.space, Status.VALID, *arguments, _PAGE_OPS)
            wanted = [op for op in page if op.cover < Cover.BURIED or _is_back(lens, op, revived)]
        if not page:
            return
        if wanted:
            yield wanted
        last = page[-1].n


def _is_back(lens: Lens, op: Op, revived: dict[tuple[bytes, SlotName], set[bytes]]) -> bool:
    """Whether a buried op stands again. Its slot is read once, however many pages it spans."""
    name = lens.slots.name_of(op)
    assert name is not None
    if (op.scope, name) not in revived:
        own = Lens(lens.replica, op.space, op.scope)
        buried = (each for each in own.slot(name).ops if each.cover == Cover.BURIED)
        revived[op.scope, name] = {each.id for each in buried if stands(own, each)}
    return op.id in revived[op.scope, name]


def stands(lens: Lens, op: Op) -> bool:
    """Whether it is still its origin's word: of now, or of a period that its dates give."""
    status = lens.status(op)
    if status == ENDED and (name := lens.slots.name_of(op)):
        return op.id not in lens.slot(name, history=True).named
    return status in (LIVE, FUTURE, PROPOSED)


class Repeats:
    """Finds the op that a row repeats. Such a row is not written again.

    With `outlast_revisions`, a claim that somebody has since revised is news once more.
    """

    def __init__(self, viewpoint: Viewpoint, stage: Stage, *, outlast_revisions: bool) -> None:
        self._viewpoint, self._stage = viewpoint, stage
        self._me = viewpoint.replica.key.public
        self._outlast_revisions = outlast_revisions
        self._indexed: tuple[Slot, dict[bytes, list[Op]]] | None = None

    def survey_notes(self) -> None:
        """A note with no key is in no slot, so those have to be gone through, once."""
        viewpoint = self._viewpoint
        for page in pages(viewpoint, "kind = 'note' AND topic IS NULL"):
            with viewpoint.read():
                for op in page:
                    fingerprint = identity.of_op(op, self._me)
                    if self._stage.has(fingerprint):
                        lens = Lens(viewpoint.replica, viewpoint.space, op.scope)
                        if lens.status(op) in (LIVE, QUARANTINED):
                            self._stage.offer_note(fingerprint, op.id)

    def find(self, lens: Lens, staged: Staged) -> bytes | None:
        """The op's id. `lens` must be of the row's user."""
        row = staged.row
        if original := _original(lens, row):
            return original.id
        if isinstance(row, ClaimRow):
            name, value = lens.slots.name(row.subject, row.predicate), value_tag(row.value)
        elif row.key is not None:
            name, value = lens.slots.key_name(row.key), None
        else:
            return self._stage.take_note(staged.fingerprint)
        voice = name_hash(lens.rules.fleet, row.origin) if row.origin else self._me
        for op in lens.slots.read_history(name, tag(voice), value).ops:
            if op.body.get("origin") != row.origin:
                continue
            if identity.of_op(op, self._me) == staged.fingerprint and (
                stands(lens, op)
                or lens.status(op) == QUARANTINED
                or self._would_fall_again(lens.slot(name, history=True), op, staged)
            ):
                return op.id
        return None

    def _would_fall_again(self, slot: Slot, op: Op, staged: Staged) -> bool:
        """Whether a later row of this file replaced it, or a revision that is to be respected."""
        for successor in self._successors(slot).get(op.id, ()):
            if "revision" in successor.body and not self._outlast_revisions:
                return True
            if slot.definition.many and not _same_value(slot, op, successor):
                continue  # It was replaced before the predicate was defined to hold many.
            if self._stage.has(identity.of_op(successor, self._me), after=staged.n):
                return True
        return False

    def _successors(self, slot: Slot) -> dict[bytes, list[Op]]:
        if self._indexed is None or self._indexed[0] is not slot:
            successors = defaultdict(list)
            for op in slot.ops:
                for old in op.replaced:
                    successors[old].append(op)
            self._indexed = slot, successors
        return self._indexed[1]


def _same_value(slot: Slot, *ops: Op) -> bool:
    return len({value_key(op.body["value"], exact=slot.definition.exact) for op in ops}) == 1


def _original(lens: Lens, row: Row) -> Op | None:
    """The op that a row was exported from, if it is here and the row has not been edited."""
    try:
        op = lens.unjudged.by_id(bytes.fromhex(row.id)) if row.id else None
    except ValueError:
        return None
    if op is None or op.kind not in ("claim", "note") or op.body.get("user") != row.user:
        return None
    same = identity.same_but_for_origin(row, op)
    return op if same and (stands(lens, op) or lens.status(op) == QUARANTINED) else None
