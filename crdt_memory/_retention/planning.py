"""From the ops that may go to a checkpoint: which entries go whole, and which lose some bodies."""

from collections import Counter
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from functools import cache, partial

from crdt_memory._model.op import Op, Status
from crdt_memory._model.replacement.links import TOMBSTONE_MARKS
from crdt_memory._model.retention.selection import History, select
from crdt_memory._model.retention.slots import Times
from crdt_memory._store import dropping
from crdt_memory._store.bridged import bridged
from crdt_memory._store.queries import retention as queries
from crdt_memory._store.queries.retention import EntryShape
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.checkpoint_ops import ChainLink, DroppedOps, fingerprint, parts_of
from crdt_memory_integrity.entry import COMMITMENT_BYTES, ERASABLE, op_ids
from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.ops import Body

from .revocations import Revocations

_ENTRY_BYTES = 260  # A header and a signature.


@dataclass(slots=True)
class Plan:
    """One space's next checkpoint. Entries and bodies are by author."""

    space: str
    cutoff: int
    tombstones: dict[bytes, str]
    entries: dict[bytes, list[ChainLink]] = field(default_factory=dict)
    bodies: dict[bytes, list[DroppedOps]] = field(default_factory=dict)
    ops: set[bytes] = field(default_factory=set)
    bytes: int = 0

    @property
    def entry_count(self) -> int:
        return sum(map(len, self.entries.values()))

    def parts(self) -> list[Body]:
        """Without `before` and `parts`. With nothing to drop, there are none."""
        kept = {s: [i for i, of in self.tombstones.items() if of == s] for s in TOMBSTONE_MARKS}
        drops_some = self.entries or self.bodies
        return parts_of(self.space, self.entries, self.bodies, kept) if drops_some else []


def plan(
    replica: Replica, space: str, history: int, on_op: Callable[[], None] = lambda: None
) -> Plan:
    """What has been dead for `history` microseconds. Call it inside a transaction."""
    db, cutoff = replica.db, replica.world.now() - history
    # By this replica's clock too, or a backdated write could take away the time to roll it back.
    recent = {n for each in (space, CONTROL) for n in queries.arrived_after(db, each, cutoff)}

    def every_op() -> Iterator[Op]:
        for op in queries.unjudged_in_space(db, space):
            on_op()
            yield op

    held = history_of(replica, space, cutoff, recent)
    going, tombstones = select(held, every_op())
    found = Plan(space, cutoff, tombstones)
    gone = queries.ids_of_status(db, space, Status.DROPPED)
    for author in sorted({head.author for head in replica.log.heads(space)}):
        _add_chain(replica, found, author, going, gone)
    if Revocations(replica, space, held.times.is_old).void_checkpoints_are_settled():
        _add_lost(replica, found)
    found.bytes += queries.payload_bytes(db, list(found.ops))
    return found


def history_of(replica: Replica, space: str, cutoff: int, recent: Container[int]) -> History:
    """`recent` has the numbers of the ops that arrived after the cutoff."""

    def is_old(op: Op) -> bool:
        return op.time <= cutoff and op.n not in recent

    is_settled = cache(Revocations(replica, space, is_old).is_settled)
    return History(
        space=space,
        source=replica.unjudged,
        rules=replica.rules(),
        times=Times(replica.world.now(), cutoff, is_old),
        is_long_void=lambda op: is_settled(op.author),
        was_dropped=partial(dropping.was_dropped, replica.db),
    )


def _add_chain(
    replica: Replica, found: Plan, author: bytes, going: set[bytes], gone: set[bytes]
) -> None:
    entries = queries.entries_of_chain(replica.db, found.space, author)
    heads = {head.hash for head in replica.log.heads(found.space, author)}
    named, children = replica.control().last_accepted, Counter(e.parent for e in entries)
    for entry in entries:
        ids = op_ids(author, found.space, entry.commitments)
        # Sync compares heads, revocations name theirs, and two children of one parent prove a fork.
        stays = entry.hash in heads or entry.hash in named or children[entry.parent] > 1
        if not stays and all(op_id in going or op_id in gone for op_id in ids):
            link = ChainLink(entry.position, fingerprint(entry.hash), fingerprint(entry.parent))
            found.entries.setdefault(author, []).append(link)
            found.ops.update(op_id for op_id in ids if op_id not in gone)
            found.bytes += _ENTRY_BYTES + COMMITMENT_BYTES * sum(op_id in gone for op_id in ids)
        else:
            _add_bodies(found, author, entry, {at: i for at, i in enumerate(ids) if i in going})


def _add_bodies(found: Plan, author: bytes, entry: EntryShape, ids: dict[int, bytes]) -> None:
    if indexes := [at for at in ids if entry.commitments[at].startswith(ERASABLE)]:
        dropped = entry.position, fingerprint(entry.hash), indexes
        found.bodies.setdefault(author, []).append(dropped)
        found.ops.update(ids[at] for at in indexes)


def _add_lost(replica: Replica, found: Plan) -> None:
    """Give up what void checkpoints dropped and no peer has sent back."""
    db, space, checkpoints = replica.db, found.space, replica.authority().checkpoints()
    gaps = set(replica.log.gaps(space))
    for of, author in sorted(checkpoints.chains):
        chain = bridged(db, checkpoints, space, author) if of == space else None
        if chain is None or not chain.bridges.void:
            continue
        if holes := chain.trace()[1].holes:
            found.entries.setdefault(author, []).extend(holes)
        emptied = {
            (position, named, index)
            for body in chain.bridges.void
            for position, named, indexes in body.get("ops", {}).get(author, ())
            for index in indexes
        }
        for entry in queries.entries_of_chain(db, space, author) if gaps and emptied else ():
            place = entry.position, fingerprint(entry.hash)
            ids = enumerate(op_ids(author, space, entry.commitments))
            lost = {at: op_id for at, op_id in ids if op_id in gaps and (*place, at) in emptied}
            _add_bodies(found, author, entry, lost)
