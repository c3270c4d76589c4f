"""Running an app on uvicorn, on a thread of its own."""

import asyncio
import os
import socket
import threading
from collections.abc import Callable, Iterable
from ipaddress import ip_address
from typing import Self

import anyio
import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from crdt_memory import CrdtMemoryError, Invalid, Memory
from crdt_memory_sync.addresses import join_address, split_address

from .gate import Gate
from .tokens import Role, Tokens

LOOPBACK = "127.0.0.1"
_GRACE_SECONDS = 0.3  # An event stream never ends by itself, so stopping must not wait for one.


class Server:
    """Serves from entering its `with` block until leaving it."""

    def __init__(self, app: ASGIApp, listen: str, *, hosts: Iterable[str] = ()) -> None:
        host, port = _parse(listen)
        self._listener = _bind(host, port)
        bound, port = self._listener.getsockname()[:2]
        self.on_loopback = ip_address(bound).is_loopback
        shown = "localhost" if ip_address(bound).is_unspecified else host
        self.url = f"http://{join_address(shown, port)}"
        self._uvicorn = _Uvicorn(Gate(app, [host, *hosts]))
        # Not `Thread.join`: once Ctrl-C has interrupted that, it takes the thread for finished.
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._run, name="crdt-memory http", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._uvicorn.should_exit = True
        self._stopped.wait()

    def advise(self, memory: Memory, role: Role, note: Callable[[str], None]) -> None:
        """Say what its operator has still to do. `role` is what a first token should have."""
        if not self.on_loopback:
            note("This is plain HTTP: put TLS in front of it, or tokens can be overheard.")
        if not Tokens(memory).list():
            note(f"There is no token yet. Make one: crdt-memory token create NAME --role {role}")

    def wait(self) -> None:
        """Block until Ctrl-C."""
        while not self._stopped.wait(0.5):
            pass  # On Windows, a signal cannot interrupt an endless wait.
        raise CrdtMemoryError("The HTTP server stopped.\nhint: the cause is printed above.")

    def _run(self) -> None:
        try:
            with self._listener:
                asyncio.run(self._uvicorn.serve([self._listener]))
        finally:
            self._stopped.set()


class _Uvicorn(uvicorn.Server):
    """Cuts off what outlasts the grace. Uvicorn's own deadline prints a traceback for each."""

    def __init__(self, app: ASGIApp) -> None:
        self._requests: set[anyio.CancelScope] = set()

        async def cancellable(scope: Scope, receive: Receive, send: Send) -> None:
            with anyio.CancelScope() as request:
                if scope["type"] == "http":
                    self._requests.add(request)
                try:
                    await app(scope, receive, send)
                finally:
                    self._requests.discard(request)

        config = uvicorn.Config(
            cancellable,
            http="h11",  # The same parser, whatever else is installed.
            ws="none",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._cut_off)
        await super().shutdown(sockets)

    def _cut_off(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        for request in self._requests:
            request.cancel()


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
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise Invalid(
            f"Cannot serve HTTP on {join_address(host, port)}: {cause}.\n"
            "hint: choose a free port, on an address of this machine."
        ) from None
    # Connections inherit this. Without it, each body waits 40 ms for its headers' acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
