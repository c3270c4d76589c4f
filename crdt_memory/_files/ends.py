"""The ends that an export must state, because the claims that set them may not reach the copy.

    Acme from 2020 <- Globex from 2022, expired        exported: Acme from 2020 to 2022

A successor that is exported for good needs no such help, and retracting it in the copy then
restores the claim before it, as it does here.
"""

from datetime import datetime

from crdt_memory._beliefs.lens import Lens
from crdt_memory._model.op import Op
from crdt_memory._model.replacement.slots import SlotName
from crdt_memory._model.replacement.statuses import (
    ENDED,
    FUTURE,
    LIVE,
    PROPOSED,
    ClaimStatuses,
    start_of,
)
from crdt_memory._store.arguments import to_datetime


class ImpliedEnds:
    """Use it only as long as its lens."""

    def __init__(self, lens: Lens) -> None:
        self._lens = lens
        self._by_slot: dict[SlotName, dict[bytes, datetime]] = {}

    def of(self, op: Op) -> datetime | None:
        """None if the claim's own `valid_to` will do."""
        if op.kind != "claim" or (op.valid_from is None and not op.cover):
            return None
        name = self._lens.slots.name(op.subject, op.predicate)
        if name not in self._by_slot:
            self._by_slot[name] = self._in_slot(name)
        return self._by_slot[name].get(op.id)

    def _in_slot(self, name: SlotName) -> dict[bytes, datetime]:
        lens, slot = self._lens, self._lens.slot(name, history=True)

        def lasts(op: Op) -> bool:
            status = slot.status[op.id]
            is_past = status == ENDED and not op.action and op.id not in slot.named
            # One that has an expiry is passed over by an import that comes after it.
            return op.expires is None and (is_past or status in (LIVE, FUTURE, PROPOSED))

        lasting = list(filter(lasts, slot.ops))
        if len(lasting) == len(slot.ops):
            return {}
        here, copy = (
            ClaimStatuses(lens, ops, slot.definition, lens.when, tips=False)
            for ops in (slot.ops, lasting)
        )
        return {
            op.id: to_datetime(int(end))
            for op in slot.ops
            if start_of(op) < (end := here.end_of(op)) < copy.end_of(op)
        }
