"""Health, peers, members and metrics. Only an operator's token learns of other spaces."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crdt_memory import CrdtMemoryError, Denied, Member, StorageError
from crdt_memory._internal.policy import spaces_read
from crdt_memory._internal.replicas import check_member, check_readable, entries_held
from crdt_memory._internal.usage import SpaceUsage, usage

from .access import Caller, Monitor, Operator
from .errors import JSON_REFUSALS
from .guarding import alerts
from .tokens import Token

router = APIRouter(tags=["monitoring"])

_Samples = list[tuple[Mapping[str, str], float]]
_AUTHORS_MAX = 20  # Each is a series, and a fleet of containers has keys without end.


@dataclass(frozen=True, slots=True, kw_only=True)
class Peer:
    """How a peer stands, in entries: it is `behind` this replica by some, and `ahead` by some.

    Both are null if the two never compared, or if the counts would include another space.
    """

    name: str
    key: str
    connected: bool
    ahead: int | None
    behind: int | None
    last_heard: datetime | None
    error: str | None


@dataclass(frozen=True, slots=True)
class Health:
    ok: bool


@dataclass(frozen=True, slots=True)
class Traffic:
    """What this server has been asked. Only the event loop changes it."""

    requests: Counter[tuple[str, str, int]] = field(default_factory=Counter)
    streams: Counter[Token] = field(default_factory=Counter)


class CountRequests:
    """ASGI middleware that counts each answer under its token's space, route and status."""

    def __init__(self, app: ASGIApp, traffic: Traffic) -> None:
        self._app, self._traffic = app, traffic

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_counted(message: Message) -> None:
            token = scope.get("state", {}).get("token")
            if token and message["type"] == "http.response.start":
                self._traffic.requests[token.space, scope["route"].name, message["status"]] += 1
            await send(message)

        # The server's own state is shared by all the requests on a connection.
        scope["state"] = {}
        await self._app(scope, receive, send_counted)


@router.get("/health")
def health(request: Request) -> Health:
    """Whether the replica can be read, and its agent is still a member. It needs no token."""
    try:
        check_readable(request.app.state.memory)
        check_member(request.app.state.memory)
    except Denied:
        raise StorageError(
            "This agent is no longer a member, so its answers are out of date.\n"
            "hint: run `crdt-memory doctor`."
        ) from None
    except CrdtMemoryError:  # Its message names a path, and anybody can ask this.
        raise StorageError("The replica cannot be read.\nhint: run `crdt-memory doctor`.") from None
    return Health(ok=True)


@router.get("/v1/peers")
def peers(caller: Monitor) -> list[Peer]:
    """Each known peer that holds the token's space."""
    space, found = caller.token.space, []
    for peer in caller.memory.drift():
        if peer.key is None or space not in (read := spaces_read(caller.memory, peer.key, space)):
            continue
        mixed = len(read) > 1
        found.append(
            Peer(
                name=peer.name,
                key=peer.key,
                connected=peer.connected,
                ahead=None if mixed else peer.ahead,
                behind=None if mixed else peer.behind,
                last_heard=peer.last_heard,
                error=peer.error.reason if peer.error else None,  # The detail can name a space.
            )
        )
    return found


@router.get("/v1/members")
def members(caller: Operator) -> list[Member]:
    """Every agent that was granted a place in the fleet."""
    return list(caller.memory.fleet.members())


@router.get("/metrics", response_class=PlainTextResponse, responses=JSON_REFUSALS)
def metrics(request: Request, caller: Monitor) -> str:
    """The token's space in Prometheus's text format. Alerts are counted only for an admin."""
    lines = []
    for name, meaning, samples in _families(caller, request.app.state.traffic):
        kind = "counter" if name.endswith("_total") else "gauge"
        lines += [f"# HELP crdt_memory_{name} {meaning}", f"# TYPE crdt_memory_{name} {kind}"]
        for labels, value in samples:
            pairs = {"space": caller.token.space, **labels}.items()
            text = ",".join(f'{label}="{_escaped(content)}"' for label, content in pairs)
            lines.append(f"crdt_memory_{name}{{{text}}} {value}")
    return "\n".join(lines) + "\n"


def _families(caller: Caller, traffic: Traffic) -> Iterator[tuple[str, str, _Samples]]:
    space = caller.token.space
    yield "entries", "Signed entries held.", [({}, entries_held(caller.memory, space))]
    for used in usage(caller.memory, space):
        yield from _usage_families(used)

    known = [({"peer": peer.name, "key": peer.key[:8]}, peer) for peer in peers(caller)]
    connected: _Samples = [(labels, int(peer.connected)) for labels, peer in known]
    behind: _Samples = [(labels, p.behind) for labels, p in known if p.behind is not None]
    ahead: _Samples = [(labels, p.ahead) for labels, p in known if p.ahead is not None]
    heard: _Samples = [(labels, p.last_heard.timestamp()) for labels, p in known if p.last_heard]
    yield "peer_connected", "Whether a link to the peer is open.", connected
    yield "peer_behind_entries", "Entries that the peer is not known to hold.", behind
    yield "peer_ahead_entries", "Entries that the peer held and this replica lacked.", ahead
    yield "peer_last_heard_timestamp_seconds", "When the peer was last heard.", heard

    if caller.token.may_review():
        yield "open_alerts", "Alerts that nobody has dismissed.", [({}, len(alerts(caller)))]

    requests: _Samples = [
        ({"route": route, "status": str(status)}, count)
        for (asked, route, status), count in sorted(traffic.requests.copy().items())
        if asked == space
    ]
    streams = sum(count for token, count in traffic.streams.copy().items() if token.space == space)
    yield "http_requests_total", "Requests answered.", requests
    yield "http_streams", "Open event streams.", [({}, streams)]


def _usage_families(used: SpaceUsage) -> Iterator[tuple[str, str, _Samples]]:
    largest = used.authors[:_AUTHORS_MAX]
    by_author: _Samples = [({"author": a.name, "key": a.key[:8]}, a.bytes) for a in largest]
    yield "bytes", "The size of the ops' bodies.", [({}, used.bytes)]
    yield "author_bytes", "The same, for each of the largest authors.", by_author
    yield "dead_bytes", "How many of them are dead history, from a sample.", [({}, used.dead_bytes)]


def _escaped(label: str) -> str:
    return label.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
