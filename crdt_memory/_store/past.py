"""A replica as it once was: the entries that it held then, folded again into a store in memory.

It is the same fold, so validity and policy are those of then. `past_erasures.py` deals with what
has been erased since.
"""

import logging
from dataclasses import replace
from typing import Any, NoReturn

from crdt_memory._errors import Denied, StorageError
from crdt_memory._model.op import Status
from crdt_memory._model.policy import Rules
from crdt_memory_integrity.authority import Authority
from crdt_memory_integrity.checkpoints import Checkpoints
from crdt_memory_integrity.entry import Entry
from crdt_memory_integrity.names import PRIVATE

from . import control_summary, text_index
from .arguments import instant, to_datetime
from .connection import REPAIR_HINT
from .database import Database
from .delta import decode_version
from .fold import Fold
from .intake import Intake
from .past_erasures import mark_erased
from .past_point import Point, at_time, at_version
from .queries.recall import copy_vectors
from .records import Progress
from .replica import Replica
from .rights import OwnRights
from .schema import create_tables

_LOG = logging.getLogger("crdt_memory")
_ENTRIES_AT_ONCE = 100


def refuse_change(*_: object, **__: object) -> NoReturn:
    raise Denied(
        "This memory is from `as_of`, and can only be read.\n"
        "hint: do this on the memory that it came from."
    )


class _Database(Database):
    sealed = False

    def write(self) -> Any:
        return refuse_change() if self.sealed else super().write()


class _PastAuthority(Authority):
    """The control space of then, with the checkpoints of today, whose bridges the log needs."""

    def __init__(self, present: Authority) -> None:
        super().__init__(present.fleet)
        self._present = present.checkpoints()

    def checkpoints(self) -> Checkpoints:
        return self._present


class _NoRights(OwnRights):
    grant_for = refuse_change  # A batch asks this at its first write, long before it stores any.


class PastReplica(Replica):
    """Its clock stands still, so that what had not expired then has not."""

    def __init__(self, db: Database, source: Replica, point: Point, authority: Authority) -> None:
        self._authority = authority
        super().__init__(db, source.key, world=replace(source.world, now=lambda: point.time))
        self.embedder, self.reranker = source.embedder, source.reranker
        self.unknown_spaces = point.unknown

    def authority(self) -> Authority:
        return self._authority

    def own_rights(self) -> OwnRights:
        return _NoRights(self._authority, self.key.public)


def as_of(replica: Replica, version_or_time: object, progress: Progress | None) -> PastReplica:
    db = _Database(":memory:")
    try:
        db.rows("PRAGMA temp_store = MEMORY")  # No word may reach a disk that erasing cannot.
        with replica.db.read(), db.write():
            if isinstance(version_or_time, bytes):
                point = at_version(replica, decode_version(replica, version_or_time))
            else:
                point = at_time(replica, instant("version_or_time", version_or_time))
            authority = _fold(replica, db, point, progress)
            erased = mark_erased(replica, db, point, Rules(replica.fleet, authority.state()))
            if replica.embedder is not None:
                copy_vectors(replica.db, db)
        past = PastReplica(db, replica, point, authority)
    except BaseException:
        db.close()
        raise
    db.sealed = True
    for space in sorted(point.unknown.keys() - {PRIVATE}):
        _LOG.warning(
            "That is behind a checkpoint of %r. `guard` lists only what is left of it.", space
        )
    if erased:
        _LOG.warning(
            "Of the records held at %s, %s since been erased. Answers are without them.",
            to_datetime(point.time).isoformat(timespec="seconds"),
            "one has" if erased == 1 else f"{erased:,} have",
        )
    return past


def _fold(source: Replica, db: Database, point: Point, progress: Progress | None) -> Authority:
    create_tables(db, source.fleet, source.key.public)
    text_index.create(db.sql)
    fold = Fold(db, _PastAuthority(source.authority()))
    intake = Intake(db, fold)
    numbers = source.db.rows("SELECT n FROM entry_rows WHERE n <= ? ORDER BY n", point.last)
    for at in range(0, len(numbers), _ENTRIES_AT_ONCE):
        some = numbers[at : at + _ENTRIES_AT_ONCE]
        intake.offer_all([_as_held(source.log.entry(n), point) for (n,) in some])
        if progress:
            progress(at + len(some), len(numbers))
    fold.finish()
    if (report := intake.finish()).taken < len(numbers):
        lacking = len(numbers) - report.taken
        raise StorageError(f"{lacking:,} stored entries do not fit their chains.\n{REPAIR_HINT}")
    for (op_id,) in db.rows("SELECT id FROM ops WHERE status = ?", Status.GAP):
        # Erased by an agent that was then revoked, and fetched again.
        (payload,) = source.db.row("SELECT payload FROM ops WHERE id = ?", op_id)
        if payload is not None and op_id not in point.withheld:
            fold.fill(op_id, payload)
    control_summary.rewrite(db, fold.authority)
    return fold.authority


def _as_held(entry: Entry, point: Point) -> Entry:
    if not point.withheld:
        return entry
    pairs = zip(entry.op_ids(), entry.payloads, strict=True)
    return replace(entry, payloads=[None if op in point.withheld else body for op, body in pairs])
