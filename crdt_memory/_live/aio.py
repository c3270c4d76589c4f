"""The verbs in awaitable form, under asyncio or trio. Each runs its blocking twin on a thread.

A `View` hands these out, so they are built from its parts. `AsyncMemory` is beside `Memory`.
"""

import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from math import inf
from typing import Self

from crdt_memory._beliefs.verbs import BeliefVerbs
from crdt_memory._boards.board import Board
from crdt_memory._boards.verbs import BoardVerbs
from crdt_memory._context.verbs import ContextVerbs
from crdt_memory._files.verbs import FileVerbs
from crdt_memory._fleet.verbs import FleetVerbs
from crdt_memory._graph.verbs import GraphVerbs
from crdt_memory._guard.lesson_verbs import LessonVerbs
from crdt_memory._memories.verbs import MemoryVerbs
from crdt_memory._net.verbs import InviteVerbs
from crdt_memory._recall.verbs import RecallVerbs
from crdt_memory._store.arguments import Duration

from .aio_conversation import AsyncConversationVerbs
from .aio_lease import AsyncLease
from .loops import Awaiting, Signal, entered, in_thread, twin
from .notifier import POLL_SECONDS
from .records import Change
from .verbs import LiveVerbs
from .watch import Watch, seconds_in


class AsyncWatch(Awaiting[Watch]):
    """A `Watch` for `async for`. Waiting holds no thread, and cancelling loses nothing."""

    @property
    def cursor(self) -> str:
        return self._blocking.cursor

    @property
    def closed(self) -> bool:
        return self._blocking.closed

    async def poll(self, timeout: Duration | None = 0) -> list[Change]:
        """The next page of changes, waiting up to `timeout` for one. None waits without limit."""
        await self._wait(time.monotonic() + seconds_in(timeout))
        return self._blocking._take(inf)

    def close(self) -> None:
        self._blocking.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Change:
        while not self.closed:
            await self._wait(inf)
            if changes := self._blocking._take(1):
                return changes[0]
        raise StopAsyncIteration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def _wait(self, deadline: float) -> None:
        watch = self._blocking
        while True:
            notified = Signal()
            with watch._notifier.waking(notified.set):
                if await in_thread(watch._fill) or (left := deadline - time.monotonic()) <= 0:
                    return
                await notified.wait(min(left, POLL_SECONDS))


class AsyncBoard(Awaiting[Board]):
    """A `Board` whose verbs, `text` and `markers` are awaited."""

    append = twin(Board.append)
    replace = twin(Board.replace)
    spans = twin(Board.spans)
    history = twin(Board.history)

    @property
    def name(self) -> str:
        return self._blocking.name

    @property
    def text(self) -> Awaitable[str]:
        return in_thread(lambda: self._blocking.text)

    @property
    def markers(self) -> Awaitable[tuple[str, ...]]:
        return in_thread(lambda: self._blocking.markers)


class AsyncView(AsyncConversationVerbs):
    """`view.aio`. Every verb is awaited, but for `batch`, `board` and `watch`."""

    believe = twin(BeliefVerbs.believe)
    believe_many = twin(BeliefVerbs.believe_many)
    revise = twin(BeliefVerbs.revise)
    deny = twin(BeliefVerbs.deny)
    relate = twin(BeliefVerbs.relate)
    retract = twin(BeliefVerbs.retract)
    mark_open = twin(BeliefVerbs.mark_open)
    get = twin(BeliefVerbs.get)
    beliefs = twin(BeliefVerbs.beliefs)
    claim = twin(BeliefVerbs.claim)
    explain = twin(BeliefVerbs.explain)
    history = twin(BeliefVerbs.history)

    remember = twin(RecallVerbs.remember)
    recall = twin(RecallVerbs.recall)
    embed = twin(RecallVerbs.embed)
    brief = twin(RecallVerbs.brief)
    handoff = twin(RecallVerbs.handoff)
    resume = twin(RecallVerbs.resume)
    changed = twin(RecallVerbs.changed)
    archive = twin(RecallVerbs.archive)
    restore = twin(RecallVerbs.restore)
    prune = twin(RecallVerbs.prune)

    context = twin(ContextVerbs.context)

    memories = twin(MemoryVerbs.memories)
    update = twin(MemoryVerbs.update)
    erase = twin(MemoryVerbs.erase)

    learn = twin(LessonVerbs.learn)
    lessons = twin(LessonVerbs.lessons)
    check_action = twin(LessonVerbs.check_action)

    graph = twin(GraphVerbs.graph)
    traverse = twin(GraphVerbs.traverse)
    boards = twin(BoardVerbs.boards)
    yjs_mirror = twin(LiveVerbs.yjs_mirror)
    import_file = twin(FileVerbs.import_file)
    export = twin(FileVerbs.export)
    reconcile = twin(FileVerbs.reconcile)

    @asynccontextmanager
    async def batch(self) -> AsyncIterator[Self]:
        """Buffers the writes awaited on it, then stores them together on exit, or not at all."""
        async with entered(self._blocking.batch) as buffered:
            yield type(self)(buffered)

    def board(self, name: str) -> AsyncBoard:
        """The board with this name."""
        return AsyncBoard(self._blocking.board(name))

    def lease(self, name: str, *, ttl: Duration) -> AsyncLease:
        """Try to take a lease, on `await` or with `async with`, which also releases it."""
        return AsyncLease(lambda: self._blocking.lease(name, ttl=ttl))

    def watch(self, *, since: str | None = None, subject: str | None = None) -> AsyncWatch:
        """This view's changes from this call on, or from the cursor `since`, for `async for`."""
        return AsyncWatch(self._blocking.watch(since=since, subject=subject))


class AsyncFleet(Awaiting[FleetVerbs]):
    """`memory.aio.fleet`."""

    invite = twin(InviteVerbs.invite)
    invites = twin(InviteVerbs.invites)
    withdraw = twin(InviteVerbs.withdraw)
    admit = twin(FleetVerbs.admit)
    revoke = twin(FleetVerbs.revoke)
    members = twin(FleetVerbs.members)
    upgrade = twin(FleetVerbs.upgrade)
    define = twin(FleetVerbs.define)
    alias = twin(FleetVerbs.alias)
    unalias = twin(FleetVerbs.unalias)
    alias_predicate = twin(FleetVerbs.alias_predicate)
    duplicates = twin(FleetVerbs.duplicates)
    retain = twin(FleetVerbs.retain)
    trust = twin(FleetVerbs.trust)
    calibrate = twin(FleetVerbs.calibrate)
    policy = twin(FleetVerbs.policy)  # type: ignore[arg-type]  # A setting could be named "self".
