"""One replica's routes and pages, as an ASGI app. `Server` puts the gate in front of it."""

from importlib.resources import files

from fastapi import FastAPI, Response

from crdt_memory import Memory, NotFound, __version__

from . import changes, guarding, memories, monitoring
from .errors import Failure, explain_errors

_STATIC = files(__package__) / "static"
# Named here because Windows takes a file's type from a registry that is often wrong.
_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def create_app(memory: Memory) -> FastAPI:
    app = FastAPI(
        title="crdt-memory",
        summary="One replica of a fleet's shared memory.",
        description="A token fixes the role, the space and the user. No request can change them.",
        version=__version__,
        docs_url=None,  # These two pages would load their scripts from a CDN.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"model": Failure}, 503: {"model": Failure}},
    )
    app.state.memory = memory
    app.state.traffic = monitoring.Traffic()
    app.add_middleware(monitoring.CountRequests, traffic=app.state.traffic)
    explain_errors(app)
    for area in (memories, changes, guarding, monitoring):
        app.include_router(area.router)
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
