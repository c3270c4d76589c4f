"""One agent's replica: its key, its log, and the two ways in which entries get there.

    append   this agent's ops: check the grant, sign, fold
    ingest   anybody's entries: verify, admit (`intake`), fold, then erase what they call for

Each is one write transaction through the same `Fold`, and the listeners are called once it commits.
Features keep their caches here as *services*, so that they close with the replica.
"""

import os
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import apsw
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from crdt_memory._errors import StorageError
from crdt_memory._model.policy import Rules
from crdt_memory_integrity import limits
from crdt_memory_integrity.authority import Authority, ControlState, Grant
from crdt_memory_integrity.control_state import Voice
from crdt_memory_integrity.entry import (
    FORMAT,
    SALT_BYTES,
    Entry,
    check_payload,
    commit,
    decode_entry,
    op_ids,
    sign_entry,
)
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_integrity.names import CONTROL, PRIVATE
from crdt_memory_integrity.ops import level_of
from crdt_memory_integrity.refusal import Reason, Refused

from . import control_summary, directory, opening, rights, text_index
from .alike_claims import AlikeClaims
from .control_cache import ControlCache
from .database import Database
from .decoding import decode_all
from .draft import Draft, draft, fill_entries, set_voice
from .erasure import finish_erasures, honour_user_erasures
from .feed import Follower, LogCache
from .fold import Bodies, Fold
from .intake import Intake, scrub_pending
from .log import Log
from .migration import migrate
from .queries.fleet import own_head
from .queries.ops import UnjudgedOps, unjudged_by_id
from .records import ApplyReport
from .rights import expiry_of
from .schema import AWAITING_SOURCE, STORE_FORMAT, create_tables

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
S = TypeVar("S", bound=Follower)


@dataclass(frozen=True, slots=True)
class World:
    """Where time and chance come from. A simulation passes its own."""

    now: Callable[[], int] = lambda: time.time_ns() // 1000  # Microseconds since 1970.
    random: Callable[[int], bytes] = os.urandom
    decode_entry: Callable[[bytes, bytes], Entry] = decode_entry  # A simulation caches this.
    level: int = FORMAT  # That at which a new fleet starts.


REAL_WORLD = World()


class Replica:
    """Safe from any thread, and beside other processes on the same directory."""

    def __init__(
        self,
        db: Database,
        key: SigningKey,
        *,
        fleet: bytes | None = None,
        name: str | None = None,
        path: Path | None = None,
        world: World = REAL_WORLD,
        if_empty: Exception | None = None,
    ) -> None:
        """Open `db`. If it is empty, start a replica of `fleet`, or else found one as `name`.

        `if_empty` is raised instead, if it is given.
        """
        self.db = db
        self.key = key
        self.fleet = b""  # Read from the store, below.
        self.path = path
        self.world = world
        self.log = Log(db)
        self.listeners: list[Callable[[], None]] = []  # Called, under the lock, after new entries.
        self.embedder: Any = None
        self.reranker: Any = None
        self.awaits_source = False  # Until a repair has heard from a peer, a write could fork.
        self._services: dict[Callable[..., Any], Any] = {}
        self._lock = threading.RLock()  # Held only to look in the services.
        self._control = ControlCache(db)
        self._own_rights: rights.OwnRights | None = None
        self.has_folded = False  # In the open transaction, so that the listeners are owed a call.
        self._scrub_due = False
        db.after_write = self._after_write
        self._start(fleet, name, if_empty)

    @classmethod
    def open(
        cls,
        path: Path,
        *,
        fleet: bytes | None = None,
        name: str | None = None,
        durable: bool = False,
        create: bool = True,
    ) -> "Replica":
        if not create and not directory.holds_replica(path):
            raise directory.no_replica(path)
        key = directory.ensure_key(path)
        with directory.locked(path, exclusive=False):
            if_empty: Exception | None = directory.refusal_to_create(path, joining=bool(fleet))
            if if_empty and not directory.has_database(path):
                raise if_empty  # SQLite would delete the write-ahead log, which a repair can read.
            if_empty = if_empty or (None if create else directory.no_replica(path))
            db = Database(directory.database_path(path), durable=durable)
            try:
                replica = cls(db, key, fleet=fleet, name=name, path=path, if_empty=if_empty)
                directory.record_fleet(path, replica.fleet)
            except BaseException:
                db.close()
                raise
        return replica

    def close(self) -> None:
        """Stop whatever has a `close` among the services, then the database."""
        with self._lock:
            services, self._services = self._services, {}
        for service in reversed(services.values()):
            if hasattr(service, "close"):
                service.close()
        with self.db.lock:
            if self._scrub_due:
                self.scrub()
            self._scrub_due = False
            self.db.close()

    def service(self, make: "Callable[[Replica], T]") -> T:
        """This replica's one instance of a cache, node or the like, made on first use."""
        found: T | None = self._services.get(make)
        if found is None:
            with self._lock:
                found = self._services.get(make)
                if found is None:
                    found = self._services[make] = make(self)
        return found

    def log_cache(self, make: Callable[[K], S], size_max: int) -> LogCache[K, S]:
        """A new cache of states that follow this replica's log. Keep it in a `service`."""
        return LogCache(self.db, lambda: self.rules().control.policy, make, size_max)

    @property
    def unjudged(self) -> UnjudgedOps:
        """Ops as they are stored, whoever may see them. To answer a view, use its lens."""
        return UnjudgedOps(self.db)

    def authority(self) -> Authority:
        """The control space as of this transaction, loading only what is new. Do not add to it."""
        return self._control.authority(self.fleet)

    def control(self) -> ControlState:
        with self.db.read():
            return self.authority().state()

    def rules(self) -> Rules:
        """The policy as of this transaction: the same object until the control space changes."""
        return self._control.rules(self.fleet)

    def grant_for(self, space: str, needs: Iterable[tuple[str | None, str | None]] = ()) -> Grant:
        """The grant to write under, given each op's origin and user. Raises `Denied`."""
        return self.own_rights().grant_for(space, needs)

    def own_rights(self) -> rights.OwnRights:
        """As of this transaction."""
        authority, held = self.authority(), self._own_rights
        if held is None or held.authority is not authority or held.key != self.key.public:
            held = self._own_rights = rights.OwnRights(authority, self.key.public)
        return held

    def voice(self) -> Voice | None:
        """Whom this agent's key speaks for, if not for itself."""
        with self.db.read():
            return self.own_rights().voice

    def signer(self) -> Voice:
        """As `Op.signer` reads on this agent's ops."""
        return self.voice() or self.key.public

    def require_level(self, level: int, feature: str) -> None:
        """Raise `Denied`, naming `fleet.upgrade()`, if the fleet is below a level."""
        with self.db.read():
            rights.require_level(self.authority(), level, feature)

    def record_key(self, key: bytes) -> None:
        """Name another key as this store's agent. Watchers' cursors keep their seal."""
        self.db.rows("UPDATE state SET agent = ?, seal = ?", key, self.cursor_seal())

    def cursor_seal(self) -> bytes:
        """The secret under which places in the feed are handed out."""
        with self.db.read():
            (kept,) = self.db.row("SELECT seal FROM state")
        derive = HKDF(SHA256(), length=32, salt=None, info=b"crdt-memory/cursor").derive
        return bytes(kept or derive(self.key.private.private_bytes_raw()))

    def holds(self, space: str) -> bool:
        """Whether any grant to this agent, revoked or not, lets it be sent the space."""
        return rights.holds(self.authority(), self.key.public, space)

    def draft(self, space: str, body: dict[str, Any]) -> Draft:
        """Check and encode an op of this agent's, fixing its id. Nothing is stored yet."""
        set_voice(body, self.voice())
        return draft(self.key.public, space, body, self.world.random)

    def append(
        self,
        space: str,
        drafts: Sequence[Draft],
        now: int | None = None,
        *,
        grant: Grant | None = None,
        level: int = 1,
    ) -> None:
        """Sign and store ops, in as many entries as they need, all or none.

        A `grant` is used unchecked. A `level` above the fleet's raises the fleet to it, for good.
        """
        if drafts:
            _, bodies, payloads = zip(*drafts, strict=True)
            self._append(space, payloads, bodies, now, grant, level)

    def append_alike(self, space: str, claims: AlikeClaims) -> None:
        """As `append`. The claims must have been checked, and none be over the limit for an op."""
        salts = self.world.random(SALT_BYTES * len(claims.values))
        each = [salts[at : at + SALT_BYTES] for at in range(0, len(salts), SALT_BYTES)]
        self._append(space, claims.payloads(each), claims, None, None, 1)

    def _append(
        self,
        space: str,
        payloads: Sequence[bytes],
        bodies: Bodies,
        now: int | None,
        grant: Grant | None,
        level: int,
    ) -> None:
        if self.awaits_source and space != PRIVATE:
            raise StorageError(
                "This replica has lost some of its own entries, and a write could fork its chain.\n"
                "hint: run `crdt-memory repair PEER`. If no peer is left, `export` what it holds "
                "and `import` that into a new fleet."
            )
        unalike = [bodies.model] if isinstance(bodies, AlikeClaims) else bodies
        with self.db.write():
            now = self.world.now() if now is None else now
            now = min(max(now, limits.TIME_MIN), limits.TIME_MAX)
            own = self.own_rights()
            if grant is None:
                grant = own.grant_for(space, {(b.get("origin"), b.get("user")) for b in unalike})
                if now >= expiry_of(grant) and not _outlasts_membership(space, unalike):
                    own.require_unexpired(now, grant)
            level = max(level, own.authority.level)
            if level < FORMAT:
                self.require_level(max(map(level_of, unalike)), "This write")
            fold, done = self._start_fold(now), 0
            parent, position = own_head(self.db, space, own.key)
            for some in fill_entries(payloads):
                position += 1
                entry = sign_entry(
                    self.key,
                    some,
                    fleet=self.fleet,
                    space=space,
                    grant=grant.id,
                    position=position,
                    parent=parent,
                    time=now,
                    format=level,
                )
                fold.add(entry, mine=True, bodies=bodies[done : done + len(some)])
                parent, done = entry.hash, done + len(some)
            self._finish_fold(fold, own.authority)

    def ingest(self, raws: Iterable[bytes]) -> ApplyReport:
        """Verify entries from anywhere, and store those that pass, in one transaction."""
        # Signatures are checked before the lock is taken.
        entries, refusals = decode_all(self.world.decode_entry, list(raws), self.fleet)
        with self.db.write():
            before = self.log.cursor()
            with self.folding(self.world.now()) as fold:
                intake = Intake(self.db, fold)
                for refusal in refusals:
                    intake.refuse(refusal)
                control = [entry for entry in entries if entry.header.space == CONTROL]
                intake.offer_all(control)
                intake.offer_all(self._held(fold.authority, entries, intake))
                report = intake.finish()
            if self.awaits_source:  # The repair does the rest, once it may write.
                return report
            if control:
                honour_user_erasures(self, before.op, self.world.now())
            finish_erasures(self, before, self.world.now())
        return report

    def fill(self, space: str, bodies: Iterable[tuple[bytes, bytes]]) -> int:
        """Close gaps with (op id, payload) pairs from a peer. Returns how many were right."""
        filled = 0
        with self.db.write(), self.folding(self.world.now()) as fold:
            for op_id, payload in bodies:
                try:
                    check_payload(payload)
                except Refused:
                    continue
                op = unjudged_by_id(self.db, op_id)
                if op and op_ids(op.author, space, [commit(payload)]) == [op_id]:
                    filled += fold.fill(op_id, payload)
        return filled

    @contextmanager
    def folding(self, now: int | None = None) -> Iterator[Fold]:
        """A write transaction that may add entries, which arrive `now`."""
        with self.db.write():
            before, fold = self.authority(), self._start_fold(now)
            yield fold
            self._finish_fold(fold, before)

    def scrub(self) -> bool:
        """Push erased bytes out of the write-ahead log. If that is blocked, later writes retry."""
        with self.db.lock:
            try:
                (owed,) = self.db.row("SELECT scrub FROM state")
                if owed and not self.db.truncate_wal():
                    return False
                if owed:
                    self.db.rows("UPDATE state SET scrub = 0 WHERE scrub = ?", owed)
            except apsw.Error:
                return False  # The write that called this has committed, and must not seem to fail.
            self._scrub_due = False
            return True

    def _start_fold(self, now: int | None) -> Fold:
        self.has_folded = True
        return Fold(self.db, self.authority(), now, rules=self.rules())

    def _finish_fold(self, fold: Fold, before: Authority) -> None:
        fold.finish()
        if fold.authority is not before:
            self._control.replace(fold.authority)
        for space in fold.erased:
            scrub_pending(self.db, fold.authority, space)
            self._scrub_due = True

    def _held(self, authority: Authority, entries: list[Entry], intake: Intake) -> list[Entry]:
        """Those outside the control space that this agent may be sent. Others are refused."""
        spaces = {entry.header.space for entry in entries}
        barred = {space for space in spaces if not rights.holds(authority, self.key.public, space)}
        for entry in entries if barred else ():
            if (space := entry.header.space) in barred:
                detail = f"this agent has no grant to be sent the space {space!r}"
                intake.refuse(Refused(Reason.NOT_HELD, detail))
        barred.add(CONTROL)
        return [entry for entry in entries if entry.header.space not in barred]

    def _after_write(self, committed: bool) -> None:
        folded, self.has_folded = self.has_folded, False
        if committed and self._scrub_due:
            self.scrub()
        if folded and committed:
            for listener in tuple(self.listeners):
                listener()

    def _start(self, fleet: bytes | None, name: str | None, if_empty: Exception | None) -> None:
        db = self.db
        if opening.is_empty(db):
            if if_empty:
                raise if_empty
            with db.flushing(), db.write():  # The directory is about to say that it has a store.
                if not db.tables(""):  # Another process may have won.
                    self._create(fleet, name)
        with db.read():
            version = opening.check_format(db)
            self.fleet, agent, self._scrub_due = opening.read_state(db)
            self.awaits_source = db.has_table(AWAITING_SOURCE)
        self.key = opening.key_of(agent, self.key, self.path)
        opening.check_fleet(self.fleet, fleet, self.path)
        if version < STORE_FORMAT:
            migrate(db, self.fleet, self.world.decode_entry, self.world.now())
        if self._scrub_due:
            self.scrub()

    def _create(self, fleet: bytes | None, name: str | None) -> None:
        self.fleet = fleet or self.key.public
        create_tables(self.db, self.fleet, self.key.public)
        text_index.create(self.db.sql)
        if fleet is None:
            found = self.draft(CONTROL, {"kind": "found", "name": name or "founder"})
            self.append(CONTROL, [found], level=self.world.level)
        control_summary.rewrite(self.db, self.authority())


def _outlasts_membership(space: str, bodies: Iterable[dict[str, Any]]) -> bool:
    """An expired member can still leave, erase, and write what stays on its own disk."""
    return space in (CONTROL, PRIVATE) or all(body["kind"] == "erase" for body in bodies)
