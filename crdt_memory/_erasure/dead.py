"""What an erasure must name beside its targets, lest it come back without them."""

from collections.abc import Sequence

from crdt_memory._beliefs.lens import Lens
from crdt_memory._boards.verdicts import kept_deletions
from crdt_memory._model.op import Op
from crdt_memory._store.replica import Replica
from crdt_memory._store.schema import Link


def kept_dead(replica: Replica, space: str, targets: Sequence[Op]) -> list[bytes]:
    """What the targets have replaced, and would come back without them."""
    erased = {op.id for op in targets}
    dead = kept_deletions(replica, space, targets) | _hidden_only_by(replica, targets)
    done = set()
    for op in targets:
        if "replaces" not in op.body and "supersedes" not in op.body:
            continue
        lens = Lens(replica, space, op.scope)
        name = lens.slots.name_of(op)
        if name is None or (name, op.scope) in done:
            continue
        done.add((name, op.scope))
        slot = lens.slot(name, history=True)
        without = lens.slots.judge(name, [other for other in slot.ops if other.id not in erased])
        named = {
            old
            for gone in slot.ops
            if gone.id in erased and lens.counts(gone)
            for old in gone.replaced
        }
        dead.update(
            other.id
            for other in slot.ops
            if other.id in slot.named and other.scope == op.scope
            if other.id in named or other.id not in without.named
        )
    return sorted(dead - erased)


def _hidden_only_by(replica: Replica, targets: Sequence[Op]) -> set[bytes]:
    """What is quarantined because it rests on the targets, and would surface without them."""
    if not (rules := replica.rules()).orders:
        return set()
    gone, todo = {op.id for op in targets}, list(targets)
    while todo:
        premise = todo.pop()
        for op in replica.unjudged.linked(premise.id, Link.RESTS_ON, premise.space):
            lens = Lens(replica, op.space, op.scope)
            ordered = any(order.hides(rules.fleet, op) for order in rules.orders.values())
            if op.id in gone or ordered or not lens.visibility(op).quarantined:
                continue
            if gone.issuperset(each.id for each in lens.premises(op)):
                gone.add(op.id)
                todo.append(op)
    return gone
