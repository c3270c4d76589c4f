"""The verbs in awaitable form, under asyncio or trio. Each runs its blocking twin on a thread."""

import time
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from math import inf
from typing import Self

from crdt_memory._boards.board import Board
from crdt_memory._guard.verbs import Guard
from crdt_memory._memory import Fleet, Memory
from crdt_memory._store.arguments import Duration
from crdt_memory._view import View

from .loops import Awaiting, Signal, entered, entered_twin, in_thread, twin
from .notifier import POLL_SECONDS
from .records import Change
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


class AsyncView(Awaiting[View]):
    """`view.aio`. Every verb is awaited, but for `batch`, `board` and `watch`."""

    believe = twin(View.believe)
    revise = twin(View.revise)
    deny = twin(View.deny)
    relate = twin(View.relate)
    retract = twin(View.retract)
    mark_open = twin(View.mark_open)
    get = twin(View.get)
    beliefs = twin(View.beliefs)
    claim = twin(View.claim)
    explain = twin(View.explain)
    history = twin(View.history)

    remember = twin(View.remember)
    recall = twin(View.recall)
    embed = twin(View.embed)
    brief = twin(View.brief)
    handoff = twin(View.handoff)
    resume = twin(View.resume)
    changed = twin(View.changed)
    archive = twin(View.archive)
    restore = twin(View.restore)
    prune = twin(View.prune)
    ingest = twin(View.ingest)

    learn = twin(View.learn)
    lessons = twin(View.lessons)
    check_action = twin(View.check_action)

    graph = twin(View.graph)
    boards = twin(View.boards)
    yjs_mirror = twin(View.yjs_mirror)
    import_file = twin(View.import_file)
    export = twin(View.export)
    reconcile = twin(View.reconcile)

    @asynccontextmanager
    async def batch(self) -> AsyncIterator[Self]:
        """Buffers the writes awaited on it, then stores them together on exit, or not at all."""
        async with entered(self._blocking.batch) as buffered:
            yield type(self)(buffered)

    def board(self, name: str) -> AsyncBoard:
        """The board with this name."""
        return AsyncBoard(self._blocking.board(name))

    def watch(self, *, since: str | None = None, subject: str | None = None) -> AsyncWatch:
        """This view's changes from this call on, or from the cursor `since`, for `async for`."""
        return AsyncWatch(self._blocking.watch(since=since, subject=subject))


class AsyncFleet(Awaiting[Fleet]):
    """`memory.aio.fleet`."""

    invite = twin(Fleet.invite)
    admit = twin(Fleet.admit)
    revoke = twin(Fleet.revoke)
    members = twin(Fleet.members)
    define = twin(Fleet.define)
    alias = twin(Fleet.alias)
    unalias = twin(Fleet.unalias)
    trust = twin(Fleet.trust)
    calibrate = twin(Fleet.calibrate)
    policy = twin(Fleet.policy)  # type: ignore[arg-type]  # A setting could be named "self".


class AsyncGuard(Awaiting[Guard]):
    """`memory.aio.guard`."""

    scan = twin(Guard.scan)
    alerts = twin(Guard.alerts)
    dismiss = twin(Guard.dismiss)
    claims = twin(Guard.claims)
    publish = twin(Guard.publish)
    trial = twin(Guard.trial)
    quarantine = twin(Guard.quarantine)
    orders = twin(Guard.orders)
    release = twin(Guard.release)


class AsyncMemory(AsyncView):
    """`memory.aio`: a view's verbs, and the replica's own. `serve` is for `async with`."""

    _blocking: Memory

    spawn = twin(Memory.spawn)
    erase = twin(Memory.erase)
    export_user = twin(Memory.export_user)
    version = twin(Memory.version)
    delta = twin(Memory.delta)
    apply = twin(Memory.apply)
    digest = twin(Memory.digest)
    verify = twin(Memory.verify)
    rebuild = twin(Memory.rebuild)
    sync = twin(Memory.sync)
    flush = twin(Memory.flush)
    drift = twin(Memory.drift)
    close = twin(Memory.close)
    serve = entered_twin(Memory.serve)

    @property
    def fleet(self) -> AsyncFleet:
        return AsyncFleet(self._blocking.fleet)

    @property
    def guard(self) -> AsyncGuard:
        return AsyncGuard(self._blocking.guard)
