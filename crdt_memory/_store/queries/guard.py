"""What the guard asks of the store, and its cache of each op's analysis."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from crdt_memory._model.op import Op, Status
from crdt_memory._model.policy import Order, Rules
from crdt_memory._model.scopes import scopes_read
from crdt_memory._model.source import tag
from crdt_memory._store.columns import among
from crdt_memory._store.database import Database

from .ops import scan_ops, select_ops
from .parties import unjudged_of_party

WATCHED_KINDS = ("claim", "note", "experience", "text")  # The last is what a board's edit inserts.

_VALID = f"status = {Status.VALID:d}"
_WATCHED = f"{_VALID} AND kind IN {WATCHED_KINDS!r}"
_IN_SCOPE = "space IN (SELECT space FROM heads) AND scope = ?"  # A seek for each space.
_ANALYSES = "derived_analyses_2"


class WatchedRow(NamedTuple):
    """A valid op of a watched kind, without its body."""

    n: int
    id: bytes
    space: str
    scope: bytes
    time: int
    marked: int
    analysis: bytes | None  # None until one is saved.


def watched_rows(db: Database, numbers: Collection[int], space: str | None) -> list[WatchedRow]:
    """Those among these ops, less any whose saved analysis is empty.

    With a space, only what bears on its lessons: its experiences, and its users' writes.
    """
    if not numbers:
        return []
    where, arguments = _numbered(numbers)
    if space is not None:
        whole_log = isinstance(numbers, range) and numbers.start == 1
        where = f"+{where} AND space = ?" if whole_log else f"{where} AND +space = ?"
        where += " AND (+scope != x'' OR kind = 'experience')"
        arguments.append(space)
    saved = _ANALYSES if db.has_table(_ANALYSES) else "(SELECT 0 AS op, NULL AS analysis)"
    query = (
        f"SELECT n, id, space, scope, time, marked, analysis FROM ops LEFT JOIN {saved} ON op = n"
        f" WHERE {where} AND {_WATCHED} AND analysis IS NOT x''"
    )
    return list(map(WatchedRow._make, db.rows(query, *arguments)))


def save_analyses(db: Database, analyses: Iterable[tuple[bytes, bytes]]) -> None:
    """Each is an op's id and its analysis. That of an op erased meanwhile is left out."""
    db.rows(f"CREATE TABLE IF NOT EXISTS {_ANALYSES} (op INTEGER PRIMARY KEY, analysis BLOB)")
    insert = f"INSERT OR IGNORE INTO {_ANALYSES} SELECT n, ?2 FROM ops WHERE id = ?1 AND {_VALID}"
    db.sql.executemany(insert, analyses)


def ids_in_scopes(db: Database, numbers: Collection[int], scope: bytes) -> list[bytes]:
    """The ids, in order, of those among these ops that a reader of this scope reads."""
    query = "SELECT id FROM ops WHERE n IN carray(?) AND +scope IN carray(?) ORDER BY id"
    return (
        [id for (id,) in db.rows(query, among(numbers), among(scopes_read(scope)))]
        if numbers
        else []
    )


def unjudged_valid(db: Database, ids: Collection[bytes]) -> list[Op]:
    return select_ops(db, f"id IN carray(?) AND {_VALID}", among(ids)) if ids else []


def unjudged_marks(db: Database, numbers: Collection[int]) -> list[Op]:
    """The retractions, archives, restores and erasures among these ops."""
    if not numbers:
        return []
    where, arguments = _numbered(numbers)
    kinds = "('retract', 'archive', 'restore', 'erase')"
    return select_ops(db, f"{where} AND kind IN {kinds}", *arguments)


def unjudged_watched(db: Database) -> Iterator[Op]:
    return scan_ops(db, _WATCHED)


def unjudged_named_by(db: Database, rules: Rules, order: Order) -> Iterator[Op]:
    """The ops that match all of an order's terms. Only claims and parties have an index."""
    found: Iterable[Op]
    if order.claims is not None:
        found = select_ops(db, "id IN carray(?)", among(order.claims)) if order.claims else []
    elif order.user or order.tenant:
        found = unjudged_of_party(db, rules.fleet, order.party)
    elif order.origin is not None:
        found = scan_ops(db, "voice = ?", tag(order.origin))
    elif order.agent is not None and not any(
        order.agent in earlier for earlier in rules.control.predecessors.values()
    ):
        found = scan_ops(db, "author = ?", order.agent)
    else:
        found = scan_ops(db, "kind NOT NULL")
    return (op for op in found if rules.hides(order, op))


def unjudged_with_shown(db: Database, scopes: Collection[bytes] | None) -> Iterator[Op]:
    """The valid ops that may say what their writer had been shown: these users', or anybody's."""
    where = f"{_VALID} AND instr(payload, CAST('shown' AS BLOB))"
    if scopes is None:
        yield from scan_ops(db, where)
    for scope in scopes or ():
        yield from select_ops(db, f"{_IN_SCOPE} AND {where}", scope)


def unjudged_one_of_origin(db: Database, origin: bytes) -> Op | None:
    return next(iter(select_ops(db, "voice = ? LIMIT 1", tag(origin))), None)


def _numbered(numbers: Collection[int]) -> tuple[str, list[object]]:
    if isinstance(numbers, range):
        return "n BETWEEN ? AND ?", [numbers.start, numbers.stop - 1]
    return "n IN carray(?)", [among(numbers)]
