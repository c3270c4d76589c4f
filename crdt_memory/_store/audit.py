"""Checking a replica against its signed log, and rebuilding it from that."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from crdt_memory_integrity.authority import Authority
from crdt_memory_integrity.names import CONTROL

from . import arrivals, bridged, text_index
from .columns import AUTHOR
from .database import Database
from .log import Log
from .queries.levels import unreadable_ops
from .records import Progress, Refusal, VerifyReport
from .refold import DAMAGED, Refolder
from .replica import Replica
from .schema import create_tables

# All that the fold derives, in forms that do not depend on the order of arrival.
_DERIVED = {
    "entries": "SELECT hash, space, author, position, valid FROM entries ORDER BY hash",
    "heads": "SELECT space, author, hash, position FROM heads ORDER BY 1, 2, 3",
    "ops": f"SELECT id, space, {AUTHOR}, time, status, admin, kind, scope, topic, predicate,"
    " voice, value, starts, cover, marked, payload FROM ops ORDER BY id",
    "links": "SELECT target, type, id FROM links LEFT JOIN ops ON n = source ORDER BY 1, 2, 3",
    "derived_holes": "SELECT * FROM derived_holes ORDER BY id",
    "derived_level": "SELECT ifnull(max(level), 1) FROM derived_level",
    "derived_agents": "SELECT * FROM derived_agents ORDER BY key",
    "derived_policy": "SELECT * FROM derived_policy ORDER BY topic, name, id",
}


def verify(replica: Replica, progress: Progress | None = None) -> VerifyReport:
    """Check the file, every signature and chain, and that the tables are what the log gives."""
    db = replica.db
    scratch = Database("")  # SQLite keeps it in an unlinked temporary file.
    try:
        with db.read(), scratch.write():
            text_index.reload(db.sql)
            problems = [
                Refusal(DAMAGED, f"SQLite reports: {line}")
                for (line,) in db.rows("PRAGMA integrity_check(20)")
                if line != "ok"
            ]
            create_tables(scratch, replica.fleet, replica.key.public)
            refolder = Refolder(db, replica.fleet, replica.world.decode_entry, progress)
            refolder.into(scratch)
            problems += refolder.problems
            if not problems:
                problems += _differences(db, scratch)
            problems += _holes(scratch)
            problems += _unreadable_control_ops(scratch, refolder.authority)
            return _report(scratch, refolder.authority, problems)
    finally:
        scratch.close()


def rebuild(replica: Replica, progress: Progress | None = None) -> VerifyReport:
    """Derive everything again. What is damaged is left out, for sync to fetch anew."""
    db = replica.db
    with db.write():
        refolder = Refolder(db, replica.fleet, replica.world.decode_entry, progress)
        refolder.in_place()
        db.rows("DELETE FROM changes")
        if refolder.problems:
            arrivals.note_unknown_before(db, replica.world.now(), arrivals.REPAIRED)
        with replica.folding():  # Which tells the listeners.
            return _report(db, refolder.authority, refolder.problems)


def _differences(stored: Database, derived: Database) -> Iterator[Refusal]:
    for table, query in _DERIVED.items():
        pairs = zip_longest(stored.sql.execute(query), derived.sql.execute(query))
        try:
            differs = sum(ours != theirs for ours, theirs in pairs) > 0
        except UnicodeDecodeError:
            differs = True
        if differs:
            detail = f"the table `{table}` is not what the log gives"
            yield Refusal(DAMAGED, detail)


def _holes(db: Database) -> Iterator[Refusal]:
    for space, count in Counter(space for space, _ in bridged.holes(db)).items():
        yield Refusal(
            "void-checkpoint",
            f"{count:,} entries of {space!r} were dropped by an admin since rolled back; sync with "
            "a replica that has them, or `compact` once `history` has passed, which gives them up",
        )


def _unreadable_control_ops(db: Database, authority: Authority) -> Iterator[Refusal]:
    for author, count in unreadable_ops(db, CONTROL).items():
        yield Refusal(
            "unreadable",
            f"this release cannot read {count:,} of the control ops by "
            f"{authority.state().names[author]!r}, so a revocation or a policy may not be in force "
            "here; upgrade crdt-memory",
        )


def _report(db: Database, authority: Authority, problems: list[Refusal]) -> VerifyReport:
    log, names = Log(db), authority.state().names
    return VerifyReport(
        entries=db.row("SELECT count(*) FROM entries")[0],
        ops=db.row("SELECT count(*) FROM ops")[0],
        problems=tuple(problems),
        unreadable=unreadable_ops(db).total(),
        gaps=tuple(op_id.hex() for space in log.spaces() for op_id in log.gaps(space)),
        forks=tuple(
            f"{names[fork.author]} signed two entries at position {fork.position} of {fork.space}"
            for fork in log.forks()
        ),
    )
