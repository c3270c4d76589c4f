"""A replica, as the sync protocol's `Log`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from crdt_memory._errors import StorageError
from crdt_memory._fleet import releases
from crdt_memory._store import bridged
from crdt_memory._store.queries import replication
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.names import CONTROL, PRIVATE
from crdt_memory_integrity.refusal import Refused
from crdt_memory_sync.log import Chain, Changes, Head, Page, PeerStatus, Problem, Release, Spaces
from crdt_memory_sync.messages import LOCATOR_HASHES_MAX, PUSH_BYTES_MAX, PUSH_ENTRIES_MAX
from crdt_memory_sync.state import logger

from . import invites, peers, rejections
from .confirmations import ConfirmationWriter
from .paths import Paths


class _NoProof(Exception):
    """Rolls the transaction back."""


class ReplicaLog:
    """Each `Gossip` needs one of its own, since it remembers how far it has polled."""

    def __init__(self, replica: Replica) -> None:
        self.key = replica.key.public
        self.fleet = replica.fleet
        self.release = releases.own_statement(replica)
        self._replica = replica
        self._db = replica.db
        self._paths = Paths(replica)
        self._confirmations = ConfirmationWriter(replica)
        self.polled_to = replication.LogEnd()
        self._ingested = False

    def now(self) -> int:
        return self._replica.world.now()

    def releases(self, after: int | None, count: int) -> tuple[list[Release], int]:
        return releases.statements_since(self._replica, after, count)

    def learn_releases(self, stated: Sequence[Release]) -> None:
        releases.learn(self._replica, stated)

    def poll(self) -> Changes | None:
        db, last = self._db, self.polled_to.entry
        if not self._ingested and replication.log_end(db) == self.polled_to:
            return None
        with db.read():
            end = replication.log_end(db)
            complete = end.generation != self.polled_to.generation
            chains = replication.chains(db) if complete else replication.chains_grown(db, last)
            heads = {chain: self._heads(chain) for chain in chains if chain[0] != PRIVATE}
            # Entries under this key that came from a peer, a clone's perhaps, are not news to all.
            written = not (complete or self._ingested) and any(a == self.key for _, a in heads)
            own = self._own_since(last) if written else {}
            control = self._replica.control()
            self.polled_to, self._ingested = end, False
            return Changes(control, heads, own, complete, self._replica.authority().level)

    def held(self, hashes: Sequence[bytes]) -> set[bytes]:
        return replication.held(self._db, hashes)

    def bridged_over(self, heads: Sequence[Head]) -> set[bytes]:
        with self._db.read():
            checkpoints = self._replica.authority().checkpoints()
            return {
                head.hash
                for head in heads
                if (chain := bridged.bridged(self._db, checkpoints, *head.chain))
                and chain.bridges.has_dropped(head.position, head.hash)
                and chain.is_followed(head.position, head.hash)
            }

    def dropped(self, parents: Mapping[Head, bytes | None]) -> set[bytes]:
        with self._db.read():
            checkpoints = self._replica.authority().checkpoints()
        return {
            head.hash
            for head, parent in parents.items()
            if (bridges := checkpoints.of(*head.chain))
            and bridges.drops(head.position, head.hash, parent)
        }

    def locator(self, chain: Chain) -> list[bytes]:
        half = LOCATOR_HASHES_MAX // 2
        with self._db.read():
            heads = sorted(self._heads(chain), key=lambda head: -head.position)
            top = heads[0].position if heads else 0
            steps = [top - 4**power for power in range(31) if 4**power <= top]
            older = replication.hashes_at(self._db, chain, steps, half)
        return [head.hash for head in heads[:half]] + older

    def space_of(self, entry_hash: bytes) -> str | None:
        with self._db.read():
            entry = replication.entry(self._db, entry_hash)
        return entry.space if entry else None

    def page(self, target: bytes, have: Sequence[bytes], count: int, size: int) -> Page:
        entries: list[bytes] = []
        with self._db.read():
            for n in self._paths.toward(target, have, count):
                try:
                    # A damaged body goes as a gap, which the peer fills from someone else.
                    entry = self._replica.log.entry(n, salvage=True)
                except StorageError as error:
                    logger.error("%s", error)
                    break
                entries.append(entry.encode_within_limit())
                size -= len(entries[-1])
                if (size <= 0 or len(entries) == count) and entry.hash != target:
                    return Page(entries, entry.hash)
        return Page(entries, None)

    def ingest(self, entries: Sequence[bytes]) -> tuple[int, list[Problem]]:
        report = self._replica.ingest(entries)
        self._ingested |= report.taken > 0
        return report.taken, [Problem(one.reason, one.detail) for one in report.refused]

    def gaps(self, spaces: Spaces) -> list[bytes]:
        with self._db.read():
            rows = replication.gaps(self._db) + bridged.holes(self._db)
        return sorted(op_id for space, op_id in rows if spaces is None or space in spaces)

    def body(self, op_id: bytes) -> tuple[str, bytes] | None:
        with self._db.read():
            if found := replication.unjudged_payload(self._db, op_id):
                return found
            checkpoints = self._replica.authority().checkpoints()
            if hole := bridged.entry_for_hole(self._db, checkpoints, op_id):
                with suppress(StorageError):
                    entry = self._replica.log.entry(hole[1], salvage=True)
                    return hole[0], entry.encode_within_limit()
            return None

    def fill(self, bodies: Sequence[tuple[bytes, bytes]]) -> int:
        by_space: dict[str, list[tuple[bytes, bytes]]] = {}
        with self._db.write():
            for op_id, payload in bodies:
                if space := replication.space_of_gap(self._db, op_id):
                    by_space.setdefault(space, []).append((op_id, payload))
            filled = sum(self._replica.fill(space, pairs) for space, pairs in by_space.items())
            entries = [raw for hole, raw in bodies if bridged.is_hole(self._db, hole)]
            return filled + (self.ingest(entries)[0] if entries else 0)

    def proof(self) -> list[bytes]:
        log = self._replica.log
        with self._db.read():
            numbers = map(log.number, self._replica.authority().chain(self.key))
            return [log.entry(n, salvage=True).encode() for n in numbers if n is not None]

    def accept_proof(self, key: bytes, entries: Sequence[bytes]) -> None:
        if not (unseen := self._rooted_entries(entries)):
            return
        with suppress(_NoProof), self._db.write():
            self.ingest(unseen)
            if key not in self._replica.control().members:
                raise _NoProof

    def redeem(self, secret: bytes, key: bytes, name: str) -> Problem | None:
        return invites.redeem(self._replica, secret, key, name)

    def record(self, statuses: Sequence[PeerStatus]) -> None:
        with self._confirmations.writing(statuses):
            peers.record(self._replica, statuses, self.polled_to.entry)
        if any(status.problem and status.problem[0] == "revoked" for status in statuses):
            rejections.warn_if_revoked(self._replica)

    def _heads(self, chain: Chain) -> tuple[Head, ...]:
        return tuple(Head(chain[0], *head) for head in self._replica.log.heads(*chain))

    def _own_since(self, last: int) -> dict[str, tuple[bytes, ...]]:
        rows = replication.written_since(self._db, self.key, last, PUSH_ENTRIES_MAX + 1)
        if len(rows) > PUSH_ENTRIES_MAX or sum(row[2] for row in rows) > PUSH_BYTES_MAX // 4:
            return {}
        own: dict[str, tuple[bytes, ...]] = {}
        room = PUSH_BYTES_MAX
        for n, space, _ in rows:
            try:
                raw = self._replica.log.entry(n).encode()
            except StorageError:
                return {}
            if (room := room - len(raw)) < 0:
                return {}
            own[space] = (*own.get(space, ()), raw)
        return own

    def _rooted_entries(self, entries: Sequence[bytes]) -> list[bytes]:
        """The new entries of a stranger's proof, as far as each follows from those before.

        Made-up entries so cost one signature check, and never take the store's write lock.
        """
        with self._db.read():
            grants = dict(self._replica.authority().grants)
            held = replication.control_hashes(self._db)
        known = set(grants)
        unseen: list[bytes] = []
        seen: set[bytes] = set()
        for raw in entries:
            try:
                entry = self._replica.world.decode_entry(raw, self.fleet)
            except Refused:
                break
            header = entry.header
            rooted = header.grant in known and (header.parent is None or header.parent in held)
            if header.space != CONTROL or not rooted or entry.hash in seen:
                break
            if header.grant in grants and grants[header.grant].key != header.author:
                break
            seen.add(entry.hash)
            if entry.hash not in held:
                unseen.append(raw)
                held.add(entry.hash)
                known.update(entry.op_ids())
        return unseen
