"""The HTTP API and its dashboard.

`tokens` needs no extra. `errors`, `gate` and `server` need no FastAPI, for the MCP server's sake.
"""

from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import Any

from crdt_memory import Invalid, Memory


def require_extra() -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise Invalid(
            "The HTTP server needs the `web` extra, which is not installed.\n"
            "hint: run `pip install 'crdt-memory[web]'`."
        )


def serve_http(
    memory: Memory,
    listen: str,
    *,
    announce: Callable[[str, str], None],
    hosts: Iterable[str] = (),
    extractor: Callable[..., Any] | None = None,
) -> None:
    """Serve the API and the dashboard until Ctrl-C.

    `listen` is `host:port`, or a port on loopback. `hosts` are further names that clients may call
    this server by, such as a proxy's. `announce` gets the server's URL, and words for a person.
    `extractor` is for the messages that clients post.
    """
    require_extra()
    from .app import create_app
    from .server import Server

    with Server(create_app(memory, extractor), listen, hosts=hosts) as server:
        announce(server.url, f"Dashboard and API on {server.url}")
        server.advise(memory, "admin", lambda words: announce(server.url, words))
        server.wait()
