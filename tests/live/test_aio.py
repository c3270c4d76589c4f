"""The awaitable verbs, under asyncio and under trio."""

import asyncio
import inspect
import subprocess
import sys

import pytest
import trio

from crdt_memory import AsyncGuard, AsyncMemory, Board, Fleet, Guard, Invalid, Memory, View, Watch
from crdt_memory._live import aio


class OnAsyncio:
    run = staticmethod(lambda main: asyncio.run(main()))
    sleep = staticmethod(asyncio.sleep)
    together = staticmethod(lambda *calls: asyncio.gather(*(call() for call in calls)))

    @staticmethod
    async def cancel_after(seconds, call):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(call(), seconds)


class OnTrio:
    run = staticmethod(trio.run)
    sleep = staticmethod(trio.sleep)

    @staticmethod
    async def together(*calls):
        async with trio.open_nursery() as nursery:
            for call in calls:
                nursery.start_soon(call)

    @staticmethod
    async def cancel_after(seconds, call):
        with pytest.raises(trio.TooSlowError), trio.fail_after(seconds):
            await call()


@pytest.fixture(params=[OnAsyncio, OnTrio], ids=["asyncio", "trio"])
def loop(request):
    return request.param


@pytest.mark.parametrize(
    ("blocking", "awaitable"),
    [
        (View, aio.AsyncView),
        (Memory, AsyncMemory),
        (Fleet, aio.AsyncFleet),
        (Guard, AsyncGuard),
        (Board, aio.AsyncBoard),
        (Watch, aio.AsyncWatch),
    ],
)
def test_every_verb_has_a_twin_with_the_same_parameters(blocking, awaitable):
    verbs = {
        name: verb
        for name in dir(blocking)
        if not name.startswith("_") and name != "view"  # For that, use `memory.view(...).aio`.
        if inspect.isfunction(verb := inspect.getattr_static(blocking, name))
    }
    assert [name for name in verbs if not hasattr(awaitable, name)] == [], "add to _live/aio.py"
    for name, verb in verbs.items():
        twin = getattr(awaitable, name)
        assert inspect.signature(twin).parameters == inspect.signature(verb).parameters, name
        assert twin.__name__ == name


def test_verbs_give_the_same_results_and_errors_through_the_same_scope(founder, spawn, loop):
    billing = spawn("billing")

    async def main():
        dana = founder.view(user="dana").aio
        await dana.believe("acme", "plan", "pro", confidence=0.6)
        await dana.board("plan").append("one")
        assert await founder.aio.get("acme", "plan") is None
        assert not hasattr(dana, "guard")
        with pytest.raises(Invalid, match="confidence"):
            await dana.believe("acme", "plan", "pro", confidence=7)
        async with founder.aio.serve() as server:
            assert await billing.aio.sync(server.address)
        there = billing.view(user="dana")
        assert await there.aio.get("acme", "plan") == there.get("acme", "plan") is not None
        assert (await there.aio.board("plan").text, await there.aio.boards()) == ("one", ["plan"])
        assert await there.aio.board("plan").markers == ("unverified",)
        assert len(await founder.aio.fleet.members()) == 2
        assert await founder.aio.guard.orders() == []

    loop.run(main)


def test_a_blocked_verb_does_not_block_the_loop(founder, loop):
    order = []

    async def write():
        await founder.aio.remember("one")
        order.append("written")

    async def release():
        await loop.sleep(0.02)
        order.append("released")
        founder._replica.db.lock.release()

    async def main():
        founder._replica.db.lock.acquire()
        await loop.together(write, release)

    loop.run(main)
    assert order == ["released", "written"]


def test_a_batch_commits_on_exit_and_not_on_an_error_or_a_cancellation(founder, loop):
    async def write(value, then):
        async with founder.aio.batch() as batch:
            await batch.believe("acme", value, 1)
            assert await batch.get("acme", value) is None
            await then()

    async def fail():
        raise KeyError

    async def main():
        await write("kept", lambda: loop.sleep(0))
        with pytest.raises(KeyError):
            await write("failed", fail)
        await loop.cancel_after(0.05, lambda: write("cancelled", lambda: loop.sleep(3600)))

    loop.run(main)
    assert [belief.predicate for belief in founder.beliefs()] == ["kept"]


def test_tasks_can_share_a_batch(founder, loop):
    async def main():
        async with founder.aio.batch() as batch:
            await loop.together(*(lambda: batch.board("log").append("x") for _ in range(20)))

    loop.run(main)
    assert founder.board("log").text == "x" * 20


@pytest.mark.parametrize("ending", ["watch", "memory"])
def test_async_for_is_woken_by_writes_and_by_closing(founder, loop, monkeypatch, ending):
    monkeypatch.setattr(aio, "POLL_SECONDS", 3600)
    watch, seen = founder.aio.watch(), []

    async def follow():
        async for change in watch:
            seen.append(change.claim.value)

    async def write():
        for n in range(3):
            await founder.aio.believe("counter", "n", n)
            while n not in seen:
                await loop.sleep(0.002)
        await founder.aio.close() if ending == "memory" else watch.close()

    async def main():
        await loop.together(follow, write)

    loop.run(main)
    assert (seen, watch.closed) == ([0, 1, 2], True)


def test_waiting_watches_hold_no_threads_and_cancelling_loses_nothing(founder, loop):
    watches = [founder.aio.watch() for _ in range(60)]

    async def main():
        waits = [lambda watch=watch: loop.cancel_after(0.05, watch.__anext__) for watch in watches]
        await loop.together(*waits)

        async def hear(watch):
            assert [change.kind for change in await watch.poll(None)] == ["written"]

        # There are more watches than either loop has threads, so the write would never start.
        hearing = [lambda watch=watch: hear(watch) for watch in watches]
        await loop.together(*hearing, lambda: founder.aio.remember("one"))
        assert await watches[0].poll(0.01) == []

    loop.run(main)


def test_asyncio_alone_never_imports_trio(tmp_path):
    code = (
        "import asyncio, sys, crdt_memory as m\n"
        "asyncio.run(m.Memory.open(sys.argv[1]).aio.believe('acme', 'plan', 'pro'))\n"
        "assert 'trio' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
