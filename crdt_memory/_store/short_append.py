"""Appending one claim to an empty slot, in one query and three writes.

`Replica.append` and the fold handle any op, in any state of the log. Here nearly all is known in
advance: the id is new, so nothing links to it, and a claim like it has passed under the same
rules, so it is valid. The query checks that this still holds, and finds where the rows go. They are
the rows that the fold would write, which is how `verify` checks them.
"""

from crdt_memory._model.op import Op, Status, voice_of
from crdt_memory._model.source import SlotKey, tag, value_tag
from crdt_memory_integrity import limits
from crdt_memory_integrity.entry import SALT_BYTES, op_id, sign_entry
from crdt_memory_integrity.ops import Body

from . import entry_rows, text_index
from .columns import INSERT_OP, links_of
from .draft import encode
from .replica import Replica
from .rights import expiry_of
from .text_rows import rows_of

_STATE = """
SELECT generation, control, (SELECT max(n) + 1 FROM ops), (SELECT n FROM words_mark),
    heads.hash, heads.position, chains.n, chains.grant_id, parent.n,
    (SELECT max(n) + 1 FROM entry_rows)
FROM state CROSS JOIN heads CROSS JOIN chains USING (space, author)
    CROSS JOIN entry_rows AS parent USING (hash)
WHERE space = ?1 AND author = ?5 AND mine
    AND NOT EXISTS (SELECT 1 FROM local_shown WHERE reader = ?6)
    AND NOT EXISTS
        (SELECT 1 FROM ops WHERE ops.space = ?1 AND scope = ?2 AND topic = ?3 AND predicate = ?4)
"""
_ADVANCE = (
    "UPDATE OR FAIL heads SET hash = ?, position = ? WHERE space = ? AND author = ? AND hash = ?"
)


class ShortAppend:
    """Writes claims like `model`, which the full path has passed, while the control space stands.

    Make it and use it in a write transaction.
    """

    def __init__(self, replica: Replica, model: Op, reader: bytes | None) -> None:
        """It declines while another process has saved what `reader` was shown."""
        own = replica.own_rights()
        self._replica, self._model, self._reader = replica, model, reader
        self._key, self._level = replica.key, own.authority.level
        self._grant = own.grant_for(model.space, [(model.origin, model.user)])
        self._version = replica.db.row("SELECT generation, control FROM state")
        self._rollbacks = replica.db.rollbacks  # After one, a version may name other entries.
        self._voice = tag(voice_of(replica.fleet, model))
        self._links = list(links_of(replica.rules(), model))
        stands = own.authority.state().in_good_standing(self._grant.id)
        counts = self._grant.allows(replica.fleet, model.body, self._level)
        self.is_outdated = not (stands and counts)

    def append(self, body: Body, slot: SlotKey) -> Op | None:
        """None if the full path must write it."""
        replica, model, key = self._replica, self._model, self._key
        db, sql, space = replica.db, replica.db.sql, model.space
        found = db.rows(_STATE, *slot, key.public, self._reader)
        if len(found) != 1 or replica.awaits_source:
            return None
        generation, control, n, mark, parent, position, *place = found[0]
        if (generation, control) != self._version or db.rollbacks != self._rollbacks:
            self.is_outdated = True
        if self.is_outdated:
            return None
        payload = encode(body, replica.world.random(SALT_BYTES))
        now = min(max(replica.world.now(), limits.TIME_MIN), limits.TIME_MAX)
        if now >= expiry_of(self._grant):
            return None
        entry = sign_entry(
            key,
            (payload,),
            fleet=replica.fleet,
            space=space,
            grant=self._grant.id,
            position=position + 1,
            parent=parent,
            time=now,
            format=self._level,
        )
        new_id, admin = op_id(key.public, space, entry.commitments[0]), self._grant.role == "admin"
        op = Op(n, new_id, space, key.public, now, Status.VALID, admin, model.scope, 0, 0, body)
        chain, _, _, entry_n = place
        sql.execute(entry_rows.INSERT, entry_rows.row_of(entry, True, now, *place))
        sql.execute(_ADVANCE, (entry.hash, position + 1, space, key.public, parent))
        row = (n, new_id, entry_n, space, chain, now, Status.VALID, admin, payload, "claim")
        sql.execute(INSERT_OP, (*row, *slot[1:], self._voice, value_tag(op.value), None))
        for target, link in self._links:
            sql.execute("INSERT OR IGNORE INTO links VALUES (?, ?, ?)", (target, link, n))
        if not text_index.can_wait(n, len(payload), mark):
            text_index.add(sql, range(n, n + 1), len(payload), lambda: rows_of([op]))
        replica.has_folded = True
        return op
