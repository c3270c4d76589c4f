"""What each reader has been shown. Its next writes carry those ids, as `shown`.

That is how a quarantine finds whom a claim may have swayed, and how an echo of a lesson is told
from a vote for it. Hosts often make a new view for each request, so this lives with the replica.
Another process learns of a lesson at once, and of anything else when this one closes.
"""

import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from crdt_memory._errors import CrdtMemoryError
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.limits import SHOWN_MAX
from crdt_memory_integrity.shapes import HASH_BYTES
from crdt_memory_sync.lru import Lru

LESSON_MARK = b"lssn"  # Ends a lesson's id, which tells it from a claim's among those shown.
_READERS_REMEMBERED = 10_000
_CLOSING_PATIENCE_SECONDS = 1.0


@dataclass(slots=True)
class _Shown:
    ids: list[bytes]
    carried: bool = False  # By a write. The next read starts a new list.
    saved: bool = False


class Exposure:
    """Get it from `replica.service`. A reader is a space and a scope, joined."""

    def __init__(self, replica: Replica) -> None:
        self._db = replica.db
        self._lock = threading.Lock()
        self._shown: Lru[bytes, _Shown] = Lru(_READERS_REMEMBERED)

    def add(self, reader: bytes, ids: Iterable[bytes]) -> None:
        """Note what a read returned, best first."""
        ids = list(ids)
        with self._lock:
            held = self._shown.get(reader)
            earlier = held.ids if held and not held.carried else []
            new = set(ids).difference(earlier)
            shown = _Shown(_newest(ids, earlier), saved=bool(held and held.saved) and not new)
            self._shown.put(reader, shown)
        if any(op_id.endswith(LESSON_MARK) for op_id in new):
            self._save([(reader, shown)], 0)

    def inherit(self, reader: bytes) -> None:
        """Take over what other processes have shown a reader. Call it inside a transaction."""
        if saved := self._saved(reader):
            if self._db.current.writing:
                self._db.rows("DELETE FROM local_shown WHERE reader = ?", reader)
            with self._lock:
                held = self._shown.get(reader)
                self._shown.put(reader, _Shown(_newest(held.ids if held else [], saved)))

    def carry(self, reader: bytes) -> list[bytes]:
        """The ids for a write to carry."""
        with self._lock:
            held = self._shown.get(reader)
            if held is None:
                return []
            held.carried = True
            return held.ids

    def close(self) -> None:
        with self._lock:
            unsaved = [
                (reader, shown)
                for reader, shown in self._shown.items()
                if shown.ids and not (shown.carried or shown.saved)
            ]
        if unsaved:
            self._save(unsaved, _CLOSING_PATIENCE_SECONDS)

    def _save(self, readers: list[tuple[bytes, _Shown]], patience: float) -> None:
        """No read fails or waits on this account. What is not saved now is tried on closing."""
        db = self._db
        with suppress(CrdtMemoryError):
            with db.patience(patience), db.write():
                for reader, shown in readers:
                    ids = b"".join(_newest(shown.ids, self._saved(reader)))
                    db.rows("INSERT OR REPLACE INTO local_shown VALUES (?, ?)", reader, ids)
                oldest = db.sql.last_insert_rowid() - _READERS_REMEMBERED
                db.rows("DELETE FROM local_shown WHERE rowid <= ?", oldest)
            for _, shown in readers:
                shown.saved = True

    def _saved(self, reader: bytes) -> list[bytes]:
        row = self._db.row("SELECT ids FROM local_shown WHERE reader = ?", reader)
        ids = row[0] if row else b""
        return [ids[at : at + HASH_BYTES] for at in range(0, len(ids), HASH_BYTES)]


def _newest(ids: list[bytes], earlier: list[bytes]) -> list[bytes]:
    shown = list(dict.fromkeys([*ids, *earlier]))
    # A long recall must not push out a lesson, or its reader's echo would count as a vote.
    lessons = [op_id for op_id in shown if op_id.endswith(LESSON_MARK)][: SHOWN_MAX // 2]
    return list(dict.fromkeys([*lessons, *shown]))[:SHOWN_MAX]
