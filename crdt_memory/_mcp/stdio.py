"""Serving the one client that started this process."""

import signal
import sys

import anyio
import trio
from mcp.server.stdio import stdio_server

from .seat import Seat
from .server import build_server


class _Input(anyio.AsyncFile[str]):
    """The SDK's own reader cannot be cancelled, so a signal would wait for the next line."""

    async def readline(self) -> str:
        return await trio.to_thread.run_sync(self.wrapped.readline, abandon_on_cancel=True)


def serve_stdio(seat: Seat) -> None:
    """Return when the client hangs up, or on Ctrl-C or SIGTERM."""
    try:
        trio.run(_serve, seat)
    except* BrokenPipeError:
        pass


async def _serve(seat: Seat) -> None:
    server = build_server(lambda _: seat)
    # Not `sys.stdin`, and never closed: Python aborts on exit if a thread is still reading that.
    lines = open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)  # noqa: SIM115
    async with trio.open_nursery() as nursery:
        await nursery.start(_cancel_on_signal, nursery.cancel_scope)
        # While this is open, stray prints, even a C library's, go to standard error.
        async with stdio_server(_Input(lines)) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
        nursery.cancel_scope.cancel()


async def _cancel_on_signal(
    scope: trio.CancelScope, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
) -> None:
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        task_status.started()
        await anext(signals)
    scope.cancel()
