"""What every request passes before any route: its Host, its Origin and its size."""

import re
from collections.abc import Iterable
from ipaddress import ip_address

import anyio
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crdt_memory import CrdtMemoryError, Denied, Invalid, LimitExceeded

from .errors import refusal

BODY_BYTES_MAX = 2 * 1024 * 1024  # The largest op fits, even with every character escaped.
BODY_SECONDS_MAX = 30

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    """ASGI middleware. `hosts` are the names, besides `localhost`, that this server answers to."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str]) -> None:
        self._app = app
        self._hosts = {"localhost", *(_host_name(host.lower()) or host for host in hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            self._check(Headers(scope=scope))
            unread = [await _whole_body(receive)]
        except CrdtMemoryError as error:
            return await refusal(error)(scope, receive, send_guarded)

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send_guarded)

    def _check(self, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        name = _host_name(host)
        # Another site can point a name of its own at this machine, but not an address.
        if name not in self._hosts and not _is_address(name):
            raise Denied(
                f"This server does not answer to the host {host!r:.80}.\n"
                "hint: use its address, or start it with --http-host and that name."
            )
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise Denied(
                f"A page from {origin!r:.80} may not call this server.\n"
                "hint: call it from your own backend, and keep the token there."
            )


async def _whole_body(receive: Receive) -> Message:
    """Counts what arrives, since a chunked request declares no length."""
    body = bytearray()
    with anyio.move_on_after(BODY_SECONDS_MAX):
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            if len(body) > BODY_BYTES_MAX:
                raise LimitExceeded(
                    "The request's body is over the limit of 2 MiB.\nhint: split it."
                )
            if not message.get("more_body"):
                return {"type": "http.request", "body": bytes(body)}
    raise Invalid(f"The body did not arrive within {BODY_SECONDS_MAX} s.\nhint: send it again.")


def _host_name(host: str) -> str:
    found = _HOST.fullmatch(host)
    return found[1] or found[2] if found else ""


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
