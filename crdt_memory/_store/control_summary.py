"""The stored `ControlSummary`, which spares a reading process decoding every control entry.

The fold writes it in the transaction that changes the control space. `verify` checks it against
the log, and `rebuild` makes it anew.
"""

from collections.abc import Iterable

from crdt_memory._errors import StorageError
from crdt_memory_integrity.authority import Authority
from crdt_memory_integrity.control_state import ControlState, ControlSummary, Setting
from crdt_memory_integrity.entry import commit, op_ids
from crdt_memory_integrity.keys import KEY_BYTES
from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.ops import decode_body

from .connection import REPAIR_HINT
from .database import Database


def read(db: Database) -> ControlSummary:
    summary = ControlSummary(names=dict(db.rows("SELECT key, name FROM derived_agents")))
    summary.admins = {key for (key,) in db.rows("SELECT key FROM derived_agents WHERE admin")}
    rotated = "SELECT key, predecessor FROM derived_agents WHERE predecessor NOT NULL"
    for key, joined in db.rows(rotated):
        starts = range(0, len(joined), KEY_BYTES)
        summary.predecessors[key] = [joined[at : at + KEY_BYTES] for at in starts]
    (summary.level,) = db.row("SELECT ifnull(max(level), 1) FROM derived_level")
    summary.has_revocations = bool(db.row("SELECT 1 FROM derived_agents WHERE revoked LIMIT 1"))
    for depth, op_id, author, time, payload in db.rows(
        "SELECT depth, id, winner.author, winner.time, payload FROM derived_policy AS winner"
        " LEFT JOIN ops USING (id) ORDER BY depth, id"
    ):
        intact = payload and op_ids(author, CONTROL, [commit(payload)]) == [op_id]
        if not intact or not (body := decode_body(payload, CONTROL)):
            raise StorageError(f"The stored policy op {op_id.hex()} is damaged.\n{REPAIR_HINT}")
        settings = summary.policy.setdefault(body["topic"], {}).setdefault(body["name"], [])
        settings.append(Setting(depth, op_id, body.get("value"), author, time))
    return summary


def update(db: Database, authority: Authority, before: ControlState) -> None:
    """Store what has changed since the state `before`."""
    ops = authority.ops_since(before)
    if ops is None:
        return rewrite(db, authority)
    granted = {op["key"] for op in ops if op["kind"] == "grant"}
    _put_agents(db, authority, granted | authority.keys_to_rejudge(before))
    names = {(op["topic"], op["name"]) for op in ops if op["kind"] == "policy"}
    return _put_policy(db, authority.state(), names)


def rewrite(db: Database, authority: Authority) -> None:
    control = authority.state()
    db.rows("DELETE FROM derived_agents; DELETE FROM derived_policy; DELETE FROM derived_level")
    db.rows("INSERT INTO derived_level VALUES (?)", control.level)
    _put_agents(db, authority, control.names)
    _put_policy(db, control, [(t, name) for t, named in control.policy.items() for name in named])


def _put_agents(db: Database, authority: Authority, keys: Iterable[bytes]) -> None:
    control = authority.state()
    for key in keys:
        revoked = any(grant.id in control.revocations for grant in authority.grants_of(key))
        row = (
            key,
            control.names[key],
            control.is_admin(key),
            revoked,
            b"".join(control.predecessors.get(key, ())) or None,
        )
        db.rows("INSERT OR REPLACE INTO derived_agents VALUES (?, ?, ?, ?, ?)", *row)


def _put_policy(db: Database, control: ControlState, names: Iterable[tuple[str, bytes]]) -> None:
    for topic, name in names:
        db.rows("DELETE FROM derived_policy WHERE topic = ? AND name = ?", topic, name)
        for setting in control.policy[topic][name]:
            row = (topic, name, setting.id, setting.depth, setting.author, setting.time)
            db.rows("INSERT INTO derived_policy VALUES (?, ?, ?, ?, ?, ?)", *row)
