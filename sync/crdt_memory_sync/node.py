"""Drives the protocol over TLS sockets, under trio.

Steps of the protocol run one at a time. They touch the store, so those that may take long run on a
worker thread. A small message is handled on the loop itself, since the trip to a thread would cost
more than the step. Each connection has at most one step waiting, and they take turns: a peer that
floods gets no more turns than one that does not, and is throttled if its entries were of no use.
"""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import trio

from crdt_memory_integrity.keys import SigningKey
from crdt_memory_integrity.refusal import Refused

from . import tls
from .addresses import split_address
from .connection import BROKEN, Connection
from .gossip import Gossip
from .log import HUNG_UP, Problem
from .messages import Bye
from .one_shot import OneShotSync
from .state import Action, Close, Dial, Send, logger
from .tls_stream import TlsStream

Step = Callable[[float], list[Action]]

_UNIDENTIFIED_MAX = 64
_RETRY_SECONDS = 1
_SHORT_BYTES = 4096
_SHUTDOWN_SECONDS = 0.5


class Node:
    """With a `one_shot`, it stops when that ends, and any error ends it. Otherwise none does."""

    def __init__(
        self,
        key: SigningKey,
        gossip: Gossip,
        *,
        listener: socket.socket | None = None,
        one_shot: OneShotSync | None = None,
    ) -> None:
        self.error: Exception | None = None
        self.probes = gossip.probes
        self._key = key
        self._gossip = gossip
        self._listener = listener
        self._one_shot = one_shot
        self._server_context = None if listener is None else tls.server_context(key)
        self._caller_context = tls.caller_context()
        self._connections: dict[int, Connection] = {}
        self._unidentified: list[Connection] = []
        self._step_lock = trio.StrictFIFOLock()
        self._sleep = trio.CancelScope()
        self._stopping = trio.Event()
        self._wake_at = 0.0
        self._woken = self._record_now = False
        self._worker: int | None = None
        self._token: trio.lowlevel.TrioToken | None = None

    async def run(self, started: Callable[[], None] = lambda: None) -> None:
        """Serve until `stop` is called."""
        self._token = trio.lowlevel.current_trio_token()
        async with trio.open_nursery() as self._connection_tasks:
            async with trio.open_nursery() as background:
                if self._one_shot:
                    self._perform(self._one_shot.actions)
                if self._listener:
                    background.start_soon(self._listen, self._listener)
                background.start_soon(self._run_timers)
                started()
                await self._stopping.wait()
                background.cancel_scope.cancel()
            await self._step(self._gossip.stop)
            for connection in self._unidentified:
                connection.close(0)
            if not (self._one_shot and self._one_shot.finished):
                self._connection_tasks.cancel_scope.deadline = (
                    trio.current_time() + _SHUTDOWN_SECONDS
                )

    def wake(self, *, record: bool = False) -> None:
        """From any thread: the log has changed, or someone wants fresh statuses."""
        self._record_now |= record
        if not self._woken and threading.get_ident() != self._worker:
            self._woken = True
            self._soon(lambda: self._sleep.cancel())

    def stop(self) -> None:
        """From any thread."""
        self._soon(self._stopping.set)

    def _soon(self, call: Callable[[], None]) -> None:
        if self._token is not None:
            with suppress(trio.RunFinishedError):
                self._token.run_sync_soon(call)

    # The protocol

    async def _step(self, step: Step, *, short: bool = False) -> None:
        if short and not self._step_lock.locked() and not self._gossip.has_page_to_store:
            self._perform(self._work(step))
        else:
            async with self._step_lock:
                with trio.CancelScope(shield=True):
                    self._perform(await trio.to_thread.run_sync(self._work, step))
        self._sleep.deadline = trio.current_time() + self._wake_at - time.monotonic()
        if self._one_shot and (self._one_shot.link.closed or self.error):
            self._stopping.set()

    def _work(self, step: Step) -> list[Action]:
        self._worker = threading.get_ident()
        try:
            actions = step(time.monotonic())
            if self._one_shot:
                actions += self._one_shot.advance(time.monotonic())
            self._wake_at = (self._one_shot or self._gossip).wake_at
            return actions
        except Exception as error:  # A full disk, say. Whatever this loses is sent again.
            if not self._one_shot and str(error) != str(self.error):
                logger.error("gossip is held up, and will retry: %s", error)
                logger.debug("the cause", exc_info=True)
            self.error = (self._one_shot and self.error) or error
            self._wake_at = time.monotonic() + _RETRY_SECONDS
            return []
        finally:
            self._worker = None

    def _perform(self, actions: list[Action]) -> None:
        for action in actions:
            match action:
                case Dial(link_id, address):
                    self._connections[link_id] = Connection()
                    self._connection_tasks.start_soon(
                        self._dial, link_id, address, self._connections[link_id]
                    )
                case Send(link_id, message) if link_id in self._connections:
                    self._connections[link_id].send(message)
                case Close(link_id) if link_id in self._connections:
                    self._connections.pop(link_id).close()

    async def _run_timers(self) -> None:
        while True:
            record_now, self._woken, self._record_now = self._record_now, False, False
            await self._step(self._gossip.record if record_now else self._gossip.tick, short=True)
            if not self._woken:
                wait = min(max(self._wake_at - time.monotonic(), 0), 3600)
                with trio.move_on_after(wait) as self._sleep:
                    await trio.sleep_forever()

    # Connections

    async def _dial(self, link_id: int, address: str, connection: Connection) -> None:
        problem = HUNG_UP
        transport = None
        try:
            with connection.scope:
                transport = await trio.open_tcp_stream(*split_address(address))
                stream = TlsStream(transport, self._caller_context, server_side=False)
                key, host = tls.server_key(await stream.handshake()), _host(transport)
                await self._step(lambda now: self._gossip.connected(link_id, key, now, host))
                if not connection.closing:  # Nothing at all is said to the wrong key.
                    challenge = await connection.read_opening(stream, tls.CHALLENGE_BYTES)
                    await stream.send_all(tls.respond(self._key, key, challenge))
                    await self._exchange_frames(link_id, stream, connection)
        except Refused as refused:
            problem = Problem(refused.reason.value, refused.detail)
        except (*BROKEN, UnicodeError) as error:
            problem = _explain(error, address, reached=transport is not None)
        finally:
            if transport is not None:
                transport.socket.close()
        await self._hang_up(link_id, connection, problem)

    async def _listen(self, sock: socket.socket) -> None:
        async with trio.SocketListener(trio.socket.from_stdlib_socket(sock)) as listener:
            while True:
                try:
                    transport = await listener.accept()
                except OSError as error:  # Out of file descriptors, most likely.
                    logger.warning("cannot accept a connection: %s", error)
                    await trio.sleep(_RETRY_SECONDS)
                    continue
                # The oldest makes way, so silent strangers cannot keep a member out.
                if len(self._unidentified) >= _UNIDENTIFIED_MAX:
                    self._unidentified.pop(0).close(0)
                self._unidentified.append(Connection())
                self._connection_tasks.start_soon(self._answer, transport, self._unidentified[-1])

    async def _answer(self, transport: trio.SocketStream, connection: Connection) -> None:
        assert self._server_context is not None
        stream = TlsStream(transport, self._server_context, server_side=True)
        accepted: list[int] = []

        def accept(key: bytes, host: str, now: float) -> list[Action]:
            link_id, actions = self._gossip.accept(key, now, host)
            accepted.append(link_id)
            self._connections[link_id] = connection
            return actions

        with transport.socket, connection.scope, suppress(*BROKEN):
            key = await self._identify(stream, connection)
            if key is not None:
                await self._step(partial(accept, key, _host(transport)))
            if accepted:
                await self._exchange_frames(accepted[0], stream, connection)
        for link_id in accepted:
            await self._hang_up(link_id, connection, HUNG_UP)

    async def _identify(self, stream: TlsStream, connection: Connection) -> bytes | None:
        try:
            with trio.move_on_after(self._gossip.state.settings.handshake_seconds):
                await stream.handshake()
                challenge = tls.challenge()
                await stream.send_all(challenge)
                response = await connection.read_opening(stream, tls.RESPONSE_BYTES)
                return tls.caller_key(self._key.public, challenge, response)
        except Refused as refused:
            logger.info("refused a caller: %s", refused)
            connection.send(Bye(refused.reason.value, refused.detail))
            connection.close()
            await connection.write_frames(stream)
            await connection.read_ahead(stream)
        finally:
            if connection in self._unidentified:
                self._unidentified.remove(connection)
        return None

    async def _exchange_frames(
        self, link_id: int, stream: TlsStream, connection: Connection
    ) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(connection.write_frames, stream)
            nursery.start_soon(connection.read_ahead, stream)
            try:
                await self._take_frames(link_id, connection)
            except Refused as refused:
                problem = Problem(refused.reason.value, refused.detail)
                connection.send(Bye(*problem))
                await self._hang_up(link_id, connection, problem)
            else:
                nursery.cancel_scope.cancel()

    async def _take_frames(self, link_id: int, connection: Connection) -> None:
        arriving = partial(self._step, partial(self._gossip.arriving, link_id))
        while run := await connection.next_frames(arriving):
            while (delay := self._gossip.throttled_until(link_id) - time.monotonic()) > 0:
                await trio.sleep(delay)
            if link_id in self._connections:
                short = sum(map(len, run)) <= _SHORT_BYTES
                await self._step(partial(self._gossip.receive_all, link_id, run), short=short)

    async def _hang_up(self, link_id: int, connection: Connection, problem: Problem) -> None:
        connection.close()
        if self._connections.pop(link_id, None):
            await self._step(partial(self._gossip.disconnected, link_id, problem=problem))


class NodeThread:
    """A node on a thread of its own, so that it suits any program: plain, trio or asyncio."""

    def __init__(self, node: Node) -> None:
        """Raises `OSError` if the system has no room for another event loop."""
        self.node = node
        self._failure: OSError | None = None
        self._started = threading.Event()
        self._done = threading.Event()
        threading.Thread(target=self._run, name="crdt-memory gossip", daemon=True).start()
        self._started.wait()
        if self._failure:
            raise self._failure

    def wait(self, timeout: float | None = None) -> bool:
        """True once the node has stopped."""
        return self._done.wait(timeout)

    def stop(self) -> None:
        self.node.stop()
        self.wait()

    def _run(self) -> None:
        try:
            trio.run(self.node.run, self._started.set)
        except OSError as error:
            if self._started.is_set():
                raise
            self._failure = error
        finally:
            self._started.set()
            self._done.set()


def _host(transport: trio.SocketStream) -> str:
    host: str = transport.socket.getpeername()[0]
    return host.removeprefix("::ffff:")


def _explain(error: Exception, address: str, *, reached: bool) -> Problem:
    if reached:
        return Problem("hung-up", f"{address} closed the connection, or is not a crdt-memory agent")
    cause = error.__cause__ or error
    if isinstance(cause, BaseExceptionGroup):
        cause = cause.exceptions[0]
    words = "connection refused" if isinstance(cause, ConnectionRefusedError) else str(cause)
    return Problem("unreachable", f"cannot connect to {address}: {words}")
