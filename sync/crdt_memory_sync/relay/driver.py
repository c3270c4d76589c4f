"""Running the protocol against NATS. nats-py needs asyncio, which gets a thread of its own."""

import asyncio
import threading
import time
from contextlib import suppress
from itertools import cycle
from typing import Protocol

from ..backoff import Backoff
from ..log import Problem
from ..state import logger
from .jetstream import JetStream, RelayError
from .location import Location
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
        protocol = self._protocol
        while True:
            self._woken.clear()
            last = self._stopping.is_set()
            urgent = self._observer.on_pass_start() or last
            await self._catch_up(stream)
            if frames := protocol.write(time.monotonic(), urgent=urgent):
                await stream.publish(frames)
                await self._catch_up(stream)
            self._observer.on_pass_end(protocol)
            if last and (protocol.delivered or not frames):
                return
            if not frames:
                wait = min(protocol.wake_at - time.monotonic(), POLL_SECONDS)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._woken.wait(), max(wait, 0))
            await asyncio.sleep(_GATHER_SECONDS)

    async def _catch_up(self, stream: JetStream) -> None:
        protocol, extent = self._protocol, await stream.info()
        protocol.on_stream(extent, time.monotonic())
        await stream.fetch(
            range(protocol.cursor + 1, extent.last + 1),
            lambda number, frame: protocol.read(number, frame, time.monotonic()),
        )
