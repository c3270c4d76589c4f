"""Waiting until other agents hold what this one wrote."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from crdt_memory._errors import Timeout
from crdt_memory._store.queries import replication
from crdt_memory._store.queries.replication import LogEnd
from crdt_memory._store.replica import Replica
from crdt_memory_sync.backoff import next_wait

from . import confirmations
from .nodes import Nodes

_FIRST_WAIT_SECONDS = 0.002
_LONGEST_WAIT_SECONDS = 0.05


class _LatestWrites:
    """Who holds this agent's latest entry in each space. It rereads only spaces that changed."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._lock = threading.Lock()
        self._reset()

    @contextmanager
    def current(self) -> Iterator[None]:
        """A snapshot, which the attributes describe for as long as it is open."""
        with self._replica.db.read(), self._lock:
            try:
                self._update()
            except BaseException:
                self._reset()
                raise
            yield

    def short_of(self, wanted: int) -> list[str]:
        """The spaces that fewer than `wanted` peers hold, and that have more readers."""
        groups = (spaces for count, spaces in self._incomplete.items() if count < wanted)
        return sorted(set().union(*groups))

    def _reset(self) -> None:
        self.end = LogEnd()
        self.numbers: dict[str, int] = {}  # By space: the latest entry's.
        self.spaces_held: Counter[bytes] = Counter()  # By peer.
        self._end_hash: bytes | None = None
        self._last_change: int | None = None
        self._holders: dict[str, list[bytes]] = {}
        self._incomplete: defaultdict[int, set[str]] = defaultdict(set)  # By count of holders.

    def _update(self) -> None:
        replica, db = self._replica, self._replica.db
        end, last_change = replication.log_end(db), confirmations.last_change(db)
        if not self._is_continued_by(end, last_change):
            self._reset()
        written: dict[str, int] = {}
        keys = replica.control().keys_of(replica.key.public)
        for key in keys[-1:] if self.end.entry else keys:  # Earlier keys write no more.
            written |= replication.last_written(db, key, after=self.end.entry)
        self.numbers.update(written)
        changed = set(written)
        if self._last_change is not None:
            changed.update(confirmations.spaces_changed(db, after=self._last_change))
        for space in changed & self.numbers.keys():
            before = self._holders.get(space, [])
            self.spaces_held.subtract(before)
            self._incomplete[len(before)].discard(space)
            holders = confirmations.holders_of_number(replica, space, self.numbers[space])
            self._holders[space] = holders
            self.spaces_held.update(holders)
            if len(holders) < len(confirmations.readers(replica, space)):
                self._incomplete[len(holders)].add(space)
        self.end, self._last_change = end, last_change
        self._end_hash = replication.hash_of(db, end.entry)

    def _is_continued_by(self, end: LogEnd, last_change: int | None) -> bool:
        """Not after a rebuild, a rollback or a change of members, nor in an older snapshot."""
        return (
            (end.generation, end.control) == (self.end.generation, self.end.control)
            and replication.hash_of(self._replica.db, self.end.entry) == self._end_hash
            and last_change is not None
            and self._last_change is not None
            and last_change >= self._last_change
        )


def unsent(replica: Replica) -> list[str]:
    """The spaces in which no other reader is known to hold this agent's latest entry."""
    latest = replica.service(_LatestWrites)
    with latest.current():
        return latest.short_of(1)


def flush(replica: Replica, wanted: int, timeout: float) -> list[str]:
    """It reads the stored confirmations, so it works whichever process is serving."""
    latest, nodes, me = replica.service(_LatestWrites), replica.service(Nodes), replica.key.public
    deadline, wait = time.monotonic() + timeout, _FIRST_WAIT_SECONDS
    start = LogEnd()
    targets: dict[str, int] = {}  # Other threads may go on writing. That is not waited for.
    while True:
        with latest.current():
            if latest.end.generation != start.generation:
                start, targets = latest.end, {}
            confirmed, short = set(+latest.spaces_held), None
            for space in reversed(latest.short_of(wanted)):
                if space not in targets:
                    targets[space] = latest.numbers[space]
                if targets[space] > start.entry:
                    targets[space] = max(
                        replication.last_of_chain(replica.db, (space, key), start.entry)
                        for key in replica.control().keys_of(me)
                    )
                holders = confirmations.holders_of_number(replica, space, targets[space])
                needed = min(wanted, len(confirmations.readers(replica, space)))
                if targets[space] and len(holders) < needed:
                    short = space, len(holders), needed
                    break
                confirmed.update(holders)
            control = replica.control()
        # More members may be learnt of at any moment, so too small a fleet is waited out too.
        others = sum(key != me and not control.is_offline(key) for key in control.members)
        if short is None and others >= wanted:
            return sorted(control.names[key] for key in confirmed)
        if time.monotonic() >= deadline:
            if short is None or others < wanted:
                raise Timeout(
                    f"{wanted} peer(s) cannot confirm: the fleet has {others} other agent(s).\n"
                    "hint: invite more agents, or ask for fewer peers."
                )
            space, held, needed = short
            raise Timeout(
                f"After {timeout:g} s, {held} of {needed} peer(s) hold this "
                f"agent's latest write in {space!r}. It is safe here, and will be sent later.\n"
                "hint: check that this replica is being served; `drift` shows each peer's state."
            )
        for running in tuple(nodes.running):
            running.record_now()
        time.sleep(wait)
        wait = next_wait(wait, _FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS, factor=1.5)
