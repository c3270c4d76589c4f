"""Three gossiping replicas behind one dashboard, with links that a person can cut and heal."""

import secrets
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from rich.console import Console

from crdt_memory import Memory, NotFound
from crdt_memory._cli.output import line
from crdt_memory._cli.stopping import until_stopped
from crdt_memory._web import require_extra
from crdt_memory._web.tokens import Tokens

from . import web_story

if TYPE_CHECKING:
    from fastapi import FastAPI


def run(console: Console, port: int) -> None:
    """Serve the demo on loopback until Ctrl-C. Port 0 is any free one."""
    require_extra()
    from crdt_memory._web.server import Server

    secret = secrets.token_urlsafe(24)
    with (
        until_stopped(),
        tempfile.TemporaryDirectory(prefix="crdt-memory-demo-") as folder,
        desk_in(Path(folder)) as desk,
        Server(demo_app(desk, secret), str(port)) as server,
    ):
        console.print(line(("A support desk with no server", "bold")))
        console.print("Three replicas are gossiping over TLS on loopback. Open this in a browser:")
        console.print(line("  ", (f"{server.url}/#token={secret}", "cyan")), soft_wrap=True)
        console.print("Cut a link, write on both sides of it, then heal it. Ctrl-C ends the demo.")
        server.wait()


class DemoAgent:
    """One agent, and its link to the others."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.token, _ = Tokens(memory).create("demo", role="operator")
        self.address = "127.0.0.1:0"
        self.linked = False
        self._network = ExitStack()
        self._written = 0

    def heal(self, peers: list[str]) -> None:
        if not self.linked:
            server = self._network.enter_context(self.memory.serve(self.address, peers=peers))
            self.address, self.linked = server.address, True

    def cut(self) -> None:
        self._network.close()
        self.linked = False

    def write(self) -> None:
        web_story.line_of(self.memory.name, self._written).write(self.memory)
        self._written += 1

    def state(self) -> dict[str, Any]:
        plan = self.memory.get(web_story.CUSTOMER, "plan")
        assert plan is not None
        return {
            "name": self.memory.name,
            "token": self.token,
            "linked": self.linked,
            "digest": self.memory.digest(),
            "policy_digest": self.memory.digest(policy=True),
            "plan": {"value": plan.value, "confidence": plan.confidence, "markers": plan.markers},
            "next": str(web_story.line_of(self.memory.name, self._written)),
        }


@contextmanager
def desk_in(folder: Path) -> Iterator[dict[str, DemoAgent]]:
    """The story's agents, by name, in step and gossiping."""
    first, *rest = web_story.NAMES
    with ExitStack() as opened:
        founder = opened.enter_context(Memory.open(folder / first))
        # All are admins, so that quarantine can be tried on either side of a cut.
        others = [opened.enter_context(founder.spawn(folder / name, role="admin")) for name in rest]
        web_story.set_the_scene(founder, *others)
        desk = {memory.name: DemoAgent(memory) for memory in (founder, *others)}
        for agent in desk.values():
            agent.heal(_addresses(desk))
        yield desk


def demo_app(desk: dict[str, DemoAgent], secret: str) -> "FastAPI":
    """Each replica's real API under /replicas/NAME, and the demo's controls under /demo."""
    from fastapi import APIRouter, Depends, FastAPI, Request

    from crdt_memory._web.app import add_pages, create_app, explain_errors
    from crdt_memory._web.errors import Unauthorized

    def check(request: Request) -> None:
        given = request.headers.get("authorization", "")
        if not secrets.compare_digest(given.encode(), f"Bearer {secret}".encode()):
            raise Unauthorized("That is not this demo's token.\nhint: open the link it printed.")

    controls, one_at_a_time = APIRouter(dependencies=[Depends(check)]), threading.Lock()

    @controls.get("/demo/replicas")
    def replicas() -> list[dict[str, Any]]:
        return [agent.state() for agent in desk.values()]

    @controls.post("/demo/{name}/{action}")
    def act(name: str, action: Literal["cut", "heal", "write"]) -> list[dict[str, Any]]:
        if name not in desk:
            raise NotFound(f"There is no agent {name!r:.60}.\nhint: use {', '.join(desk)}.")
        with one_at_a_time:
            match action:
                case "cut":
                    desk[name].cut()
                case "heal":
                    desk[name].heal(_addresses(desk))
                case "write":
                    desk[name].write()
        return replicas()

    app = FastAPI(openapi_url=None)
    explain_errors(app)
    add_pages(app, script="demo.js")
    app.include_router(controls)
    for name, agent in desk.items():
        app.mount(f"/replicas/{name}", create_app(agent.memory))
    return app


def _addresses(desk: dict[str, DemoAgent]) -> list[str]:
    return [agent.address for agent in desk.values() if agent.linked]
