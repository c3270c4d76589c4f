"""Following the log: the one way in which a cache or an index learns what has happened.

A `Cursor` is a place in one replica's history. `LogChanges` is all that lies between two of them:
ops that arrived, and older ops whose status or body changed. `LogCache` keeps states in memory and
hands each the changes that it has not seen.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, Protocol, TypeVar

from crdt_memory_sync.lru import Lru

from .database import Database


class Cursor(NamedTuple):
    """A place in one replica's feed. The default is before its start."""

    generation: int = -1  # A rebuild starts a new one, in which the other numbers mean nothing.
    op: int = 0
    change: int = 0


def end_of_feed(db: Database) -> Cursor:
    return Cursor(
        *db.row(
            "SELECT generation - migrations, (SELECT ifnull(max(n), 0) FROM ops),"
            " (SELECT ifnull(max(n), 0) FROM changes) FROM state"
        )
    )


@dataclass(frozen=True)
class LogChanges:
    """What happened between two cursors. Use it in the transaction that made it."""

    db: Database
    since: Cursor
    until: Cursor
    policy_changed: bool = False

    @property
    def from_start(self) -> bool:
        return self.since.generation != self.until.generation

    @property
    def arrived(self) -> range:
        """The numbers of the new ops."""
        return range(1 if self.from_start else self.since.op + 1, self.until.op + 1)

    @cached_property
    def changed(self) -> list[int]:
        """The numbers of older ops that were voided, made valid, erased or given their body."""
        since, until = self.since, self.until
        if self.from_start or since.change == until.change:
            return []
        query = "SELECT DISTINCT op FROM changes WHERE n > ? AND n <= ? AND op <= ?"
        return [n for (n,) in self.db.rows(query, since.change, until.change, since.op)]


class Follower(Protocol):
    def advance(self, changes: LogChanges, /) -> bool:
        """Take in the changes. False, unless they are `from_start`, asks for a new state."""


K = TypeVar("K", bound=Hashable)
S = TypeVar("S", bound=Follower)


class _Held(NamedTuple, Generic[S]):
    state: S
    cursor: Cursor
    policy: object


class LogCache(Generic[K, S]):
    """States by key, each brought level with the snapshot of whoever asks for it.

    Take `lock` before opening the transaction, where that is possible. A state cannot go back, so a
    reader whose snapshot is older than it gets a new one, built for that read alone. Never start a
    write while holding the lock.
    """

    def __init__(
        self,
        db: Database,
        policy: Callable[[], object],
        make: Callable[[K], S],
        size_max: int,
    ) -> None:
        """`policy` gives an object that stays the same for as long as the fleet's policy does."""
        self.lock = db.new_lock()
        self._db = db
        self._policy = policy
        self._make = make
        self._held: Lru[K, _Held[S]] = Lru(size_max)
        self._swept = Cursor()

    @contextmanager
    def current(self, key: K) -> Iterator[S]:
        """The state as of this transaction, locked for the block."""
        with self.lock:
            now, policy = end_of_feed(self._db), self._policy()
            if (now.generation, now.change) > (self._swept.generation, self._swept.change):
                self._sweep(now, policy)
            yield self._level(key, now, policy)

    def discard(self, key: K) -> None:
        """For a state that its user has left unsound."""
        with self.lock:
            self._held.pop(key)

    def _sweep(self, now: Cursor, policy: object) -> None:
        """Erased text must leave every state, even one that nobody asks for again."""
        for key, held in list(self._held.items()):
            if held.cursor.generation != now.generation:
                self._held.pop(key)
            else:
                self._level(key, now, policy, or_new=False)
        if not self._db.current.writing:
            self._swept = now

    def _level(self, key: K, now: Cursor, policy: object, *, or_new: bool = True) -> S:
        # Taken out while it is updated, so that an interruption cannot leave half an update.
        held, db = self._held.pop(key), self._db
        if held and held.cursor >= now:
            self._held.put(key, held)
            return self._build(key, now) if or_new and held.cursor > now else held.state
        if (
            held
            and held.cursor.generation == now.generation
            and held.state.advance(LogChanges(db, held.cursor, now, held.policy is not policy))
        ):
            state = held.state
        elif held and not or_new:
            return held.state
        else:
            state = self._build(key, now)
        if db.current.writing:  # What it has taken in may yet be rolled back.
            db.current.on_end.append(lambda committed: None if committed else self.discard(key))
        self._held.put(key, _Held(state, now, policy))
        return state

    def _build(self, key: K, now: Cursor) -> S:
        state = self._make(key)
        state.advance(LogChanges(self._db, Cursor(), now))
        return state
