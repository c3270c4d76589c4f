"""Repair: a new store from what a damaged one still says, and from a peer.

    1. salvage   fold the entries that can be read and proved          `salvage.py`
    2. fetch     sync with the source, writing nothing of our own
    3. finish    sign again what only this replica held                `own_chains.py`
    4. swap      set the damaged files aside                           `swap.py`

Nothing in the directory changes before the swap, and nothing that step 3 signs leaves the new store
before it either. So a repair that fails or is killed can be run again, and forks no chain.
"""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import apsw

from crdt_memory._errors import Invalid, StorageError
from crdt_memory_integrity.entry import decode_entry
from crdt_memory_integrity.keys import SigningKey
from crdt_memory_integrity.names import CONTROL, PRIVATE

from . import arrivals, directory, losses, opening, own_chains, swap
from .connection import translate
from .database import Database
from .erasure import finish_erasures, honour_user_erasures
from .pages import Pages
from .records import Progress, Refusal, RepairReport
from .refold import Refolder
from .replica import Replica
from .salvage import FOUND, Salvage
from .salvage_local import copy_local_tables
from .schema import APPLICATION_ID, AWAITING_SOURCE

Fetch = Callable[[Replica], set[bytes]]
"""Syncs a replica with the source, and returns the source's key if it can tell."""

_USER_VERSION_AT, _APPLICATION_ID_AT = 60, 68
_FORMAT_PLAUSIBLE_MAX = 100  # A higher number is damage, and not a later release.


def repair(
    path: Path, fetch: Fetch | None, source_fleet: bytes | None, progress: Progress | None
) -> RepairReport:
    if not directory.holds_replica(path):
        raise directory.no_replica(path)
    key = directory.ensure_key(path)
    try:
        with directory.locked(path, exclusive=True):
            if swap.was_cut_short(path):
                swap.swap(path)
            with swap.damaged_pages(path) as pages:
                version = pages.header_field(_USER_VERSION_AT)
                ours = pages.header_field(_APPLICATION_ID_AT) == APPLICATION_ID
                if ours and version < _FORMAT_PLAUSIBLE_MAX:
                    opening.refuse_newer(str(path / directory.DATABASE_FILE), version)
                with swap.new_store(path) as location, closing(Database(location)) as db:
                    repairing = _Repair(path, db, pages, key, source_fleet)
                    report = repairing.run(fetch, progress)
                    if not db.truncate_wal():
                        raise apsw.FullError("the new store could not be written out")
                directory.record_fleet(path, repairing.replica.fleet)
                return replace(report, kept=swap.swap(path))
    except OSError as error:
        raise directory.unusable(path, error) from None
    except apsw.Error as error:
        raise translate(error, str(path)) or error from None


class _Repair:
    def __init__(
        self, path: Path, db: Database, pages: Pages, key: SigningKey, source_fleet: bytes | None
    ) -> None:
        self._path, self._db = path, db
        with db.write():
            self._salvage = salvage = Salvage(db, pages)
            self._was_awaiting = AWAITING_SOURCE in salvage.definitions
            for folder in swap.set_aside(path) if self._was_awaiting else ():
                with swap.damaged_pages(folder) as earlier:
                    if not salvage.add_bodies(earlier):
                        break
        self._state = next((row.values for row in salvage.table("state").rows), [])
        fleet = self._fleet(source_fleet)
        opening.check_fleet(fleet, source_fleet, path)
        self.replica = Replica(db, self._key(key), fleet=fleet)
        self.replica.awaits_source = True

    def run(self, fetch: Fetch | None, progress: Progress | None) -> RepairReport:
        replica, db, salvage = self.replica, self._db, self._salvage
        with db.write():
            self._fold(progress)
            salvaged, before = self._count_entries(), replica.log.cursor()
            short = self._was_awaiting or own_chains.may_be_short(replica, salvage)
            alone = not self._was_awaiting and self._is_alone()
        asked = fetch(replica) if fetch else set()
        with db.write():
            fetched = self._count_entries() - salvaged
            lost = list(losses.lost_entries(replica, salvage))
            replica.awaits_source = short and not fetch and not alone
            level = salvage.level if alone else 1
            rewritten = own_chains.sign_again(
                replica, PRIVATE if replica.awaits_source else "*", level
            )
            lost += losses.lost_ops(replica)
            if replica.awaits_source:
                db.rows(f"CREATE TABLE {AWAITING_SOURCE} (unused)")
                detail = "this agent's latest entries; it cannot write until repaired with a source"
                lost.append(Refusal("own-chain", detail))
            else:
                self._name_founder(level)
                honour_user_erasures(replica, before.op, replica.world.now())
                finish_erasures(replica, before, replica.world.now())
                own_chains.close_gaps(replica, asked)
            lost += losses.lost_erasures(replica)
            lost += copy_local_tables(db, salvage)
            arrivals.note_unknown_before(db, replica.world.now(), arrivals.REPAIRED)
        return RepairReport(
            salvaged=salvaged, fetched=fetched, rewritten=rewritten, lost=tuple(lost), kept=None
        )

    def _fleet(self, source_fleet: bytes | None) -> bytes:
        named = [fleet for fleet, _ in self._salvage.fleets.most_common(1)]
        if fleet := next(iter(named), None) or directory.recorded_fleet(self._path) or source_fleet:
            return fleet
        raise Invalid(
            f"Nothing in {self._path} says which fleet it was of.\n"
            "hint: give a peer's directory as the source. Or move "
            f"{directory.DATABASE_FILE} aside and `join` with an invite: the key stays a member."
        )

    def _key(self, key: SigningKey) -> SigningKey:
        """A stranger's key must not take the store over. A damaged record of the key may go."""
        match self._state:
            case [_, bytes(agent), *_] if agent != key.public:
                if rotated := directory.finish_rotation(self._path, agent):
                    return rotated
                if self._salvage.names_key(agent):
                    raise StorageError(
                        f"The key in {self._path} is not the one that this replica was made with."
                        f"\nhint: restore its own {directory.KEY_FILE}."
                    )
        return key

    def _fold(self, progress: Progress | None) -> None:
        db, replica, salvage = self._db, self.replica, self._salvage
        match self._state:  # Watchers get a reset, and not an error.
            case [_, _, int(generation), _, _, *later] if 0 <= generation < 2**32:
                seal = later[1] if len(later) > 1 and type(later[1]) is bytes else None
                db.rows("UPDATE state SET generation = ?, seal = ?", generation, seal)
        Refolder(db, replica.fleet, decode_entry, progress).from_tables(FOUND)
        for row in salvage.table("heads").rows:
            match row.values:
                case [_, _, bytes(end), _, 1]:
                    db.rows("UPDATE heads SET mine = 1 WHERE hash = ?", end)
        # An order to erase a user was carried out in the transaction in which it arrived.
        honoured, whole = salvage.table("honoured")
        ids = [row.values[:1] for row in honoured]
        if not whole:
            ids += db.rows(f"SELECT id FROM {FOUND}ops WHERE space = ? AND n NOT NULL", CONTROL)
        db.sql.executemany("INSERT OR IGNORE INTO honoured VALUES (?)", ids)

    def _is_alone(self) -> bool:
        """Whether the fleet has never had another replica, so that no peer can hold anything."""
        replica, salvage = self.replica, self._salvage
        control, me = replica.control(), replica.key.public
        agents, whole = salvage.table("derived_agents")
        keys = {replica.fleet, *salvage.authors, *control.names, *(r.values[0] for r in agents)}
        others = keys - {me, *control.predecessors.get(me, ())}
        known = whole or not own_chains.may_be_short(replica, salvage, CONTROL)
        return known and all(map(control.is_offline, others))

    def _name_founder(self, level: int) -> None:
        replica = self.replica
        if replica.fleet == replica.key.public and not self._db.row(
            "SELECT 1 FROM ops WHERE space = ? AND kind = 'found'", CONTROL
        ):
            with suppress(Invalid):
                found = replica.draft(CONTROL, {"kind": "found", "name": self._path.name})
                replica.append(CONTROL, [found], level=level)

    def _count_entries(self) -> int:
        return int(self._db.row("SELECT count(*) FROM entries")[0])
