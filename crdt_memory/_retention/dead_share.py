"""How much of a space is dead: what a checkpoint with no `history` could drop now.

The rule is compaction's own. Applying it to every op would make `status` as slow as `compact`, so
in a large space it is applied to a sample, beside the ops that bear on those.
"""

from collections.abc import Iterator

from crdt_memory._model.op import Op
from crdt_memory._model.retention.selection import select
from crdt_memory._model.source import SlotKey, place_of
from crdt_memory._store.queries.erasure import UnjudgedErasureOps
from crdt_memory._store.queries.retention import payload_bytes, unjudged_sample
from crdt_memory._store.replica import Replica

from .planning import history_of

SAMPLE_OPS = 500


def dead_share(replica: Replica, space: str) -> float:
    """Of its bodies' bytes. Exact if it has no more than `SAMPLE_OPS`. Call it in a transaction."""
    db = replica.db
    sample = unjudged_sample(db, space, SAMPLE_OPS)
    if not (size := payload_bytes(db, [op.id for op in sample])):
        return 0.0
    judged = {op.id: op for op in (*sample, *_bearing_on(replica, sample))}
    history = history_of(replica, space, replica.world.now(), recent=())
    going = select(history, judged.values()).ops
    return payload_bytes(db, [op.id for op in sample if op.id in going]) / size


def _bearing_on(replica: Replica, sample: list[Op]) -> Iterator[Op]:
    """What replaces, erases or cites each, its note, and the dated claims that may succeed it."""
    source, rules, dated = UnjudgedErasureOps(replica.db), replica.rules(), set()
    for op in sample:
        citing = source.resting_on(op)
        yield from (*citing, *source.erasures_of(op))
        yield from filter(None, map(source.by_id, op.because[:1]))
        yield from (new for each in (op, *citing) for new in source.replacers_of(each))
        if op.valid_from is not None and (place := place_of(rules, op)):
            dated.add(SlotKey(op.space, op.scope, *place))
    yield from (op for key in dated for op in source.unburied(key))
