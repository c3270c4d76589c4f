"""A replica that gets every entry and obeys no checkpoint. A compacted fleet must answer alike.

One thing cannot be the same: an op that a checkpoint's signer had not seen, and that *reaches
behind* it, by undoing or citing what had been settled for longer than `history`. A difference
passes only if such an op bears on the very slot that differs, and each is counted.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from crdt_memory._beliefs.lens import Lens
from crdt_memory._leases.contender import ranked
from crdt_memory._memory import Memory
from crdt_memory._model.op import STATEMENT_KINDS, Op, Status, scope_named
from crdt_memory._model.replacement.statuses import FUTURE, LIVE, PROPOSED
from crdt_memory._model.walk import walk_ops
from crdt_memory._store.queries import inspection
from crdt_memory._store.replica import World
from crdt_memory.testing._agent import Agent
from crdt_memory.testing._agreement import Answers, Who, names_of
from crdt_memory.testing._replicas import blank, decode_once
from crdt_memory_integrity.entry import Entry
from crdt_memory_integrity.names import CONTROL, SHARED
from crdt_memory_integrity.ops import decode_body

from .record import Compaction, Holdings

_SHOWN = (LIVE, PROPOSED, FUTURE)


def present(memory: Memory, users: Iterable[Who]) -> Answers:
    """By reader and op id: each statement that is not dead, what it weighs, and each open lease."""
    found: Answers = {}
    replica = memory._replica
    with replica.db.read():
        ops = inspection.unjudged_of_kinds(replica.db, STATEMENT_KINDS, SHARED)
        for who in dict.fromkeys(users):
            lens = Lens(replica, SHARED, scope_named(replica.fleet, *names_of(who)))
            for op in ops:
                name = lens.slots.name_of(op)
                status = lens.slot(name).status.get(op.id) if name else lens.status(op)
                if status in _SHOWN:
                    weight = lens.tally(name).weights.get(op.id) if name and op.subject else None
                    answer = status, lens.markers(op), weight, bool(lens.archives(op))
                    found[f"{op.id.hex()} for {who}"] = answer
            for place, op in enumerate(ranked(lens, "task")):
                found[f"{op.id.hex()} for {who}"] = "lease", place
    return found


def make_twin(founder: Agent, entries: Sequence[Entry]) -> Memory:
    world = World(now=founder.world.now, decode_entry=_without_checkpoints)
    twin = blank(founder.key, founder.fleet, world)
    twin.awaits_source = True  # So that it writes nothing of its own.
    twin.ingest([entry.encode() for entry in sorted(entries, key=lambda e: e.header.position)])
    return Memory(twin)


def add_tombstones(twin: Memory, dropped: set[bytes], signed: dict[bytes, Op]) -> None:
    """Those that an eraser would have given to what it revives, had it still held that."""
    final, replica = Holdings.of(twin).ops, twin._replica

    def named(op: Op) -> list[Op]:
        passes_on = op.id in final and final[op.id].status != Status.VALID
        return [signed[old] for old in op.replaced if passes_on and old in signed]

    erased = [signed[i] for i, op in final.items() if op.status == Status.ERASED and i in signed]
    if dead := [op.id for op in walk_ops(erased, named) if op.id in dropped and final[op.id].body]:
        replica.awaits_source = False
        body = {"kind": "erase", "targets": [], "dead": dead}
        replica.append(SHARED, [replica.draft(SHARED, body)])


def _without_checkpoints(raw: bytes, fleet: bytes) -> Entry:
    entry = decode_once(raw, fleet)
    if entry.header.space != CONTROL:
        return entry
    bodies = [decode_body(payload or b"", CONTROL) or {} for payload in entry.payloads]
    is_checkpoint = any(body.get("kind") == "checkpoint" for body in bodies)
    return replace(entry, payloads=[None] * len(bodies)) if is_checkpoint else entry


def reaching_behind(
    twin: Memory,
    held: Holdings,
    op_id: bytes,
    compactions: Sequence[Compaction],
    signed: dict[bytes, Op],
) -> str | None:
    """How something that bears on this op reaches behind one of the checkpoints, if it does.

    `held` is the fleet's. `signed` has every op with the body that it had at first.
    """
    final = Holdings.of(twin).ops
    related = {op.id for op in _related(signed, op_id)}
    for done in compactions:
        lost = (i for i in done.ops & related if i not in held.ops or not held.ops[i].body)
        if held.ops[done.checkpoint].status == Status.VOID and any(lost):
            return "a checkpoint rolled back after all had obeyed it"
        if done.cutoff > twin._replica.world.now() and any(_is_dated(signed[i]) for i in related):
            return "an admin's clock ahead by more than history"
    causes = (cause for done in compactions for cause in _causes(done, related, final, signed))
    return next(causes, None)


def _related(signed: dict[bytes, Op], op_id: bytes) -> Iterator[Op]:
    """The ops of its slot, their premises, the ops of those premises' slots, and so on."""

    def slot(op: Op) -> object:
        return (
            (op.subject, op.predicate, op.key, op.name) if op.subject or op.key or op.name else op
        )

    def bearing_on(op: Op) -> list[Op]:
        return [o for o in signed.values() if o.id in op.because or slot(o) == slot(op)]

    return walk_ops([signed[op_id]], bearing_on)


def _causes(
    done: Compaction, related: set[bytes], final: dict[bytes, Op], signed: dict[bytes, Op]
) -> Iterator[str]:
    seen = done.held.ops
    if related.isdisjoint(done.ops):
        return
    marks = {op.id for op in signed.values() if not related.isdisjoint((*op.targets, *op.dead))}
    settled = {i: seen[i] for i in (related | marks) if i in seen and seen[i].time <= done.cutoff}
    premises = {premise for i in related for premise in signed[i].because}
    for op_id, op in settled.items():
        if op_id not in final or final[op_id].status == Status.GAP:
            yield "a write lost with a disk or a revocation"
        elif {op.status, final[op_id].status} == {Status.VALID, Status.VOID}:
            yield "a rollback"
        elif op.status != final[op_id].status == Status.ERASED and (
            op.valid_from is not None or op_id in marks or op_id in premises
        ):
            yield "an erasure of a dated claim, a mark or a premise"
    for op in final.values():
        if op.id in seen:
            continue
        if op.id in related and not done.ops.isdisjoint(op.because):
            yield "a premise cited once it was dead"
        if any(i in done.ops and seen[i].status == Status.VOID for i in op.replaced):
            yield from ["a void op named"] * (op.id in related)
        undone = [settled[i] for i in (*op.targets, *op.dead, *op.replaced) if i in settled]
        dated = [old for old in undone if old.valid_from is not None]
        if dated and (op.kind in ("retract", "erase") or _corrects(op, dated)):
            yield "a dated claim withdrawn"
        if op.id in related and op.action == "deny":
            yield "a dated claim withdrawn"


def _is_dated(op: Op) -> bool:
    return (op.expires, op.valid_from, op.valid_to) != (None, None, None)


def _corrects(op: Op, dated: list[Op]) -> bool:
    return not op.revision and any(old.valid_from == op.valid_from for old in dated)
