"""After a repair has fetched what it can: this agent's writes that no peer had.

An entry whose parent is lost can never join a log. But an op's id depends only on its author, space
and body, so the ops of such entries are signed again at the end of the chain, and keep their ids::

    before the damage    e1 - e2 - e3 - e4      the source holds e1; the page with e2 is lost
    after the repair     e1 - e2' - e3' - e4'   with each op of e2, e3 and e4 whose body survived
"""

from contextlib import suppress
from itertools import groupby

from crdt_memory._errors import Denied
from crdt_memory._model.op import Status
from crdt_memory_integrity.entry import decode_entry, decode_header, op_ids, split_commitments
from crdt_memory_integrity.names import CONTROL, PRIVATE
from crdt_memory_integrity.ops import decode_body

from .columns import AUTHOR
from .draft import Draft
from .horizon import horizon, is_accounted_for
from .queries.levels import time_of_entry
from .replica import Replica
from .salvage import FOUND, Salvage

_IDS_PER_ERASURE = 1000


def may_be_short(replica: Replica, salvage: Salvage, only: str | None = None) -> bool:
    """Whether a peer could hold entries of this agent's that the new store lacks.

    `only` confines the question to one space.
    """
    db, me = replica.db, replica.key.public
    for space, raw in db.rows("SELECT space, raw FROM pending WHERE space != ?", PRIVATE):
        if only in (None, space) and decode_entry(raw, None).header.author == me:
            return True
    heads, whole = salvage.table("heads")
    if whole:
        for row in heads:
            match row.values:
                case [space, author, end, *_] if author == me and only in (None, space):
                    if space != PRIVATE and not is_accounted_for(replica, end):
                        return True
        return False
    (folded,) = db.row("SELECT count(*) FROM entries")
    entries = salvage.table("entry_rows" if "entry_rows" in salvage.definitions else "entries")
    return not entries.whole or folded < len(entries.rows)


def sign_again(replica: Replica, spaces: str, level: int) -> int:
    """Append the agent's salvaged ops that the log lacks, in the spaces that match a glob."""
    db, me, done = replica.db, replica.key.public, 0
    placed, doubtful_until = _discard_dropped(replica), _dropped_until(replica)
    missing = db.rows(
        f"SELECT space, time, id, payload FROM {FOUND}ops WHERE author = ? AND status = ?"
        " AND space GLOB ? AND payload NOT NULL AND id NOT IN (SELECT id FROM ops)"
        " ORDER BY space != ?, n IS NULL, n, rowid",
        *(me, Status.VALID, spaces, CONTROL),
    )
    for (space, time), rows in groupby(missing, key=lambda row: row[:2]):
        drafts = [
            Draft(op_id, body, payload)
            for _, _, op_id, payload in rows
            if op_id in placed or time > doubtful_until.get(space, time - 1)
            if (body := decode_body(payload, space))
        ]
        with suppress(Denied):  # Revoked since, so they are reported as lost.
            replica.append(space, drafts, time, level=level)
            done += len(drafts)
    _drop_stranded(replica, spaces)
    return done


def _discard_dropped(replica: Replica) -> set[bytes]:
    """Forget the salvaged ops that a checkpoint dropped. Returns those known to be spared."""
    db, checkpoints = replica.db, replica.authority().checkpoints()
    query = f"SELECT hash, header, commitments FROM {FOUND}entries"
    spared: set[bytes] = set()
    for entry_hash, raw, joined in db.rows(query) if checkpoints.counting else ():
        header = decode_header(raw)
        if bridges := checkpoints.of(header.space, header.author):
            ids = op_ids(header.author, header.space, split_commitments(joined))
            dropped = set(bridges.dropped_ids(header.position, entry_hash, joined))
            dropped.update(ids if bridges.drops(header.position, entry_hash, header.parent) else ())
            spared.update(set(ids) - dropped)
            for op_id in dropped:
                db.rows(f"DELETE FROM {FOUND}ops WHERE id = ?", op_id)
    return spared


def _dropped_until(replica: Replica) -> dict[str, int]:
    """By space: an op of the agent's no later than this, whose entry is lost, may be a dropped one.

    It is then reported as lost, and not signed again: that could bring a dead value back.
    """
    me, until = replica.key.public, {}
    for space, author in replica.authority().checkpoints().chains:
        if author == me and (since := horizon(replica, space)) is not None:
            ends = (time_of_entry(replica.db, head.hash) for head in replica.log.heads(space, me))
            until[space] = min(since, max(ends, default=since))
    return until


def _drop_stranded(replica: Replica, spaces: str) -> None:
    query = "SELECT hash, raw FROM pending WHERE space GLOB ?"
    for entry_hash, raw in replica.db.rows(query, spaces):
        header = decode_entry(raw, None).header
        if header.author == replica.key.public or header.space == PRIVATE:
            replica.db.rows("DELETE FROM pending WHERE hash = ?", entry_hash)


def close_gaps(replica: Replica, asked: set[bytes]) -> None:
    """Erase the agent's ops whose bodies nobody can have, or they would be gaps for ever."""
    db, me, control = replica.db, replica.key.public, replica.control()
    others = [key for key in control.members if key != me and key not in asked]
    for space in replica.log.spaces():
        if space != PRIVATE and any(control.reads(key, space) for key in others):
            continue
        query = f"SELECT id FROM ops WHERE space = ? AND status = ? AND {AUTHOR} = ?"
        ids = [op_id for (op_id,) in db.rows(query, space, Status.GAP, me)]
        with suppress(Denied):
            for at in range(0, len(ids), _IDS_PER_ERASURE):
                body = {"kind": "erase", "targets": ids[at : at + _IDS_PER_ERASURE]}
                replica.append(space, [replica.draft(space, body)])
