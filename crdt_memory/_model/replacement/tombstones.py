"""Tombstones: erasing an op must not revive or expose another.

An erased op loses its body, and with it the ids that it replaced, its user and its origin. So the
eraser works out beforehand what hangs on those, and signs the outcome. A *tombstone* is an id in
the erasure's `dead`, and keeps that op replaced. With (x) erased::

    a <- (x)                        a gets a tombstone, or it would be live again
    (x, quarantined) <= b           b rests on x alone, and gets one, or it would surface
    (x, Dana's) <= b                b is Dana's only through x. It is erased too, since anyone
                                    could read it otherwise, and a tombstone leaves it in history.
    (x, a note) <= b, extracted     b is erased too, since it repeats and quotes the note
    a <- b, and b goes with x       a gets none if b is live and only said a again

The eraser may not hold b yet. So the erasure also says which targets were quarantined, by giving
them a tombstone, and which were a user's, by listing them twice. Neither changes what any reader
makes of it. Whoever later holds both b and the erasure finishes the job: see `Eraser.late`.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

from crdt_memory._model.board_edits import judge
from crdt_memory._model.op import STATEMENT_KINDS, Op, Status
from crdt_memory._model.policy import Rules
from crdt_memory._model.reader import Reader
from crdt_memory._model.scopes import board_scopes, scopes_read
from crdt_memory._model.source import OpSource, SlotKey, tag
from crdt_memory._model.walk import walk_ops
from crdt_memory_integrity.control_state import Voice
from crdt_memory_integrity.ops import Body

from .slots import Slot
from .statuses import LIVE, When

_IDS_PER_OP = 1500  # A target may be listed three times, beside as many other tombstones.


class ErasureSource(OpSource, Protocol):
    def resting_on(self, op: Op) -> list[Op]:
        """The ops of its space that have it as a premise."""

    def erasures_of(self, op: Op) -> list[Op]:
        """The erasures of its space that have it as a target."""


@dataclass(frozen=True, slots=True)
class Erasure:
    """What to sign in one space."""

    targets: list[Op]
    tombstones: list[bytes]
    private: set[bytes]  # The targets that were a user's.
    quarantined: set[bytes]

    def bodies(self) -> Iterator[Body]:
        for at in range(0, max(len(self.targets), len(self.tombstones)), _IDS_PER_OP):
            ids = [op.id for op in self.targets[at : at + _IDS_PER_OP]]
            body: Body = {
                "kind": "erase",
                "targets": [*ids, *filter(self.private.__contains__, ids)],
            }
            dead = self.tombstones[at : at + _IDS_PER_OP]
            if dead := [*dead, *filter(self.quarantined.__contains__, ids)]:
                body["dead"] = dead
            yield body


class Eraser:
    """Plans one agent's erasures in one space, on one snapshot."""

    def __init__(
        self, source: ErasureSource, rules: Rules, space: str, agent: Voice, admin: bool, now: int
    ) -> None:
        self._source = source
        self._agent = agent
        self._admin = admin
        self._reader: Callable[[bytes], Reader] = cache(
            lambda scope: Reader(source, rules, space, scope, When(now), dict)
        )
        self._visibility = self._reader(b"").visibility  # The same for every reader.
        self._rules = rules

    def may_erase(self, op: Op) -> bool:
        return self._admin or op.signer == self._agent

    def with_dependents(self, targets: Sequence[Op]) -> list[Op]:
        """The targets, what was extracted from one, and all that one keeps from other users."""

        def exposed(premise: Op) -> list[Op]:
            user = _is_premise(premise) and self._visibility(premise).scope
            return [
                op
                for op in (self._dependents(premise) if user or premise.kind == "note" else ())
                if (user and user not in scopes_read(op.scope))
                or (is_extracted(op, premise) and self.may_erase(op))
            ]

        return list(walk_ops(targets, exposed))

    def plan(
        self,
        targets: Sequence[Op],
        *,
        chosen: Collection[Op] = (),
        private: Collection[Op] = (),
        hidden: Collection[Op] = (),
    ) -> Erasure:
        """Erase the targets, or give a tombstone to those that this agent may not erase.

        Some were `chosen`, and the rest go with those. Premises that are already erased made
        some targets `private`, and `hidden` quarantined.
        """
        erased = [op for op in targets if self.may_erase(op)]
        premises = list(filter(_is_premise, erased))
        quarantined = [op for op in premises if self._visibility(op).quarantined]
        dead = {op.id for op in (*targets, *self._resting_only_on([*quarantined, *hidden]))}
        dead.update(self._replaced_by(erased, chosen), self._kept_deletions(erased))
        hiding = set(private)
        return Erasure(
            targets=erased,
            tombstones=sorted(dead - {op.id for op in erased}),
            private={op.id for op in premises if op in hiding or self._visibility(op).scope},
            quarantined={op.id for op in quarantined},
        )

    def late(self, erased: Sequence[Op], seen_private: Collection[bytes]) -> Erasure:
        """What is left to do about ops that rest on these, and that their eraser did not hold.

        It believes an admin's erasure or this agent's own. Another writer's word could make it
        destroy what that writer may not, so there it goes by `seen_private`: the ids that this
        replica itself held as a user's.
        """
        listed = cache(lambda erasure: (Counter(erasure.targets), set(erasure.dead)))

        def said(premise: Op) -> list[tuple[Counter[bytes], set[bytes]]]:
            return list(map(listed, filter(self._believes, self._source.erasures_of(premise))))

        def was_quarantined(premise_id: bytes) -> bool:
            premise = self._source.by_id(premise_id)
            return premise is not None and any(premise_id in dead for _, dead in said(premise))

        exposed, hidden, extracted = [], [], []
        for premise in erased:
            private = premise.id in seen_private or any(n[premise.id] > 1 for n, _ in said(premise))
            mine = any(each.signer == self._agent for each in self._source.erasures_of(premise))
            for op in self._dependents(premise):
                if private and not op.scope:
                    if self.may_erase(op) or (mine and not self._has_tombstone(op)):
                        exposed.append(op)
                elif op.action and op.because[0] == premise.id and op.signer == self._agent:
                    extracted.append(op)
                elif (
                    self.may_erase(op)
                    and all(map(was_quarantined, op.because))
                    and not self._has_tombstone(op)
                ):
                    hidden.append(op)
        unscoped = list(
            walk_ops(exposed, lambda op: [d for d in self._dependents(op) if not d.scope])
        )
        targets = list(dict.fromkeys([*unscoped, *self.with_dependents(extracted)]))
        return self.plan(targets, private=unscoped, hidden=hidden)

    def _believes(self, erasure: Op) -> bool:
        entitled = erasure.by_admin or erasure.signer == self._agent
        return erasure.status == Status.VALID and entitled

    def _has_tombstone(self, op: Op) -> bool:
        return any(m.kind == "erase" and self._believes(m) for m in self._source.marks_on(op))

    def _dependents(self, premise: Op) -> list[Op]:
        return [op for op in self._source.resting_on(premise) if op.status == Status.VALID]

    def _resting_only_on(self, hidden: Sequence[Op]) -> Iterator[Op]:
        """These, and what no order names and is quarantined through these alone."""
        gone, premises = {op.id for op in hidden}, self._reader(b"").premises

        def surfacing(premise: Op) -> Iterator[Op]:
            for op in self._dependents(premise):
                if not self._rules.quarantines(op) and all(p.id in gone for p in premises(op)):
                    gone.add(op.id)
                    yield op

        return walk_ops(hidden, surfacing)

    def _replaced_by(self, erased: Sequence[Op], chosen: Collection[Op]) -> Iterator[bytes]:
        """What they have replaced, directly or through an op that is hidden."""
        ids = {op.id for op in erased}
        in_notes = {op.id for op in erased if op.action and op.because and op.because[0] in ids}
        in_notes -= {op.id for op in chosen}
        slots = {
            (op.scope, self._reader(op.scope).slots.name_of(op)) for op in erased if op.replaced
        }
        for scope, name in slots:
            if name is None:
                continue
            reader = self._reader(scope)
            slot = reader.slot(name, history=True)
            without = reader.slots.judge(name, [op for op in slot.ops if op.id not in ids])
            going = [op for op in slot.ops if op.id in ids and reader.counts(op)]
            named = {old for op in going for old in op.replaced}
            repeated = _only_repeated(slot, going, in_notes)
            for op in slot.ops:
                revived = op.id in named or op.id not in without.named
                if revived and op.id in slot.named and op.scope == scope and op.id not in repeated:
                    yield op.id

    def _kept_deletions(self, erased: Iterable[Op]) -> Iterator[bytes]:
        """The board edits whose deletes are in force, and must outlive their texts."""
        firm_edits = cache(self._firm_edits)
        for text in erased:
            edit = self._source.by_id(text.edit) if text.kind == "text" else None
            if edit is None or edit.kind != "edit" or not edit.deletes:
                continue
            verdict = judge(self._reader(text.scope), edit, [text])
            cut = (name for name, _, _ in edit.deletes)
            if verdict.text and (
                verdict.firm or firm_edits(text.scope, edit.board).isdisjoint(cut)
            ):
                yield edit.id

    def _firm_edits(self, scope: bytes, board: bytes) -> set[bytes]:
        """An edit that is not firm, and deletes from one of these, is overruled."""
        reader = self._reader(scope)
        keys = (SlotKey(reader.space, each, tag(board), "") for each in board_scopes(scope))
        ops = {op.id: op for key in keys for op in self._source.history(key, None, None)}
        texts: dict[bytes, list[Op]] = {}
        for op in ops.values():
            if op.kind == "text" and op.edit in ops and ops[op.edit].kind == "edit":
                texts.setdefault(op.edit, []).append(op)
        return {edit for edit, some in texts.items() if judge(reader, ops[edit], some).firm}


def is_extracted(op: Op, note: Op) -> bool:
    """Whether the op is a claim as `observe` and `ingest` write them from this note."""
    if note.kind != "note" or op.kind != "claim" or op.because[0] != note.id:
        return False
    return "inferred" in op.markers and op.origin == note.origin


def _only_repeated(slot: Slot, going: Sequence[Op], in_notes: Collection[bytes]) -> set[bytes]:
    """The changes that still hold, and were replaced only by repeats that go with a note."""
    said = {op.id: slot.definition.content(op) for op in slot.ops if op.action}
    holding = {said[op.id] for op in going if op.id in in_notes and slot.status[op.id] == LIVE}
    changed = {
        old
        for op in going
        for old in op.replaced
        if op.id not in in_notes or said[op.id] != said.get(old)
    }
    return {op_id for op_id, content in said.items() if content in holding} - changed


def _is_premise(op: Op) -> bool:
    """Whether it passes its user and its quarantine on to what rests on it."""
    return op.status == Status.VALID and op.kind in STATEMENT_KINDS
