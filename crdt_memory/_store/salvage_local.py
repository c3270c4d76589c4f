"""Carrying the `local_*` tables of a damaged store into a new one. No peer has them."""

from collections.abc import Iterator

import apsw

from .database import Database
from .pages import Row
from .records import Refusal
from .refold import new_number_query
from .salvage import FOUND, Salvage
from .schema import AWAITING_SOURCE

# These say what the replica holds, which may be untrue of the new one. Sync learns them again.
_OUTDATED: tuple[str, ...] = (
    "local_probes",
    "local_confirmed",
    "local_confirmed_changes",
    "local_relay_states",
)
_OUTDATED += ("local_body_changes", "local_unknown_spells")
# These come back with use, so their loss is not reported.
_CACHES = ("local_vectors", "local_usage", "local_served", "local_usual_port", "local_peers")
# A feature that finds one of these expects the other.
_MADE_TOGETHER = (
    {"local_invites", "local_invited"},
    {"local_served", "local_usual_port"},
    {"local_relays", "local_relay_states"},
    {"local_confirmed", "local_confirmed_changes"},
)
# Where the list of tables is damaged, nothing says whether these were there.
_NAMED_IF_ABSENT = {"local_tokens": "HTTP tokens", "local_invites": "invites"}
_MEANINGS = {
    "local_tokens": "HTTP tokens; make them again",
    "local_invites": "invites; issue them again",
    "local_invited": "the record of who joined by an invite",
    "local_relays": "relays; serve with each again",
    "local_shown": "the record of unverified text that readers were shown",
}


def copy_local_tables(db: Database, salvage: Salvage) -> Iterator[Refusal]:
    """Yields what was lost. Call it once the new store's ops have their numbers."""
    defined = salvage.definitions
    names = {n for n, each in defined.items() if each.type == "table" and n.startswith("local_")}
    names.discard(AWAITING_SOURCE)
    broken = set()
    if not salvage.schema_is_whole:
        broken = names.intersection(set().union(*(g for g in _MADE_TOGETHER if not g <= names)))
        unknown = [what for name, what in _NAMED_IF_ABSENT.items() if name not in names]
        if unknown and salvage.has_rows_of_unknown_tables():
            yield Refusal("local", f"any {' or '.join(unknown)} that this replica had made")
    for name in sorted(names):
        whole = name not in broken and _copy(db, salvage, name)
        if not whole and name not in _CACHES + _OUTDATED:
            yield Refusal("local", f"some or all of {_MEANINGS.get(name, f'the table {name}')}")
    made = set(db.tables("local_"))
    for name, each in defined.items():
        if each.type != "table" and each.table in made & names:
            _define(db, name, each.sql)


def _define(db: Database, name: str, sql: str) -> bool:
    try:
        if not db.row("SELECT 1 FROM sqlite_schema WHERE name = ?", name):
            db.rows(sql)
    except (apsw.SQLError, ValueError):  # The text is damaged.
        return False
    return bool(db.row("SELECT 1 FROM sqlite_schema WHERE name = ?", name))


def _copy(db: Database, salvage: Salvage, name: str) -> bool:
    if not _define(db, name, salvage.definitions[name].sql):
        return False
    if name in _OUTDATED:
        return True
    columns = db.rows("SELECT name, pk, type FROM pragma_table_info(?)", name)
    rows, whole = salvage.table(name)
    for row in rows:
        named = _by_name(row, columns)
        if "op" in named:  # The op has a new number, or else it is lost or erased.
            if not (found := db.row(new_number_query(FOUND, "?"), named["op"])):
                continue
            named["op"] = found[0]
        fields, marks = ", ".join(f'"{c}"' for c in named), ", ".join("?" * len(named))
        try:
            db.rows(f'INSERT OR REPLACE INTO "{name}" ({fields}) VALUES ({marks})', *named.values())
        except (apsw.ConstraintError, apsw.MismatchError):
            whole = False
    return whole


def _by_name(row: Row, columns: list[tuple[str, int, str]]) -> dict[str, object]:
    """With no rowid, a row's key is stored first. An integer key is stored as the rowid alone."""
    if row.rowid is None:
        columns = sorted(columns, key=lambda column: column[1] or len(columns) + 1)
    named = dict(zip((name for name, _, _ in columns), row.values, strict=False))
    match [(name, type_) for name, key, type_ in columns if key]:
        case [(name, "INTEGER")] if row.rowid is not None:
            named[name] = row.rowid
    return named
