"""Finding what to erase, and what an erasure leaves behind."""

from collections.abc import Collection, Sequence

from crdt_memory._model.op import Op, Party, Status
from crdt_memory._model.source import tag
from crdt_memory._store.columns import AUTHOR, among
from crdt_memory._store.database import Database
from crdt_memory._store.feed import Cursor
from crdt_memory._store.schema import Link
from crdt_memory_integrity.ops import SCHEMAS

from .ops import UnjudgedOps, select_ops
from .parties import unjudged_of_party

_ERASABLE = "substr(payload, 1, 1) = x'00' AND +space != '@control'"
_EVERY_SPACE = "space IN (SELECT space FROM heads)"
_LINKING = "SELECT source FROM links WHERE target IN carray(?1) AND type ="


class UnjudgedErasureOps(UnjudgedOps):
    """The model's `ErasureSource`."""

    def resting_on(self, op: Op) -> list[Op]:
        return self.linked(op.id, Link.RESTS_ON, op.space)

    def erasures_of(self, op: Op) -> list[Op]:
        query = "SELECT id FROM links CROSS JOIN ops ON n = source WHERE target = ? AND type = ?"
        rows = self._db.rows(f"{query} AND +space = ?", op.id, Link.ERASES, op.space)
        return [found for (op_id,) in rows if (found := self.by_id(op_id))]


def is_erasable(db: Database, op: Op) -> bool:
    return db.row(f"SELECT 1 FROM ops WHERE n = ? AND {_ERASABLE}", op.n) is not None


def unjudged_erasable_of(db: Database, fleet: bytes, party: Party) -> list[Op]:
    """The erasable ops written for a tenant or a user, or on their word, in order of arrival."""
    ops = unjudged_of_party(db, fleet, party)
    return [op for op in ops if op.kind and not SCHEMAS[op.kind].permanent]


def unjudged_on_subject(db: Database, names: Sequence[bytes]) -> list[Op]:
    """The erasable ops that are filed under one of these name hashes, or link to one."""
    # The index leads with space and scope, so this seeks once for each scope that has any op.
    filed = """
        WITH RECURSIVE scopes(space, scope) AS (
            SELECT DISTINCT space, x'' FROM heads
            UNION ALL
            SELECT space, (
                SELECT min(scope) FROM ops WHERE space = scopes.space AND scope > scopes.scope
            ) FROM scopes WHERE scope NOT NULL
        )
        SELECT n FROM scopes CROSS JOIN ops USING (space, scope) WHERE topic IN carray(?2)
    """
    where = f"n IN ({filed} UNION {_LINKING} {Link.MENTIONS:d}) AND {_ERASABLE} ORDER BY n"
    return select_ops(db, where, among(names), among(map(tag, names)))


def numbers_resting_on(db: Database, ids: Collection[bytes]) -> set[int]:
    return {n for (n,) in db.rows(f"{_LINKING} {Link.RESTS_ON:d}", among(ids))} if ids else set()


def unjudged_erased_premises(db: Database, since: Cursor) -> list[Op]:
    """The erased ops that some op rests on, where the erasure or that op is new."""
    citing = "n > ? AND status = 0 AND (+kind = 'erase' OR instr(payload, CAST('because' AS BLOB)))"
    ids = {i for op in select_ops(db, citing, since.op) for i in (*op.because, *op.targets)}
    cited = f"EXISTS (SELECT 1 FROM links WHERE target = id AND type = {Link.RESTS_ON:d})"
    erased = f"+status = {Status.ERASED:d} AND {cited}"
    found = select_ops(db, f"n > ? AND {erased}", since.op)  # It came after its erasure.
    if ids:
        found += select_ops(db, f"id IN carray(?) AND +n <= ? AND {erased}", among(ids), since.op)
    return found


def held_as_private(db: Database, erased: Sequence[Op]) -> set[bytes]:
    """Those of these ops that this replica held with a user, as far as the feed remembers."""
    query = "SELECT op FROM changes WHERE op IN carray(?) AND scope != x'' AND was = 0"
    numbers = {n for (n,) in db.rows(query, among(op.n for op in erased))}
    return {op.id for op in erased if op.n in numbers}


def mark_honoured(db: Database, orders: Sequence[bytes]) -> bool:
    """Record that this agent has carried these orders out. False if it already had."""
    insert = "INSERT OR IGNORE INTO honoured SELECT value FROM carray(?) RETURNING 1"
    return bool(db.rows(insert, among(orders)))


def last_erasures(db: Database, author: bytes) -> list[tuple[str, bytes]]:
    """In each space, the hash of the entry with an agent's latest erasure."""
    # An erasure has no scope, topic or predicate, so the slot index finds them.
    rows = db.rows(
        "SELECT space, max(entry) FROM ops INDEXED BY ops_by_slot"
        f" WHERE {_EVERY_SPACE} AND scope = x'' AND topic IS NULL"
        f" AND kind = 'erase' AND {AUTHOR} = ? GROUP BY space",
        author,
    )
    return [db.row("SELECT space, hash FROM entries WHERE n = ?", entry) for _, entry in rows]


def entries_holding(db: Database, op_ids: Sequence[bytes]) -> list[tuple[str, bytes]]:
    """The space and hash of each op's entry."""
    query = "SELECT ops.space, hash FROM ops CROSS JOIN entries ON entries.n = entry WHERE id = ?"
    return [row for op_id in op_ids for row in db.rows(query, op_id)]
