"""Naming what a damaged store held, and its repair could not bring back."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from crdt_memory._model.op import Status

from .horizon import is_accounted_for
from .records import Refusal
from .replica import Replica
from .salvage import FOUND, Salvage

_IDS_SHOWN = 5


def lost_ops(replica: Replica) -> Iterator[Refusal]:
    """What the damaged store is known to have held, and the new one does not."""
    db = replica.db
    rows = db.rows(
        "SELECT space, id FROM ops WHERE status = ?1"
        f" AND id NOT IN (SELECT id FROM {FOUND}ops WHERE status = ?2) UNION"
        f" SELECT space, id FROM {FOUND}ops WHERE status < ?2 AND id NOT IN (SELECT id FROM ops)",
        *(Status.GAP, Status.ERASED),
    )
    for space, some in groupby(rows, key=lambda row: row[0]):
        yield Refusal("ops", f"in {space!r}, {_listed([op_id for _, op_id in some])}")


def lost_erasures(replica: Replica) -> Iterator[Refusal]:
    """Ops that were erased, and that a peer has brought back or still can."""
    undone = replica.db.rows(
        f"SELECT id FROM {FOUND}ops AS old CROSS JOIN ops USING (id)"
        " WHERE old.status = ?1 AND ops.status NOT IN (?1, ?2)",
        *(Status.ERASED, Status.DROPPED),
    )
    if undone:
        which = _listed([op_id for (op_id,) in undone])
        yield Refusal("erasure", f"the erasure of {which}; sync, and erase again")


def lost_entries(replica: Replica, salvage: Salvage) -> Iterator[Refusal]:
    """Chains that end sooner than they did. Call it before anything is signed again."""
    heads, whole = salvage.table("heads")
    bodies_are_whole, names = salvage.table_is_whole("ops"), replica.control().names
    short = Counter[str]()
    for row in heads:
        match row.values:
            case [str(space), bytes(author), bytes(end), int(position), _]:
                held = max((h.position for h in replica.log.heads(space, author)), default=-1)
                if not is_accounted_for(replica, end) and not bodies_are_whole:
                    who = names.get(author, author.hex()[:8])
                    short[f"by {who} in {space!r}"] += max(position - held, 1)
    for where, count in short.items():
        yield Refusal("entries", f"some of the writes in the last {count:,} entries {where}")
    if not whole and not bodies_are_whole:
        yield Refusal("entries", "any private notes and unsynced writes that could not be read")


def _listed(ids: list[bytes]) -> str:
    shown = ", ".join(op_id.hex()[:12] for op_id in ids[:_IDS_SHOWN])
    more = f" and {len(ids) - _IDS_SHOWN:,} more" if len(ids) > _IDS_SHOWN else ""
    return f"the op{'s' * (len(ids) > 1)} {shown}{more}"
