"""The little that the awaitable verbs need from asyncio or trio, whichever is running.

Neither is imported until a coroutine runs on it.
"""

import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    suppress,
)
from functools import partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")


class Awaiting(Generic[T]):
    """An object whose methods are the awaitable twins of another's."""

    def __init__(self, blocking: T) -> None:
        self._blocking = blocking

    def __repr__(self) -> str:
        return f"{self._blocking!r}.aio"


def twin(
    method: Callable[Concatenate[Any, P], R],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    """A method of an `Awaiting` with this one's name, signature and docstring."""

    @wraps(method)
    async def call(self: Awaiting[Any], /, *args: P.args, **kwargs: P.kwargs) -> R:
        bound: Callable[P, R] = getattr(self._blocking, method.__name__)
        return await in_thread(partial(bound, *args, **kwargs))

    return call


def entered_twin(
    method: Callable[Concatenate[Any, P], AbstractContextManager[R]],
) -> Callable[Concatenate[Any, P], AbstractAsyncContextManager[R]]:
    """Like `twin`, for a method whose result is for a `with` block."""

    @wraps(method)
    def call(
        self: Awaiting[Any], /, *args: P.args, **kwargs: P.kwargs
    ) -> AbstractAsyncContextManager[R]:
        return entered(partial(getattr(self._blocking, method.__name__), *args, **kwargs))

    return call


async def in_thread(work: Callable[[], R]) -> R:
    """Run blocking work off the loop. Once begun, it runs to its end even if cancelled."""
    if _on_trio():
        import trio

        return await trio.to_thread.run_sync(work)
    import asyncio

    return await asyncio.to_thread(work)


@asynccontextmanager
async def entered(make: Callable[[], AbstractContextManager[T]]) -> AsyncIterator[T]:
    """A blocking `with` block as an `async with`. It is left properly even when cancelled."""
    opened: list[tuple[AbstractContextManager[T], T]] = []

    def enter() -> None:
        manager = make()
        opened.append((manager, manager.__enter__()))

    try:
        await _shielded(enter)
        yield opened[0][1]
    except BaseException as error:
        if opened:
            await _shielded(partial(opened[0][0].__exit__, type(error), error, error.__traceback__))
        raise
    await _shielded(partial(opened[0][0].__exit__, None, None, None))


async def _shielded(work: Callable[[], object]) -> None:
    """Like `in_thread`, but the work always begins, and has ended when this returns or raises."""
    if _on_trio():
        import trio

        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(work)
        return
    import asyncio

    done = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        await asyncio.shield(done)
    except asyncio.CancelledError:
        await asyncio.wait([done])
        raise


class Signal:
    """A one-time event that any thread can set, and the running loop can wait for."""

    def __init__(self) -> None:
        self._event: Any
        self._call_soon: Callable[[Callable[[], object]], object]
        if _on_trio():
            import trio

            self._event = trio.Event()
            self._call_soon = trio.lowlevel.current_trio_token().run_sync_soon
        else:
            import asyncio

            self._event = asyncio.Event()
            self._call_soon = asyncio.get_running_loop().call_soon_threadsafe

    def set(self) -> None:
        with suppress(RuntimeError):  # The loop has ended, which must not fail a writer.
            self._call_soon(self._event.set)

    async def wait(self, seconds: float) -> None:
        if _on_trio():
            import trio

            with trio.move_on_after(seconds):
                await self._event.wait()
        else:
            import asyncio

            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._event.wait()


def _on_trio() -> bool:
    # Another thread may be halfway through importing trio, and then no task here runs on it.
    lowlevel = getattr(sys.modules.get("trio"), "lowlevel", None)
    return lowlevel is not None and bool(lowlevel.in_trio_task())
