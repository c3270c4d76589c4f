"""What the log shows of the code and the clock behind each key, and of level 1."""

from collections import Counter
from collections.abc import Iterable

from crdt_memory._errors import StorageError
from crdt_memory._model.scopes import tenant_in, user_in
from crdt_memory._store.columns import among
from crdt_memory._store.connection import REPAIR_HINT
from crdt_memory._store.database import Database
from crdt_memory._store.schema import Link
from crdt_memory_integrity.entry import Header, decode_header
from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.refusal import Refused

from .fleet import SPACES
from .ops import select_ops

_OF_LEVEL_1 = (
    "status = 0 AND +kind IN ('claim', 'note', 'experience', 'text')"
    " AND (SELECT format FROM entry_rows WHERE entry_rows.n = ops.entry) = 1"
)


def latest_headers(db: Database, authors: Iterable[bytes]) -> dict[bytes, tuple[int, Header]]:
    """The number and header of the last entry to arrive from each of these keys."""
    rows = db.rows(
        f"{SPACES} SELECT max(n), header FROM spaces CROSS JOIN carray(?) AS wanted"
        " CROSS JOIN heads ON heads.space = name AND heads.author = wanted.value"
        " CROSS JOIN entries USING (hash) GROUP BY heads.author",
        among(list(authors) or [b"-"]),
    )
    headers = [(n, _header(raw)) for n, raw in rows]
    return {header.author: (n, header) for n, header in headers}


def time_of_entry(db: Database, entry_hash: bytes) -> int:
    return _header(db.row("SELECT header FROM entries WHERE hash = ?", entry_hash)[0]).time


def unreadable_ops(db: Database, space: str | None = None) -> Counter[bytes]:
    """By author: the ops that fit no schema, but for those that a revocation has voided."""
    rows = db.rows(
        "SELECT author, count(*) FROM ops CROSS JOIN entries ON entries.n = entry"
        " WHERE status = 2 AND valid AND ops.space = ifnull(?, ops.space) GROUP BY author",
        space,
    )
    return Counter(dict(rows))


def unreadable_erasable_ids(db: Database) -> list[bytes]:
    """The ops that fit no schema, and that an erasure could destroy."""
    query = "SELECT id FROM ops WHERE status = 2 AND space != ? AND substr(payload, 1, 1) = x'00'"
    return sorted(op_id for (op_id,) in db.rows(query, CONTROL))


def scopes_with_claims(db: Database) -> list[tuple[str, bytes]]:
    """Each space and scope in which a claim or a question is filed."""
    return db.rows("SELECT DISTINCT space, scope FROM ops WHERE topic NOT NULL AND predicate != ''")


def began_at_level_1(db: Database) -> bool:
    return bool(db.row("SELECT format FROM entry_rows ORDER BY n LIMIT 1") == (1,))


def has_other_half(db: Database, space: str, scope: bytes) -> bool:
    """Whether level 1 left records of this user in a tenant or, if the scope has one, in none."""
    user = user_in(scope)
    if tenant_in(scope):
        where = "space = ?1 AND scope = ?2"
    else:
        credited = f"SELECT source FROM links WHERE target = ?2 AND type = {Link.CREDITS:d}"
        where = f"n IN ({credited}) AND +space = ?1 AND substr(scope, length(?2) + 2) = ?2"
    return bool(db.row(f"SELECT 1 FROM ops WHERE {where} AND {_OF_LEVEL_1} LIMIT 1", space, user))


def split_users(db: Database) -> list[str]:
    """The users with records both in a tenant and in none, some of them from level 1."""
    if not began_at_level_1(db):
        return []
    firsts = (
        "SELECT min(n) FROM ops WHERE scope != x'' AND status = 0"
        " AND kind IN ('claim', 'note', 'experience', 'text') GROUP BY space, scope"
    )
    ops = select_ops(db, f"n IN ({firsts})")
    return sorted({op.user for op in ops if op.user and has_other_half(db, op.space, op.scope)})


def _header(raw: bytes) -> Header:
    try:
        return decode_header(raw)
    except (Refused, TypeError):
        raise StorageError(f"The header of a stored entry is damaged.\n{REPAIR_HINT}") from None
