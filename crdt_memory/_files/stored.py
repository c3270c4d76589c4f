"""What the replica already holds, as importing, reconciling and exporting need to see it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from crdt_memory._beliefs.lens import Lens
from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._model.in_force import in_force, is_buried, revived
from crdt_memory._model.op import Op, name_hash, signer_id
from crdt_memory._model.reader import Reader
from crdt_memory._model.replacement.slots import Slot, SlotName
from crdt_memory._model.source import tag, value_tag
from crdt_memory._store.arguments import to_datetime
from crdt_memory._store.database import Database
from crdt_memory._store.queries.files import unjudged_unkeyed_notes

from . import identity
from .ends import ImpliedEnds
from .rows import ClaimRow, Row
from .staging import Stage, Staged

PageQuery = Callable[[Database, str, int], list[Op]]
"""Gives a space's next ops after the one with this number."""


def unjudged_pages(viewpoint: Viewpoint, query: PageQuery, after: int = 0) -> Iterator[list[Op]]:
    """All that a query gives, less what was replaced long ago and has not come back.

    It keeps no transaction open while the caller has a page.
    """
    replica, last = viewpoint.replica, after
    back: dict[tuple[bytes, SlotName], set[bytes]] = {}  # A slot may span many pages.

    def is_back(lens: Lens, op: Op) -> bool:
        name = lens.slots.name_of(op)
        assert name is not None
        if (op.scope, name) not in back:
            back[op.scope, name] = revived(Lens(replica, op.space, op.scope), name)
        return op.id in back[op.scope, name]

    while True:
        with viewpoint.read() as lens:
            page = query(replica.db, viewpoint.space, last)
            wanted = [op for op in page if not is_buried(op) or is_back(lens, op)]
        if not page:
            return
        if wanted:
            yield wanted
        last = page[-1].n


def is_held(lens: Lens, op: Op) -> bool:
    """Whether a row can repeat the op, and a snapshot that lacks it must retract it.

    It must be in force, now or once quarantines are released. If an order would hide what we write
    about it, only the latter counts, or each round would write the same hidden op again.
    """
    if not lens.rules.orders:
        return in_force(lens, op)
    released = Reader(
        lens.unjudged, lens.rules.without_orders, lens.space, lens.scope, lens.when, dict
    )
    if in_force(released, op):
        return True
    me, now = lens.replica.key.public, lens.when.now
    ours = Op(0, b"", op.space, me, now, op.status, False, op.scope, 0, 0, op.body)
    return in_force(lens, op) and not lens.rules.quarantines(ours)


class Repeats:
    """Finds the op that a row repeats. Such a row is not written again.

    With `outlast_revisions`, a claim that somebody has since revised is news once more.
    """

    def __init__(self, viewpoint: Viewpoint, stage: Stage, *, outlast_revisions: bool) -> None:
        self._viewpoint, self._stage = viewpoint, stage
        self._me = viewpoint.replica.signer()
        self._outlast_revisions = outlast_revisions
        self._indexed: tuple[Slot, dict[bytes, list[Op]]] | None = None

    def survey_notes(self, among: list[Op] | None) -> None:
        """A note with no key is in no slot, so those have to be gone through, once."""
        viewpoint = self._viewpoint
        pages = unjudged_pages(viewpoint, unjudged_unkeyed_notes)
        for page in pages if among is None else [[op for op in among if op.kind == "note"]]:
            with viewpoint.read():
                for op in page:
                    if fingerprint := self._staged_as(op):
                        lens = Lens(viewpoint.replica, viewpoint.space, op.scope)
                        if is_held(lens, op):
                            self._stage.offer_note(fingerprint, op.id)

    def find(self, lens: Lens, staged: Staged) -> bytes | None:
        """The op's id. `lens` must be of the row's user."""
        row = staged.row
        if original := _original(lens, row):
            return original.id
        if not isinstance(row, ClaimRow) and row.key is None:
            return self._stage.take_note(staged.fingerprint)
        for name, op in self._candidates(lens, row):
            if staged.fingerprint in identity.of_op(op, self._me) and (
                is_held(lens, op)
                or self._would_fall_again(lens.slot(name, history=True), op, staged)
            ):
                return op.id
        return None

    def outliving(self, lens: Lens, row: Row) -> list[Op]:
        """The ops that an expired row would repeat but for its expiry, and no other row does."""
        return [
            op
            for _, op in self._candidates(lens, row)
            if identity.same_but_for_expiry(row, op, self._me)
            if not self._staged_as(op) and is_held(lens, op)
        ]

    def _staged_as(self, op: Op, *, after: int = 0) -> bytes | None:
        """The fingerprint of a row that repeats the op."""
        fingerprints = identity.of_op(op, self._me)
        return next((each for each in fingerprints if self._stage.has(each, after=after)), None)

    def _candidates(self, lens: Lens, row: Row) -> Iterator[tuple[SlotName, Op]]:
        """What the row's origin has said in the row's slot."""
        if isinstance(row, ClaimRow):
            name, value = lens.slots.name(row.subject, row.predicate), value_tag(row.value)
        elif row.key is not None:
            name, value = lens.slots.key_name(row.key), None
        else:
            return
        voice = (
            name_hash(lens.rules.fleet, row.origin)
            if row.origin
            else signer_id(lens.rules.fleet, self._me)
        )
        for op in lens.slots.read_history(name, tag(voice), value).ops:
            if op.origin == row.origin:
                yield name, op

    def _would_fall_again(self, slot: Slot, op: Op, staged: Staged) -> bool:
        """Whether a later row of this file replaced it, or a revision that is to be respected."""
        for successor in self._successors(slot).get(op.id, ()):
            if successor.revision and not self._outlast_revisions:
                return True
            content = slot.definition.content
            if slot.definition.many and content(op) != content(successor):
                continue  # It was replaced before the predicate was defined to hold many.
            if self._staged_as(successor, after=staged.n):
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


def _original(lens: Lens, row: Row) -> Op | None:
    """The op that a row was exported from, if it is here and the row has not been edited."""
    try:
        op = lens.unjudged.by_id(bytes.fromhex(row.id)) if row.id else None
    except ValueError:
        return None
    if op is None or op.kind not in ("claim", "note") or op.user != row.user:
        return None
    same = identity.same_but_for_origin(row, op)
    if not same and isinstance(row, ClaimRow) and row.valid_to:
        stated = replace(row, valid_to=None if op.valid_to is None else to_datetime(op.valid_to))
        same = identity.same_but_for_origin(stated, op) and row.valid_to == ImpliedEnds(lens).of(op)
    return op if same and is_held(lens, op) else None
