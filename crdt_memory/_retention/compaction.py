"""`compact`: sign a checkpoint for each space that has a `history`, then shrink the file.

Each space is planned on a snapshot, while others go on writing. Signing its checkpoint and dropping
what that names are one transaction, and shrinking another, so a kill or a full disk loses nothing.
"""

from collections.abc import Callable
from itertools import count

from crdt_memory._model.policy import RETAIN
from crdt_memory._store import shrinking
from crdt_memory._store.queries import replication
from crdt_memory._store.queries import retention as queries
from crdt_memory._store.records import Progress
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.names import CONTROL, PRIVATE

from .planning import Plan, plan
from .records import CompactReport

_OPS_PER_REPORT = 1000


def compact(replica: Replica, dry_run: bool, progress: Progress | None) -> CompactReport:
    db, histories = replica.db, retained_spaces(replica)
    size_before = shrinking.sizes(db)[0]
    with db.read():
        ops = sum(queries.count_ops(db, space) for space in histories)
    # Reading the ops is about half of the work, and the rest reports nothing until it is done.
    total, done = 2 * ops + 1, count(1)

    def on_op() -> None:
        if (read := next(done)) % _OPS_PER_REPORT == 0 and progress:
            progress(min(read, ops), total)

    plans = [checkpoint(replica, s, h, on_op, dry_run=dry_run) for s, h in histories.items()]
    if progress:
        progress(total - 1 - ops // 4, total)
    if not dry_run and replica.path:
        shrinking.shrink(db)
    if progress:
        progress(total, total)
    return CompactReport(
        ops=sum(len(each.ops) for each in plans),
        entries=sum(each.entry_count for each in plans),
        dead_bytes=sum(each.bytes for each in plans),
        size_before=size_before,
        size_after=size_before if dry_run else shrinking.sizes(db)[0],
        dry_run=dry_run,
    )


def retained_spaces(replica: Replica) -> dict[str, int]:
    """The `history` of each space for which this agent may sign a checkpoint."""
    with replica.db.read():
        rules = replica.rules()
        if not (rules.topic(RETAIN) and rules.is_admin(replica.key.public)):
            return {}
        spaces = sorted(set(replica.log.spaces()) - {CONTROL, PRIVATE})
    return {space: history for space in spaces if (history := rules.history(space)) is not None}


def checkpoint(
    replica: Replica, space: str, history: int, on_op: Callable[[], None], *, dry_run: bool = False
) -> Plan:
    db = replica.db
    with db.read():
        last_op, end = replica.log.cursor().op, replication.log_end(db)
        found = plan(replica, space, history, on_op)
    if dry_run or not (found.entries or found.bodies):
        return found
    with db.write():
        cited = (i for op in queries.unjudged_citing_since(db, last_op) for i in op.because)
        if replication.log_end(db)._replace(entry=end.entry) != end or found.ops & set(cited):
            if (latest := retained_spaces(replica).get(space)) is None:
                return Plan(space, found.cutoff, {})
            found = plan(replica, space, latest)
        _sign(replica, found)
    return found


def _sign(replica: Replica, found: Plan) -> None:
    if not (bodies := found.parts()):
        return
    drafts = [replica.draft(CONTROL, body) for body in bodies[:-1]]
    parts = {"parts": [draft.id for draft in drafts]} if drafts else {}
    last = replica.draft(CONTROL, {**bodies[-1], **parts, "before": found.cutoff})
    replica.append(CONTROL, [*drafts, last])
