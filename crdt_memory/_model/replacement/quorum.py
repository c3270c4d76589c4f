"""Quorum rounds: claims with equal value that replace the same things."""

from collections import defaultdict
from collections.abc import Mapping

from crdt_memory._model.definitions import Definition
from crdt_memory._model.op import Op
from crdt_memory._model.visibility import Viewer
from crdt_memory._model.walk import bottom_up


class Rounds:
    """Groups the claims on one predicate that has a quorum.

    "The same things" means the same rounds, not the same ids. Two agents that had each seen a
    different part of the last round therefore still vote together.
    """

    def __init__(
        self,
        viewer: Viewer,
        ops: Mapping[bytes, Op],
        counted: Mapping[bytes, Op],
        definition: Definition,
    ) -> None:
        self._round: dict[bytes, int] = {}
        self._members: defaultdict[int, list[Op]] = defaultdict(list)
        numbers: dict[object, int] = {}

        def below(op: Op) -> list[Op]:
            return [ops[old] for old in op.replaced if old in ops]

        def identify(op: Op) -> int:
            value = definition.key(op.value)
            base = frozenset(self._round.get(old, old) for old in op.replaced)
            key = (value, op.denial, op.scope, viewer.trusted(op), base)
            return numbers.setdefault(key, len(numbers))

        signers = defaultdict(set)
        for op in ops.values():
            number = bottom_up(op, below, identify, self._round)
            self._members[number].append(op)
            if op.id in counted and not op.denial:
                signers[number].add(op.signer)
        self._accepted = {n for n, keys in signers.items() if len(keys) >= definition.quorum}

    def accepted(self, op: Op) -> bool:
        return self._round[op.id] in self._accepted

    def whole(self, op: Op) -> list[Op]:
        """Every claim of this one's round."""
        return self._members[self._round[op.id]]
