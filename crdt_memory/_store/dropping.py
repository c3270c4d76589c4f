"""Obeying checkpoints: deleting what they name, in the transaction in which they begin to count.

It leaves the tables as a fold of the remaining entries would, once the fold has done what is
`Owed`. Entries and ops keep their numbers. The last of each is a checkpoint's, and so stays.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from crdt_memory._model.op import Op, Status
from crdt_memory._model.policy import Rules
from crdt_memory._model.replacement.links import TOMBSTONE_MARKS
from crdt_memory_integrity.checkpoints import Chain, Checkpoints, chains_in
from crdt_memory_integrity.entry import op_ids, split_commitments

from . import past_horizon, text_index
from .columns import CLEAR_BODY, among, links_of
from .database import Database
from .queries.ops import select_ops
from .queries.recall import drop_saved_indexes
from .schema import Link

T = TypeVar("T")

_AT_ONCE = 2000
_NAMING = f"({Link.COVERS:d}, {Link.MARKS:d}, {Link.ERASES:d}, {Link.SUPERSEDES:d})"
_IS_NAMED = f"EXISTS (SELECT 1 FROM links WHERE target = id AND type IN {_NAMING})"
_DROPPED_SCHEMA = """
-- The dropped ops that a held one names. Any other id that is not held may be yet to arrive.
CREATE TABLE IF NOT EXISTS local_dropped (id BLOB PRIMARY KEY) WITHOUT ROWID
"""


@dataclass(slots=True)
class Owed:
    """What the fold must work out again."""

    chains: set[Chain] = field(default_factory=set)
    ops: set[bytes] = field(default_factory=set)


def obey(
    db: Database, rules: Rules, earlier: Checkpoints, latest: Checkpoints, now: int | None
) -> Owed:
    """`now` is None in a refold."""
    changed = latest.changed_since(earlier)
    owed = Owed({chain for body in changed for chain in chains_in(body)})
    owed.ops.update(op_id for body in changed for f in TOMBSTONE_MARKS for op_id in body.get(f, ()))
    entries: list[int] = []
    carried: list[bytes] = []
    emptied: list[bytes] = []
    for space, author in sorted(owed.chains):
        bridges = latest.of(space, author)
        assert bridges is not None
        for n, position, entry_hash, parent, joined in db.rows(
            "SELECT n, position, hash, parent, commitments FROM entries"
            " WHERE space = ? AND author = ? AND position <= ? ORDER BY position DESC",
            *(space, author, bridges.last),
        ):
            if bridges.drops(position, entry_hash, parent):
                entries.append(n)
                carried += op_ids(author, space, split_commitments(joined))
            else:
                emptied += bridges.dropped_ids(position, entry_hash, joined)
    gone = _uncarried(db, entries, carried, owed)
    stubs = _numbers(db, emptied, f"status != {Status.DROPPED:d}")
    going = sorted({*gone, *stubs})
    if now is not None:
        past_horizon.note_dropping(db, rules, earlier, latest, going, now)
    _remove_bodies(db, rules, going, owed)
    _delete(db, entries, gone)
    owed.ops.update(stubs.values())
    if earlier.counting - latest.counting:
        _reopen(db, owed)
    owed.ops = set(_numbers(db, list(owed.ops)).values())
    if entries or owed.ops or earlier.counting - latest.counting:
        db.rows("UPDATE state SET generation = generation + 1, scrub = scrub + 1")
        drop_saved_indexes(db)
    return owed


def is_dropped(db: Database, checkpoints: Checkpoints, op: Op) -> bool:
    """Whether a checkpoint takes an op's body from some entry that holds it."""
    if (bridges := checkpoints.of(op.space, op.author)) is None:
        return False
    for position, entry_hash, joined in db.rows(
        "SELECT position, hash, commitments FROM entries WHERE n IN"
        " (SELECT entry FROM ops WHERE n = ?1 UNION SELECT entry FROM repeats WHERE op = ?1)",
        op.n,
    ):
        if op.id in bridges.dropped_ids(position, entry_hash, joined):
            return True
    return False


def was_dropped(db: Database, op_id: bytes) -> bool:
    """False also for an op that was dropped before this replica held one that names it."""
    query = "SELECT 1 FROM local_dropped WHERE id = ?"
    return bool(db.sql.table_exists("main", "local_dropped") and db.row(query, op_id))


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[at : at + _AT_ONCE] for at in range(0, len(items), _AT_ONCE))


def _numbers(db: Database, ids: Sequence[bytes], where: str = "1") -> dict[int, bytes]:
    query = f"SELECT n, id FROM ops WHERE id IN carray(?) AND {where}"
    return dict(row for some in _batches(ids) for row in db.rows(query, among(some)))


def _uncarried(db: Database, entries: list[int], ids: list[bytes], owed: Owed) -> list[int]:
    """The numbers of the ops that no other entry holds. The rest are handed to one that does."""
    if not (ops := _numbers(db, ids)):
        return []
    going = among(entries)
    db.rows("DELETE FROM repeats WHERE entry IN carray(?)", going)
    for n, entry in db.rows("SELECT op, min(entry) FROM repeats GROUP BY op"):
        move = "UPDATE ops SET entry = ? WHERE n = ? AND entry IN carray(?) RETURNING 1"
        if n in ops and db.rows(move, entry, n, going):
            db.rows("DELETE FROM repeats WHERE op = ? AND entry = ?", n, entry)
    query = "SELECT n FROM ops WHERE n IN carray(?) AND entry IN carray(?)"
    gone = {n for (n,) in db.rows(query, among(ops), going)}
    owed.ops.update(op_id for n, op_id in ops.items() if n not in gone)
    return sorted(gone)


def _remove_bodies(db: Database, rules: Rules, numbers: list[int], owed: Owed) -> None:
    """Leave each op a gap, with no link, word or row of another table."""
    if not numbers:
        return

    def unlinked() -> Iterator[Op]:
        for some in _batches(numbers):
            ops = select_ops(db, "n IN carray(?) ORDER BY n", among(some))
            links = [(target, link, op.n) for op in ops for target, link in links_of(rules, op)]
            owed.ops.update(target for target, link, _ in links if link <= Link.ERASES)
            if links:
                delete = "DELETE FROM links WHERE (target, type, source) = (?, ?, ?)"
                db.sql.executemany(delete, links)
            yield from ops

    text_index.remove_all(db.sql, unlinked())
    for table in db.tables_by_op("local_") + db.tables_by_op("derived_"):
        db.rows(f'DELETE FROM "{table}" WHERE op IN carray(?)', among(numbers))
    db.rows(f"{CLEAR_BODY} WHERE n IN carray(?)", among(numbers))


def _delete(db: Database, entries: list[int], ops: list[int]) -> None:
    if ops:
        these = "IN carray(?)"
        db.rows(_DROPPED_SCHEMA)
        named = f"SELECT id FROM ops WHERE n {these} AND {_IS_NAMED}"
        db.rows(f"INSERT OR IGNORE INTO local_dropped {named}", among(ops))
        db.rows(f"DELETE FROM local_dropped WHERE NOT {_IS_NAMED}")
        db.rows(f"DELETE FROM changes WHERE op {these}", among(ops))
        db.rows(f"DELETE FROM ops WHERE n {these}", among(ops))
    if entries:  # Children first, which spares rewriting each one's parent.
        db.sql.executemany("DELETE FROM entry_rows WHERE n = ?", [(n,) for n in entries])


def _reopen(db: Database, owed: Owed) -> None:
    """A checkpoint has turned void, so what it dropped may come back."""
    db.rows("DROP TABLE IF EXISTS local_dropped")
    owed.ops.update(i for (i,) in db.rows("SELECT id FROM ops WHERE status = ?", Status.DROPPED))
