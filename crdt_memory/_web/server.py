"""Running an app on hypercorn's trio worker, on a thread of its own."""

import logging
import os
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, Self, cast

import trio
from hypercorn.config import Config
from hypercorn.trio import serve
from starlette.types import ASGIApp

from crdt_memory import CrdtMemoryError, Invalid
from crdt_memory_sync.addresses import join_address, split_address

from .gate import Gate

LOOPBACK = "127.0.0.1"
_GRACE_SECONDS = 0.3  # An event stream never ends by itself, so stopping must not wait for one.


class Server:
    """Serves from entering its `with` block until leaving it."""

    def __init__(self, app: ASGIApp, listen: str, *, hosts: Iterable[str] = ()) -> None:
        host, port = _parse(listen)
        self._app = Gate(app, [host, *hosts])
        self._socket = _bind(host, port)
        bound, port = self._socket.getsockname()[:2]
        self.on_loopback = ip_address(bound).is_loopback
        shown = "localhost" if ip_address(bound).is_unspecified else host
        self.url = f"http://{join_address(shown, port)}"
        self._thread = threading.Thread(target=trio.run, args=(self._serve,), daemon=True)
        self._running = threading.Event()
        self._stop = trio.Event()

    def __enter__(self) -> Self:
        self._thread.start()
        self._running.wait()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(trio.RunFinishedError):
            self._trio.run_sync_soon(self._stop.set)
        self._thread.join()

    def wait(self) -> None:
        """Block until Ctrl-C."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # On Windows, a signal cannot interrupt an endless wait.
        raise CrdtMemoryError("The HTTP server stopped.\nhint: the cause is printed above.")

    async def _serve(self) -> None:
        self._trio = trio.lowlevel.current_trio_token()
        self._running.set()
        config = Config()
        config.bind = [f"fd://{self._socket.detach()}"]
        config.errorlog = logging.getLogger("crdt_memory.http")
        config.graceful_timeout = _GRACE_SECONDS
        config.include_server_header = False
        await serve(cast(Any, self._app), config, shutdown_trigger=self._stop.wait)


def _parse(listen: str) -> tuple[str, int]:
    try:
        port = listen.removeprefix(":")
        return split_address(f"{LOOPBACK}:{port}" if port.isdigit() else listen)
    except ValueError:
        raise Invalid(
            f"{listen!r:.80} is not an address to serve HTTP on.\n"
            "hint: give a port, such as 8080, or host:port."
        ) from None


def _bind(host: str, port: int) -> socket.socket:
    """Listening before the thread starts gives a plain error, and the port that 0 stood for."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise Invalid(
            f"Cannot serve HTTP on {join_address(host, port)}: {cause}.\n"
            "hint: choose a free port, on an address of this machine."
        ) from None
