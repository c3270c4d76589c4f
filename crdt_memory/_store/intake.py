"""Admission: which verified entries join the log now, which wait, and which never will.

An entry joins once its parent and its grant are held, so the log is always closed under both.
A bridge stands for a parent that was dropped, once the entry before the bridge is held.
Those that wait are bounded, and dropping one changes no result: sync offers it again.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from crdt_memory_integrity.authority import Authority
from crdt_memory_integrity.checkpoint_ops import fingerprint
from crdt_memory_integrity.entry import Entry, decode_entry
from crdt_memory_integrity.names import CONTROL
from crdt_memory_integrity.refusal import Reason, Refused

from . import alike_claims
from .bridged import BridgedChain, bridged
from .columns import among
from .database import Database
from .fold import Fold, erases, erasing_voices
from .records import ApplyReport, Refusal

PENDING_BYTES_MAX = 32 * 1024 * 1024
PENDING_ENTRIES_MAX = 10_000
_RUN_ENTRIES_MAX = 500


class Intake:
    """Lives for one write transaction."""

    def __init__(self, db: Database, fold: Fold, *, keep_pending: bool = False) -> None:
        self._db = db
        self._fold = fold
        self._keep_pending = keep_pending
        self._any_waiting = db.row("SELECT 1 FROM pending LIMIT 1") is not None
        self._waiting: set[bytes] = set()
        self._taken = self._replayed = 0
        self._refused: list[Refusal] = []
        self._checkpoints = fold.checkpoints
        self._to_retrace: dict[tuple[str, bytes], bool] = {}

    def offer(self, entry: Entry) -> None:
        """Take a verified entry, and whatever was waiting for it."""
        queue: deque[Entry] = deque([entry])
        while queue:
            entry = queue.popleft()
            try:
                added = self._admit(entry)
            except Refused as refused:
                self.refuse(refused)
                continue
            if added and self._any_waiting:
                grants = entry.op_ids() if entry.header.space == CONTROL else []
                queue += self._wake([entry.hash, fingerprint(entry.hash), *grants])

    def offer_all(self, entries: Sequence[Entry]) -> None:
        """As offering each in turn, but what simply continues a chain is stored together."""
        for run in _runs(entries):
            self.offer(run[0])
            if self._is_plain(run):
                self._fold.add_run(run[1:])
                self._taken += len(run) - 1
            else:
                for entry in run[1:]:
                    self.offer(entry)

    def refuse(self, refused: Refused) -> None:
        self._refused.append(Refusal(refused.reason.value, refused.detail))

    def finish(self) -> ApplyReport:
        self._fold.finish()
        # An entry that waits for a false link's parent is not woken by its true one.
        is_stale = self._fold.checkpoints is not self._checkpoints or any(self._to_retrace.values())
        while self._any_waiting and is_stale:
            taken = self._taken
            self._wake_bridged()
            is_stale = self._taken > taken
        for chain in sorted(filter(self._to_retrace.get, self._to_retrace)):
            self._fold.retrace(*chain)
        if self._waiting:
            self._db.rows(
                "DELETE FROM pending WHERE rowid IN (SELECT rowid FROM (SELECT rowid,"
                " sum(length(raw)) OVER newest AS size, count(*) OVER newest AS place"
                " FROM pending WHERE NOT kept WINDOW newest AS (ORDER BY rowid DESC))"
                " WHERE size > ? OR place > ?)",
                *(PENDING_BYTES_MAX, PENDING_ENTRIES_MAX),
            )
        return ApplyReport(
            taken=self._taken,
            pending=len(self._waiting),
            replayed=self._replayed,
            refused=tuple(self._refused),
        )

    def _is_plain(self, run: Sequence[Entry]) -> bool:
        """Whether the first is held, the others are new, and nothing waits that they could wake."""
        if len(run) < 2 or self._any_waiting or self._bridged(run[0]):
            return False
        query = "SELECT hash FROM carray(?) CROSS JOIN entry_rows ON hash = carray.value"
        return self._db.rows(query, among(entry.hash for entry in run)) == [(run[0].hash,)]

    def _admit(self, entry: Entry) -> bool:
        db, header = self._db, entry.header
        self._waiting.discard(entry.hash)
        if db.row("SELECT 1 FROM entries WHERE hash = ?", entry.hash):
            self._replayed += 1
            if db.row("SELECT 1 FROM ops WHERE space = ? AND status = 4 LIMIT 1", header.space):
                for op_id, payload in zip(entry.op_ids(), entry.payloads, strict=True):
                    if payload is not None:
                        self._fold.fill(op_id, payload)
            return False
        if not self._fold.authority.admits(entry):
            return self._park(entry, header.grant)
        if chain := self._bridged(entry):
            return self._admit_near_bridges(entry, chain)
        return self._admit_after_parent(entry)

    def _admit_after_parent(self, entry: Entry) -> bool:
        db, header = self._db, entry.header
        if header.parent is not None:
            query = "SELECT space, author, position + 1 FROM entries WHERE hash = ?"
            parent = db.row(query, header.parent)
            if parent is None:
                return self._park(entry, header.parent)
            if parent != (header.space, header.author, header.position):
                raise Refused(Reason.BROKEN_CHAIN, "the entry's parent is not the one before it")
        self._fold.add(entry)
        self._taken += 1
        return True

    def _bridged(self, entry: Entry) -> BridgedChain | None:
        """The entry's chain, if a checkpoint may speak of it or of its parent."""
        header, fold = entry.header, self._fold
        if header.space == CONTROL:
            return None
        fold.finish()
        chain = bridged(self._db, fold.checkpoints, header.space, header.author)
        return chain if chain and header.position <= chain.bridges.last + 1 else None

    def _admit_near_bridges(self, entry: Entry, chain: BridgedChain) -> bool:
        header, bridges = entry.header, chain.bridges
        position, parent = header.position, header.parent
        if bridges.drops(position, entry.hash, parent):
            self._replayed += 1
            return False
        if dropped := bridges.dropped_ids(position, entry.hash, b"".join(entry.commitments)):
            pairs = zip(entry.op_ids(), entry.payloads, strict=True)
            entry = replace(entry, payloads=[None if i in dropped else body for i, body in pairs])
        # Unless it only continues the chain, heads, holes and validity are worked out afresh.
        is_irregular = bridges.names(position, entry.hash) or bridges.is_ambiguous_at(position)
        query = "SELECT 1 FROM entries WHERE hash = ?"
        if parent and bridges.names(position - 1, parent) and not self._db.row(query, parent):
            crossing = chain.below(position, parent)
            if not crossing.arrives:
                return self._park(entry, min(crossing.awaited))
            self._fold.add(entry)
            self._taken += 1
            chain.pass_on_head(crossing.held, entry.hash)
            is_irregular = is_irregular or bool(crossing.holes)
        elif not self._admit_after_parent(entry):
            return False
        if is_irregular or (header.space, header.author) not in self._to_retrace:
            is_irregular = is_irregular or self._accepts_dropped_head(entry, chain)
            self._to_retrace[header.space, header.author] = is_irregular
        return True

    def _accepts_dropped_head(self, entry: Entry, chain: BridgedChain) -> bool:
        """Such a head never arrives, to show that the entries before it survive a revocation."""
        authority, header = self._fold.authority, entry.header
        return any(
            chain.bridges.find(head)
            for grant in authority.grants_of(header.author)
            for cutoff in authority.state().revocations.get(grant.id, ())
            for head in cutoff.heads.get(header.space, ())
        )

    def _wake_bridged(self) -> None:
        """What waits may have been dropped, or may follow a new bridge."""
        spaces = {space for space, _ in self._fold.checkpoints.chains}
        for entry_hash, space in self._db.rows("SELECT hash, space FROM pending ORDER BY rowid"):
            take = "DELETE FROM pending WHERE hash = ? RETURNING raw, kept"
            for raw, kept in self._db.rows(take, entry_hash) if space in spaces else ():
                if entry := _reread(raw):
                    self.offer(entry)
                self._db.rows("UPDATE pending SET kept = ? WHERE hash = ?", kept, entry_hash)

    def _park(self, entry: Entry, awaits: bytes) -> bool:
        kept = self._keep_pending
        for raw, was_kept in self._db.rows(
            "SELECT raw, kept FROM pending WHERE hash = ?", entry.hash
        ):
            kept = kept or was_kept
            if earlier := _reread(raw):
                pairs = zip(entry.payloads, earlier.payloads, strict=True)
                entry = replace(entry, payloads=[new or old for new, old in pairs])
        raw = _without_erased(self._db, self._fold.authority, entry)
        row = (entry.hash, awaits, entry.header.space, kept, raw)
        self._db.rows("INSERT OR REPLACE INTO pending VALUES (?, ?, ?, ?, ?)", *row)
        self._waiting.add(entry.hash)
        self._any_waiting = True
        return False

    def _wake(self, arrived: Iterable[bytes]) -> list[Entry]:
        query = "DELETE FROM pending WHERE awaits = ? RETURNING raw"
        rows = [row for need in arrived for row in self._db.rows(query, need)]
        return [entry for (raw,) in rows if (entry := _reread(raw))]


def _runs(entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    """Cut where an entry does not follow the one before, in one chain and under one grant.

    An entry of many ops gains nothing by company, and stands alone.
    """
    start = 0
    for at, (before, entry) in enumerate(pairwise(entries), 1):
        old, new = before.header, entry.header
        if (
            (new.parent, new.position) != (before.hash, old.position + 1)
            or (new.space, new.author, new.grant) != (old.space, old.author, old.grant)
            or new.space == CONTROL
            or max(len(before.payloads), len(entry.payloads)) >= alike_claims.COUNT_MIN
            or at - start == _RUN_ENTRIES_MAX
        ):
            yield entries[start:at]
            start = at
    if entries:
        yield entries[start:]


def scrub_pending(db: Database, authority: Authority, space: str) -> None:
    """Take erased bodies out of the entries that are still waiting."""
    for entry_hash, raw in db.rows("SELECT hash, raw FROM pending WHERE space = ?", space):
        if (entry := _reread(raw)) and (stripped := _without_erased(db, authority, entry)) != raw:
            db.rows("UPDATE pending SET raw = ? WHERE hash = ?", stripped, entry_hash)
            db.rows("UPDATE state SET scrub = scrub + 1")


def _without_erased(db: Database, authority: Authority, entry: Entry) -> bytes:
    space, author = entry.header.space, entry.header.author
    grant = authority.grants.get(entry.header.grant)
    voice = (grant and grant.voice) or author

    def is_erased(op_id: bytes) -> bool:
        return erases(db, op_id, space, author) or voice in erasing_voices(db, op_id, space)

    payloads = [
        None if payload and not payload[0] and is_erased(op_id) else payload
        for op_id, payload in zip(entry.op_ids(), entry.payloads, strict=True)
    ]
    return (entry if space == CONTROL else replace(entry, payloads=payloads)).encode_within_limit()


def _reread(raw: bytes) -> Entry | None:
    try:
        return decode_entry(raw, None)
    except Refused:  # Damaged while it waited. Sync offers it again.
        return None
