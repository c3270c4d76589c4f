"""How far back `as_of` can still reach, once this replica has obeyed a checkpoint.

The checkpoint's admin had held for `history` whatever made the dropped ops dead. This replica may
have learnt of that later, or only now. Until it did, it held them as live::

    admin      a  <- b             cutoff            checkpoint drops a
    here       a                           <- b      so no point before b's arrival can be read
"""

from collections.abc import Iterator, Sequence

from crdt_memory._model import policy
from crdt_memory._model.definitions import UNDEFINED
from crdt_memory._model.op import STATEMENT_KINDS, Op, Status
from crdt_memory._model.policy import Rules
from crdt_memory._model.replacement.links import TOMBSTONE_MARKS
from crdt_memory._model.replacement.statuses import ENDED, REPLACED, RETRACTED, ClaimStatuses, When
from crdt_memory._model.visibility import Viewer
from crdt_memory._model.walk import walk_ops
from crdt_memory_integrity.checkpoints import Checkpoints
from crdt_memory_integrity.names import CONTROL

from . import arrivals
from .columns import among
from .database import Database
from .queries.ops import UnjudgedOps, select_ops
from .schema import Link

_AT_ONCE = 2000
_DROPPED = "dropped.n IN carray(?1) AND +dropped.space = ?2"
_ARRIVAL = "(SELECT arrived FROM entries_by_arrival AS first WHERE first.n = {}.entry)"
_NAMING = (
    "links CROSS JOIN ops AS namer ON namer.n = source AND namer.time <= ?3"
    f" WHERE target = dropped.id AND namer.status = {Status.VALID:d}"
    f" AND type IN ({Link.COVERS:d}, {Link.MARKS:d}, {Link.ERASES:d}, {Link.SUPERSEDES:d})"
)
_PLAIN_REWRITE = (
    f"type = {Link.COVERS:d} AND dropped.cover AND namer.voice = dropped.voice"
    " AND namer.starts IS NULL AND NOT instr(namer.payload, CAST('because' AS BLOB))"
)
_HARMLESS_TOPICS = (policy.CALIBRATION, policy.RETAIN, policy.FORGET, policy.FORGET_TENANT)


def note_dropping(
    db: Database,
    rules: Rules,
    earlier: Checkpoints,
    latest: Checkpoints,
    ops: Sequence[int],
    now: int,
) -> None:
    """Call it while the ops that are to go, given by number, still have their bodies and links."""
    cutoffs: dict[str, int] = {}
    for op_id in latest.counting - earlier.counting:
        if "before" in (body := latest.held[op_id]):
            space, cutoff = str(body["space"]), int(body["before"])
            cutoffs[space] = max(cutoff, cutoffs.get(space, cutoff))
    cited = _spaces_still_citing(db, ops) if ops else set()
    if kept := [op_id for _, op_id in latest.tombstones.keys() - earlier.tombstones.keys()]:
        query = "SELECT n FROM ops WHERE id IN carray(?)"  # They stay, but are said to be dead.
        ops = [*ops, *(n for (n,) in db.rows(query, among(kept)))]
    for space, cutoff in cutoffs.items():
        times = [cutoff, *_last_control_arrival(db, cutoff)]
        times += _last_policy_change(db) if ops else ()
        for at in range(0, len(ops), _AT_ONCE):
            times += _dead_here_since(db, rules, ops[at : at + _AT_ONCE], space, cutoff, now)
        until = now if space in cited else min(max(times), now)
        arrivals.note_unknown_before(db, until, arrivals.COMPACTED, space)
    # A checkpoint that has turned void no longer says which ops it had kept dead.
    for space in {earlier.held[op_id]["space"] for op_id in earlier.counting - latest.counting}:
        arrivals.note_unknown_before(db, now, arrivals.COMPACTED, space)


def _spaces_still_citing(db: Database, ops: Sequence[int]) -> set[str]:
    """An op that the admin had not seen rests on one that goes, and was trusted for it till now."""
    query = (
        "SELECT space FROM ops CROSS JOIN links ON target = id AND type = ?2"
        " WHERE n IN carray(?1) AND source NOT IN carray(?1)"
    )
    return {space for (space,) in db.rows(query, among(ops), Link.RESTS_ON)}


def _last_control_arrival(db: Database, cutoff: int) -> Iterator[int]:
    """A revocation or a policy can make an op dead too."""
    query = "SELECT max(arrived) FROM entries WHERE space = ? AND time <= ?"
    return filter(None, db.row(query, CONTROL, cutoff))


def _last_policy_change(db: Database) -> Iterator[int]:
    """Under the policy before it, what is dropped may have been live. A new order kills nothing."""
    for op in select_ops(db, "space = ? AND kind = 'policy' ORDER BY n DESC", CONTROL):
        topic = op.body["topic"]
        if topic not in _HARMLESS_TOPICS and (topic != policy.QUARANTINE or op.replaces):
            query = f"SELECT {_ARRIVAL.format('ops')} FROM ops WHERE n = ?"
            yield from filter(None, db.row(query, op.n))
            return


def _dead_here_since(
    db: Database, rules: Rules, numbers: Sequence[int], space: str, cutoff: int, now: int
) -> Iterator[int]:
    terms = among(numbers), space, cutoff
    named_at = f"(SELECT max({_ARRIVAL.format('namer')}) FROM {_NAMING})"
    query = f"SELECT max({_ARRIVAL.format('dropped')}), max({named_at}) FROM ops AS dropped"
    yield from filter(None, db.row(f"{query} WHERE {_DROPPED}", *terms))
    doubtful = (
        f"n IN (SELECT n FROM ops AS dropped WHERE {_DROPPED} AND status = {Status.VALID:d}"
        f" AND NOT marked & {sum(TOMBSTONE_MARKS.values())}"
        f" AND (?4 OR NOT EXISTS (SELECT 1 FROM {_NAMING} AND {_PLAIN_REWRITE})))"
    )
    source = UnjudgedOps(db)
    for op in select_ops(db, doubtful, *terms, rules.can_hide):
        if op.kind in (*STATEMENT_KINDS, "open"):
            viewer = Viewer(source, rules, space, op.scope)
            if (since := _named_dead_at(db, viewer, op, cutoff)) is None:
                since = _succeeded_at(db, op, cutoff)
            yield now if since is None else since


def _named_dead_at(db: Database, viewer: Viewer, op: Op, cutoff: int) -> int | None:
    """None unless it has ended by itself, or by held ops that name it. One may not count."""
    source = viewer.source
    if any(end is not None and end <= cutoff for end in (op.expires, op.valid_to)):
        return cutoff

    def beyond(each: Op) -> list[Op]:
        is_firm = each is not op and viewer.counts(each) and viewer.trusted(each)
        return [] if is_firm else [new for new in source.replacers_of(each) if new.time <= cutoff]

    ops = list(walk_ops([op], beyond))
    definition = viewer.rules.definition(op.predicate) if op.subject else UNDEFINED
    statuses = ClaimStatuses(viewer, ops, definition, When(cutoff), tips=False)
    if statuses.status[op.id] not in (REPLACED, ENDED, RETRACTED):
        return None
    query = f"SELECT max({_ARRIVAL.format('ops')}) FROM ops WHERE n IN carray(?)"
    numbers = [each.n for each in (*ops, *viewer.marks(op, "retract", "erase"))]
    return db.row(query, among(numbers))[0] or cutoff


def _succeeded_at(db: Database, op: Op, cutoff: int) -> int | None:
    """When a claim of the same origin arrived that is dated later, and by the cutoff."""
    query = (
        f"SELECT {_ARRIVAL.format('later')} FROM ops AS dropped CROSS JOIN ops AS later"
        " USING (space, scope, topic, predicate, voice) WHERE dropped.n = ?"
        f" AND later.status = {Status.VALID:d} AND NOT (later.marked OR later.cover)"
        " AND later.starts > dropped.starts AND later.starts <= ? ORDER BY later.starts LIMIT 1"
    )
    found = db.row(query, op.n, cutoff)
    return found[0] if found else None
