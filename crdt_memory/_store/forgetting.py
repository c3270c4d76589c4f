"""Writing erasures, and carrying out an admin's order to erase a user."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from crdt_memory._errors import Denied
from crdt_memory._model.op import name_hash
from crdt_memory._model.policy import FORGET
from crdt_memory._model.source import tag
from crdt_memory_integrity import shapes
from crdt_memory_integrity.names import CONTROL

from .queries.ops import scan_ops

if TYPE_CHECKING:
    from .replica import Replica

_IDS_PER_OP = 3000  # Two such lists fit in one op.
# Where this agent's published copies are. No column holds the user whom one credits.
_COPIES = "author = ? AND n <= ? AND admin AND instr(payload, CAST('credit' AS BLOB))"


def write_erasure(
    replica: "Replica", space: str, targets: Sequence[bytes], dead: Sequence[bytes] = ()
) -> None:
    """Erase `targets`, and keep dead what they had replaced."""
    drafts = []
    for at in range(0, max(len(targets), len(dead)), _IDS_PER_OP):
        body = {"kind": "erase", "targets": list(targets[at : at + _IDS_PER_OP])}
        if some := list(dead[at : at + _IDS_PER_OP]):
            body["dead"] = some
        drafts.append(replica.draft(space, body))
    replica.append(space, drafts)


def honour_user_erasures(replica: "Replica", last: int) -> None:
    """Erase this agent's writes for each newly erased user: the eraser may not have seen them.

    Ops numbered after `last` came with the order, as to a restored backup, and may be newer.
    """
    db = replica.db
    for user, orders in replica.control().policy.get(FORGET, {}).items():
        for order in orders:
            if not db.row("INSERT OR IGNORE INTO honoured VALUES (?) RETURNING 1", order.id):
                continue
            voice = tag(order.value) if shapes.digest(order.value) else None
            found: dict[str, list[bytes]] = {}
            for space, op_id in db.rows(
                "SELECT space, id FROM ops WHERE author = ? AND (scope = ? OR voice = ?)"
                " AND space != ? AND substr(payload, 1, 1) = x'00' AND n <= ? ORDER BY n",
                *(replica.key.public, user, voice, CONTROL, last),
            ):
                found.setdefault(space, []).append(op_id)
            for op in scan_ops(db, _COPIES, replica.key.public, last):
                if "credit" in op.body and name_hash(replica.fleet, op.body["credit"]) == user:
                    found.setdefault(op.space, []).append(op.id)
            for space, targets in found.items():
                try:
                    replica.grant_for(space)
                except Denied:  # Revoked since. An admin who erases again will reach these.
                    continue
                write_erasure(replica, space, targets)
