"""Running the protocol against NATS. nats-py needs asyncio, which gets a thread of its own."""

import asyncio
import threading
import time
from contextlib import suppress
from itertools import cycle
from math import inf
from typing import Protocol

from ..backoff import Backoff
from ..log import Problem
from ..state import logger
from . import topics
from .backfill import Fetch
from .jetstream import JetStream, RelayError
from .location import Location
from .merging import MergedTopics
from .protocol import RelayProtocol

POLL_SECONDS = 10
"""An idle agent asks after the stream this often, which is how it notices a wipe."""

_GATHER_SECONDS = 0.005
_SHUTDOWN_SECONDS = 5


class PassObserver(Protocol):
    """The driver's owner. It is called on the driver's thread."""

    def on_pass_start(self) -> bool:
        """True if someone is waiting for it to deliver everything."""

    def on_pass_end(self, protocol: RelayProtocol) -> None:
        """The pass succeeded."""

    def on_failure(self, problem: Problem) -> None:
        """A server could not be used. The next will be tried."""


class Driver:
    """Keeps trying, whatever goes wrong, until it is stopped."""

    def __init__(
        self, location: Location, fleet: bytes, protocol: RelayProtocol, observer: PassObserver
    ) -> None:
        self._location = location
        self._fleet = fleet
        self._protocol = protocol
        self._observer = observer
        self._loop = asyncio.new_event_loop()
        self._woken = asyncio.Event()
        self._stopping = asyncio.Event()
        self._up = False
        self._thread = threading.Thread(target=self._main, name="crdt-memory relay", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        """Make a pass soon. Safe from any thread, and never blocks."""
        with suppress(RuntimeError):  # It has stopped.
            self._loop.call_soon_threadsafe(self._woken.set)

    def stop(self) -> None:
        """If the relay is up, first spend a few seconds at most on sending what is left."""
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def _main(self) -> None:
        # What nats-py leaves behind on a broken connection is reported where it is met.
        self._loop.set_exception_handler(lambda loop, context: None)
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._run())

    async def _run(self) -> None:
        work = asyncio.create_task(self._try_servers())
        await self._stopping.wait()
        self._woken.set()
        if self._up:
            await asyncio.wait([work], timeout=_SHUTDOWN_SECONDS)
        while not work.done():  # nats-py can swallow a cancellation.
            work.cancel()
            await asyncio.wait([work], timeout=0.1)

    async def _try_servers(self) -> None:
        retry = Backoff(0.1, 5)
        for server in cycle(self._location.servers):
            stream = JetStream(self._location, self._fleet, self._woken.set)
            try:
                await stream.connect(server)
                self._up = True
                await self._serve(stream)
            except RelayError as error:
                self._observer.on_failure(error.problem)
            except Exception as error:  # The store's, such as a full disk. It may pass.
                logger.debug("The relay's pass failed.", exc_info=True)
                self._observer.on_failure(
                    Problem("failed", str(error).partition("\n")[0] or repr(error))
                )
            finally:
                self._up = False
                await stream.close()
            if self._stopping.is_set():
                return
            retry.fail(time.monotonic())
            await asyncio.sleep(retry.until - time.monotonic())

    async def _serve(self, stream: JetStream) -> None:
        protocol, reader = self._protocol, _Reader(stream, self._protocol)
        while True:
            self._woken.clear()
            last = self._stopping.is_set()
            urgent = self._observer.on_pass_start() or last
            rung = stream.take_rung()
            await reader.catch_up(None if urgent else rung)
            if frames := protocol.write(time.monotonic(), urgent=urgent):
                stored = await stream.publish(frames)
                if protocol.published(frames):
                    await reader.catch_up(None if urgent or stored <= protocol.cursor else stored)
            self._observer.on_pass_end(protocol)
            if last and (protocol.delivered or not frames):
                return
            if await stream.listen(protocol.followed or [topics.LEVEL_1]):
                reader.poll_at = -inf
            if not frames:
                wait = min(protocol.wake_at, reader.poll_at) - time.monotonic()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._woken.wait(), max(wait, 0))
            await asyncio.sleep(_GATHER_SECONDS)


class _Reader:
    """Hands the protocol the frames that it wants, over one connection."""

    def __init__(self, stream: JetStream, protocol: RelayProtocol) -> None:
        self.poll_at = -inf
        self._stream = stream
        self._protocol = protocol
        self._merged = MergedTopics(stream, lambda: protocol.wanted)

    async def catch_up(self, last: int | None) -> None:
        """To a frame that is known to be stored, or else to the end that the server names."""
        protocol = self._protocol
        if last is not None and time.monotonic() < self.poll_at:
            await self._read_to(last)
            return
        extent = await self._stream.info()
        self.poll_at = time.monotonic() + POLL_SECONDS
        if protocol.on_stream(extent, time.monotonic()):
            self._merged = MergedTopics(self._stream, lambda: protocol.wanted)
        await self._read_to(extent.last)
        protocol.reached_end()

    async def _read_to(self, last: int) -> None:
        async for sequence, frame in self._merged.frames(self._protocol.cursor, last):
            if fetch := self._protocol.read(sequence, frame, time.monotonic()):
                await self._read_backfill(fetch)
                self._protocol.read(sequence, frame, time.monotonic(), fetched=True)

    async def _read_backfill(self, fetch: Fetch) -> None:
        pages = MergedTopics(self._stream, lambda: (fetch.topic,))
        async for sequence, frame in pages.frames(fetch.after, fetch.before - 1):
            self._protocol.read_backfill(fetch, sequence, frame, time.monotonic())
