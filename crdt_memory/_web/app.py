"""One replica's routes and pages, as an ASGI app. `Server` puts the gate in front of it."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from crdt_memory import CrdtMemoryError, Invalid, Memory, NotFound, __version__

from . import (
    changes,
    console,
    console_operator,
    guarding,
    memories,
    monitoring,
    token_routes,
    users,
)
from .errors import Failure, refusal

_SEE_SCHEMA = "/openapi.json describes the routes."
_STATIC = files(__package__) / "static"
# Named here because Windows takes a file's type from a registry that is often wrong.
_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def create_app(
    memory: Memory, extractor: Callable[..., Any] | None = None, *, describe_console: bool = False
) -> FastAPI:
    """The console's routes change with its pages, so the schema, a promise, leaves them out."""
    app = FastAPI(
        title="crdt-memory",
        summary="One replica of a fleet's shared memory.",
        description="A token fixes the role, the space, the tenant and the user. "
        "Only a backend's or an operator's names the last two in each request.",
        version=__version__,
        docs_url=None,  # These two pages would load their scripts from a CDN.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": Failure}, 503: {"model": Failure}},
    )
    app.state.memory = memory
    app.state.extractor = extractor
    app.state.traffic = monitoring.Traffic()
    app.add_middleware(monitoring.CountRequests, traffic=app.state.traffic)
    explain_errors(app)
    for area in (memories, users, changes, guarding, token_routes, monitoring):
        app.include_router(area.router)
    for area in (console, console_operator):
        app.include_router(area.router, include_in_schema=describe_console)
    add_pages(app, script="main.js")
    return app


def add_pages(app: FastAPI, *, script: str) -> None:
    """The dashboard, started by one of its scripts. It holds no data, and so needs no token."""
    page = (_STATIC / "index.html").read_text("utf-8").replace("main.js", script)
    assets = {
        file.name: (file.read_bytes(), _TYPES[suffix])
        for file in _STATIC.iterdir()
        if (suffix := file.name.rpartition(".")[2]) in _TYPES
    }

    @app.get("/", include_in_schema=False)
    async def dashboard() -> Response:
        return Response(page, media_type="text/html")

    @app.get("/static/{name}", include_in_schema=False)
    async def asset(name: str) -> Response:
        if name not in assets:
            raise NotFound("There is no such file.\nhint: the dashboard is at /.")
        return Response(assets[name][0], media_type=assets[name][1])


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(CrdtMemoryError)
    async def ours(_: Request, error: CrdtMemoryError) -> Response:
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        faults = [f"{'.'.join(map(str, e['loc'])):.80}: {e['msg']}" for e in error.errors()[:5]]
        hint = f"send a body as application/json. {_SEE_SCHEMA}"
        return refusal(Invalid(f"{'; '.join(faults)}.\nhint: {hint}"))

    @app.exception_handler(HTTPException)
    async def unrouted(_: Request, error: HTTPException) -> Response:
        kind = NotFound if error.status_code == 404 else Invalid
        return refusal(
            kind(f"{error.detail}.\nhint: {_SEE_SCHEMA}"), error.status_code, error.headers
        )
