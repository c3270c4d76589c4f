"""The command that serves a memory to MCP clients."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal
from urllib.parse import quote, unquote

from cyclopts import App, Parameter

from crdt_memory import Invalid, Memory, View
from crdt_memory._internal.arguments import (
    callable_address,
    check_embedder,
    host_and_port,
    origin_name,
    space_name,
)
from crdt_memory._internal.arguments import name as checked_name
from crdt_memory._internal.policy import is_models_word
from crdt_memory._internal.replicas import holds_replica
from crdt_memory._mcp import clients, running

from . import output
from .commands import SYNC, add
from .options import SCOPE, Embedder, Scope, attended
from .stopping import until_stopped

Address = Annotated[str | None, Parameter(metavar="HOST:PORT")]
Name = Annotated[str | None, Parameter(metavar="NAME")]

_RELAY_FILE = re.compile(r"([?&](?:creds|ca|cert|key)=)([^&]+)")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Hosting:
    """How the server runs. `--print-config` passes each of these on.

    Args:
        read_only: Offer no tool that writes.
        origin: Write everything under this origin. One like chat:desktop is unverified.
        model_trust: With `limited`, the model cannot override a tool's claims or vouch for an
            identifier. With `full` it writes as the agent. Else `full`, but --print-config prints
            `limited`.
        secrets: What to do with a write that holds a key or a token. Else `keep`, but
            --print-config prints `mask`.
        listen: Where other agents can call this one. Else a free port on loopback.
        peer: An agent to gossip with, besides those met before. Repeat it for several.
        advertise: The address that other agents should call, if it is not the one listened on.
        relay: A NATS server through which to reach other agents.
        invite: Join this fleet on the first start. Later starts just open the replica.
        name: The name of a new agent. Else its directory's.
    """

    read_only: bool = False
    origin: Name = None
    model_trust: Literal["limited", "full"] | None = None
    secrets: Literal["keep", "mask", "refuse"] | None = None
    embedder: Embedder = None
    listen: Address = None
    peer: Annotated[tuple[str, ...], Parameter(metavar="HOST:PORT")] = ()
    advertise: Address = None
    relay: Annotated[str | None, Parameter(metavar="URL")] = None
    invite: Annotated[str | None, Parameter(metavar="LINE", env_var="CRDT_MEMORY_INVITE")] = None
    name: Name = None

    def view_options(self) -> dict[str, Any]:
        by_model = self.model_trust == "limited"
        return {"origin": self.origin, "by_model": by_model, "secrets": self.secrets or "keep"}


PLAIN = Hosting()


def register(app: App) -> None:
    add(app, SYNC, mcp)


def mcp(
    *,
    print_config: Annotated[clients.Client | None, Parameter(metavar="CLIENT")] = None,
    http: Annotated[str | None, Parameter(metavar="[HOST:]PORT")] = None,
    http_host: Annotated[tuple[str, ...], Parameter(metavar="NAME")] = (),
    hosting: Hosting = PLAIN,
    scope: Scope = SCOPE,
) -> None:
    """Serve this memory to MCP clients, and gossip meanwhile.

    It speaks on standard input and output, unless --http is given. It needs the mcp extra.

    Args:
        print_config: Do not serve, but print how a client starts the server with these options.
        http: Serve streamable HTTP at /mcp. Each caller's token sets its role, space and user.
        http_host: A further name that HTTP clients call this server by, such as a proxy's.

    Examples:
        crdt-memory mcp --print-config claude-desktop
        crdt-memory mcp --user dana --read-only
        crdt-memory mcp --http 8765 --peer billing.internal:7400
    """
    _check_options(print_config, http, http_host, scope)
    running.require_extra()
    if print_config is not None:
        _check_values(hosting, scope)
        if hosting.name and holds_replica(scope.expanded_path):
            with Memory.open(scope.path, create=False) as memory:
                _note_other_name(memory, hosting.name)
        found = clients.configuration(print_config, _arguments(hosting, scope))
        if not scope.json:
            output.note(found.where)
        if hosting.relay and (names := sorted(n for n in os.environ if n.startswith("NATS_"))):
            output.note(f"A client may not pass on {', '.join(names)}: see its `env` setting.")
        scope.show(found, output.lines(found.text))
        return
    with until_stopped(), _opened(hosting, scope) as memory:
        _note_other_name(memory, hosting.name)
        view = scope.view_of(memory, **hosting.view_options())
        if is_models_word(view) and memory.fleet.level < 2:
            output.note("Until `crdt-memory upgrade`, the model's word is unverified.")
        serve = _transport(memory, view, http, http_host, hosting)
        with (
            running.gossiping(
                memory,
                hosting.listen,
                hosting.peer,
                relay=hosting.relay,
                advertise=hosting.advertise,
                note=output.note,
            ),
            running.warming_up(memory, view, output.note),
            until_stopped(),  # Again, so that the last writes still go out.
        ):
            serve()


def _note_other_name(memory: Memory, name: str | None) -> None:
    """Other agents would hand off to a name that nobody has."""
    if name and name != memory.name:
        output.note(f"--name is only for a new agent. This one stays {memory.name!r}.", "yellow")


def _check_options(
    client: str | None, http: str | None, http_host: tuple[str, ...], scope: Scope
) -> None:
    if http is None and http_host:
        raise Invalid("--http-host needs --http.\nhint: add --http PORT, or leave it out.")
    if http is not None and (scope.user, scope.tenant, scope.space) != (None, None, SCOPE.space):
        raise Invalid(
            "Over HTTP, each caller's token sets the space and the user.\n"
            "hint: give --space, --tenant and --user to `crdt-memory token create`."
        )
    if http is not None and client is not None:
        raise Invalid(
            "--print-config is for a client that starts the server itself.\n"
            "hint: leave out --http, or give the client the URL that --http prints and a token."
        )


def _check_values(hosting: Hosting, scope: Scope) -> None:
    """Refuse now what the server would refuse inside a client, where nobody reads its errors."""
    from crdt_memory._internal.network import check_relay, parse_invite

    space_name(scope.space)
    check_embedder(hosting.embedder or None)
    for peer in hosting.peer:
        callable_address("peer", peer)
    for what, value in (("user", scope.user), ("tenant", scope.tenant), ("name", hosting.name)):
        if value is not None:
            checked_name(what, value)
    if hosting.origin is not None:
        origin_name(hosting.origin)
    if hosting.listen is not None:
        host_and_port("address to listen on", hosting.listen)
    if hosting.advertise is not None:
        callable_address("address", hosting.advertise)
    if hosting.invite is not None:
        parse_invite(hosting.invite)
    if hosting.relay is not None:
        check_relay(hosting.relay)


def _arguments(hosting: Hosting, scope: Scope) -> list[str]:
    """These options again, for a process with another working directory and environment."""
    if not hosting.read_only:
        trust, secrets = hosting.model_trust or "limited", hosting.secrets or "mask"
        hosting = replace(hosting, model_trust=trust, secrets=secrets)
    kind, _, model = (hosting.embedder or "").partition(":")
    if model and os.path.isdir(folder := os.path.abspath(os.path.expanduser(model))):
        hosting = replace(hosting, embedder=f"{kind}:{folder}")
    if hosting.relay is not None:
        hosting = replace(hosting, relay=_RELAY_FILE.sub(_absolute, hosting.relay.strip()))
    space = None if scope.space == SCOPE.space else scope.space
    options: dict[str, object] = {
        "dir": str(scope.expanded_path),
        "space": space,
        "user": scope.user,
        "tenant": scope.tenant,
    }
    options |= {f.name.replace("_", "-"): getattr(hosting, f.name) for f in fields(hosting)}
    arguments = []
    for option, given in options.items():
        for value in given if isinstance(given, tuple) else [given]:
            if value is True:
                arguments.append(f"--{option}")
            elif isinstance(value, str):
                arguments.append(f"--{option}={value}")
    return arguments


def _absolute(option: re.Match[str]) -> str:
    return option[1] + quote(os.path.abspath(os.path.expanduser(unquote(option[2]))))


@contextmanager
def _opened(hosting: Hosting, scope: Scope) -> Iterator[Memory]:
    name, embedder = hosting.name, hosting.embedder or None
    if hosting.invite is None:
        # An empty memory that cannot be written to would only hide a mistyped path.
        with scope.memory(create=not hosting.read_only, name=name, embedder=embedder) as memory:
            yield memory
    else:
        with Memory.join(
            scope.path, hosting.invite, name=name, relay=hosting.relay, embedder=embedder
        ) as memory:
            yield memory


def _transport(
    memory: Memory, view: View, http: str | None, hosts: tuple[str, ...], hosting: Hosting
) -> Callable[[], None]:
    """Import the SDK, and return what serves. With threads running, the import would be slower."""
    if http is not None:
        from crdt_memory._mcp.http import serve_http

        options, read_only = hosting.view_options(), hosting.read_only
        return lambda: serve_http(
            memory, http, hosts=hosts, options=options, read_only=read_only, note=output.note
        )
    from crdt_memory._mcp.stdio import serve_stdio
    from crdt_memory._mcp.tool_context import ToolContext

    if attended():
        output.note("Waiting for an MCP client on standard input. --print-config sets one up.")
    return lambda: serve_stdio(ToolContext(view, writable=not hosting.read_only))
