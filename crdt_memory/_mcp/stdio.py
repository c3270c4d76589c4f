"""Serving the one client that started this process."""

import signal
import sys
from collections.abc import AsyncIterable, Awaitable, Callable

import anyio
import trio
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCError, JSONRPCNotification, JSONRPCRequest, JSONRPCResponse

from .server import build_server
from .tool_context import ToolContext

_LAST_REPLIES_SECONDS = 5


class _Input(anyio.AsyncFile[str]):
    """The SDK's own reader cannot be cancelled, so a signal would wait for the next line."""

    async def readline(self) -> str:
        return await trio.to_thread.run_sync(self.wrapped.readline, abandon_on_cancel=True)


class _InputForwarder:
    """Holds back the end of input, on which the SDK would drop the calls still in flight."""

    def __init__(self) -> None:
        self._to_server, self.requests = anyio.create_memory_object_stream[
            SessionMessage | Exception
        ]()
        self.replies, self._from_server = anyio.create_memory_object_stream[SessionMessage]()
        self._unanswered: set[object] = set()

    async def pass_requests(self, incoming: AsyncIterable[SessionMessage | Exception]) -> None:
        with self._to_server:
            async for item in incoming:
                match item:
                    case SessionMessage(message=JSONRPCRequest(id=asked)):
                        self._unanswered.add(asked)
                    case SessionMessage(
                        message=JSONRPCNotification(
                            method="notifications/cancelled",
                            params={"requestId": int() | str() as cancelled},
                        )
                    ):
                        self._unanswered.discard(cancelled)  # It gets no reply.
                await self._to_server.send(item)
            with trio.move_on_after(_LAST_REPLIES_SECONDS):
                while self._unanswered:
                    await trio.sleep(0.01)

    async def pass_replies(self, send: Callable[[SessionMessage], Awaitable[None]]) -> None:
        with self._from_server:
            async for item in self._from_server:
                await send(item)
                if isinstance(item.message, JSONRPCResponse | JSONRPCError):
                    self._unanswered.discard(item.message.id)


def serve_stdio(context: ToolContext) -> None:
    """Return when the client hangs up, or on Ctrl-C or SIGTERM."""
    try:
        trio.run(_serve, context)
    except* (BrokenPipeError, anyio.BrokenResourceError):
        pass  # The client has stopped reading.


async def _serve(context: ToolContext) -> None:
    server = build_server(lambda _: context)
    # Not `sys.stdin`, and never closed: Python aborts on exit if a thread is still reading that.
    lines = open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)  # noqa: SIM115
    async with trio.open_nursery() as nursery:
        await nursery.start(_cancel_on_signal, nursery.cancel_scope)
        # While this is open, stray prints, even a C library's, go to standard error.
        async with stdio_server(_Input(lines)) as (incoming, outgoing), outgoing:
            relay, options = _InputForwarder(), server.create_initialization_options()
            nursery.start_soon(relay.pass_requests, incoming)
            nursery.start_soon(server.run, relay.requests, relay.replies, options)
            await relay.pass_replies(outgoing.send)
        nursery.cancel_scope.cancel()


async def _cancel_on_signal(
    scope: trio.CancelScope, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
) -> None:
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        task_status.started()
        await anext(signals)
    scope.cancel()
