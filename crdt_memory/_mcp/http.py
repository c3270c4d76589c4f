"""Serving many clients over streamable HTTP, behind the JSON API's gate and with its tokens."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Any, cast

import anyio
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from crdt_memory import CrdtMemoryError, Denied, Invalid, Memory
from crdt_memory._web.errors import Unauthorized, refusal
from crdt_memory._web.server import Server
from crdt_memory._web.tokens import Tokens

from .server import RequestContext, build_server
from .tool_context import ToolContext

PATH = "/mcp"


def serve_http(
    memory: Memory,
    listen: str,
    *,
    hosts: Iterable[str],
    options: Mapping[str, Any],
    read_only: bool,
    note: Callable[[str], None],
) -> None:
    """Serve until Ctrl-C. `Server` checks each request's Host, Origin and size.

    `options` are those of `Memory.view` that no token sets.
    """
    endpoint = _Endpoint(memory, options, read_only)
    app = Starlette(routes=[Route(PATH, endpoint)], lifespan=endpoint.lifespan)
    app.router.redirect_slashes = False  # Behind a TLS proxy, it would redirect to plain HTTP.
    with Server(app, listen, hosts=hosts) as server:
        note(f"MCP on {server.url}{PATH}")
        server.advise(memory, "writer", note)
        server.wait()


class _Endpoint:
    """It keeps no sessions, so none can outlive its token or be taken over with another."""

    def __init__(self, memory: Memory, options: Mapping[str, Any], read_only: bool) -> None:
        self._memory = memory
        self._options = options
        self._read_only = read_only
        self._protocol = StreamableHTTPSessionManager(
            build_server(_context_of), stateless=True, json_response=True
        )

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        async with self._protocol.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            context = await anyio.to_thread.run_sync(self._admit, Request(scope))
        except CrdtMemoryError as error:
            return await refusal(error)(scope, receive, send)
        return await self._protocol.handle_request({**scope, "tools": context}, receive, send)

    def _admit(self, request: Request) -> ToolContext:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        token = Tokens(self._memory).find(secret.strip()) if scheme.lower() == "bearer" else None
        if token is None:
            raise Unauthorized(
                "The request's token is missing, unknown here, revoked or expired.\n"
                "hint: make one on this replica with `crdt-memory token create`, and send it as "
                "`Authorization: Bearer TOKEN`."
            )
        if token.role == "backend":
            raise Denied(
                "A backend's token names its user in each request, and MCP has no way to.\n"
                "hint: use it to make a token for that user, at `POST /v1/tokens`."
            )
        if request.query_params:  # Were `?user=dana` ignored, Dana's writes would be everyone's.
            raise Invalid("This URL takes no parameters.\nhint: the token sets the space and user.")
        user: dict[str, Any] = {} if token.user is None else {"user": token.user}
        view = self._memory.view(space=token.space, tenant=token.tenant, **user, **self._options)
        return ToolContext(view, writable=token.may_write() and not self._read_only)


def _context_of(request: RequestContext) -> ToolContext:
    return cast(ToolContext, cast(Request, request.request).scope["tools"])
