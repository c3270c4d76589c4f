"""Commands that exchange entries with other agents."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from threading import Event
from typing import Annotated

from cyclopts import App, Parameter

from crdt_memory import Drift, Invalid, Memory, OpenAIExtractor
from crdt_memory._web import require_extra, serve_http

from . import compatibility, output
from .commands import SYNC, add
from .notes import extractor_at
from .options import COMMON, Common
from .output import Line, count, line
from .stopping import until_stopped
from .wording import refusals

_HTTP_PORT = "8400"
_REPORT_EVERY_SECONDS = 0.5


def register(app: App) -> None:
    add(app, SYNC, serve, sync, flush, drift)


def serve(
    listen: str | None = None,
    *,
    peer: list[str] | None = None,
    relay: str | None = None,
    advertise: str | None = None,
    http: Annotated[
        list[str] | None, Parameter(consume_multiple=(0, 1), metavar="[HOST:]PORT")
    ] = None,
    http_host: list[str] | None = None,
    extractor_url: str | None = None,
    extractor_model: str | None = None,
    context_tokens: int = 4096,
    common: Common = COMMON,
) -> None:
    """Gossip with the fleet, until Ctrl-C.

    It prints its address, then each peer that comes or goes. Other commands and programs can use
    the replica meanwhile, and what they write is gossiped at once.

    Args:
        listen: HOST:PORT. Else its last port, or a free one, for this machine only.
        peer: A HOST:PORT to call, beside the peers it has met before. Repeat for more.
        relay: A NATS server that stores and forwards sealed entries, as nats://HOST:PORT.
        advertise: The HOST:PORT that others should call, if that is not where it listens.
        http: Also serve the JSON API and the dashboard; with no address, on loopback's port 8400.
        http_host: A further name that HTTP clients call this server by, such as a proxy's.
        extractor_url: An OpenAI-compatible endpoint, to extract claims from posted messages.
        extractor_model: The model's name there. A key goes in $CRDT_MEMORY_API_KEY.
        context_tokens: The size of that model's context.

    Examples:
        crdt-memory serve 0.0.0.0:7400
        crdt-memory serve --peer desk.example.org:7400
        crdt-memory serve --http
    """
    if http is not None:
        require_extra()
    elif http_host:
        raise Invalid("--http-host needs --http.\nhint: add --http, or leave it out.")
    extractor = None
    if http is not None and extractor_url and extractor_model:
        extractor = extractor_at(extractor_url, extractor_model, context_tokens)
    elif extractor_url or extractor_model:
        raise Invalid(
            "An extractor is for messages posted over HTTP.\n"
            "hint: give --http, --extractor-url and --extractor-model together."
        )
    with (
        until_stopped(),
        common.memory(create=True) as memory,
        memory.serve(listen, peers=peer or (), relay=relay, advertise=advertise) as server,
    ):
        _report(
            common,
            {"event": "serving", "name": memory.name, "address": server.address},
            line(f"{memory.name} is serving on ", (server.address, "bold")),
        )
        if http is None:
            _report_peers(memory, common, Event())
        else:
            _serve_http(
                memory, common, http[-1] if http else _HTTP_PORT, http_host or [], extractor
            )


def sync(peer: str, /, *, timeout: str = "30s", common: Common = COMMON) -> None:
    """Exchange entries with one agent, both ways, once.

    Args:
        peer: The HOST:PORT where it serves, or its directory on this machine.
        timeout: Give up when nothing has moved for this long.

    Examples:
        crdt-memory sync desk.example.org:7400
        crdt-memory sync fleet/billing --dir fleet/intake
    """
    other = directory_or_address(peer)
    with common.memory() as memory, output.progress("Syncing") as progress:
        report = memory.sync(other, timeout=timeout, progress=progress)
    moved = f"took {count(report.taken, 'entry', 'entries')}, sent {report.sent:,}"
    common.show(
        report, [f"Synced with {report.peer}: {moved}.", refusals("refused", report.refused)]
    )


def flush(
    *, peers: int = 1, relay: bool = False, timeout: str = "10s", common: Common = COMMON
) -> None:
    """Wait until other agents hold all that this one has written.

    Some process must be serving this replica.

    Args:
        peers: How many must confirm.
        relay: Wait for no agent, but until this one and the relay have each other's entries.
        timeout: Give up after this long, with exit status 1.

    Examples:
        crdt-memory flush --peers 2
        crdt-memory flush --relay
    """
    with (
        common.memory() as memory,
        output.progress("Waiting for the relay" if relay else "Waiting for peers"),
    ):
        names = memory.flush(peers=peers, relay=relay, timeout=timeout)
    words = f"Confirmed by {', '.join(names)}." if names else "There is nothing to confirm."
    common.show({"confirmed": names}, "The relay is up to date." if relay else words)


def drift(*, common: Common = COMMON) -> None:
    """Show how far each peer is ahead or behind, in entries, and when it was last heard.

    A member whose clock is over a minute from this machine's is listed with the difference.

    Examples:
        crdt-memory drift
    """
    with common.memory() as memory:
        peers = memory.drift()
    common.show(peers, _drift_table(peers) if peers else "This replica has met no peer yet.")


def directory_or_address(peer: str) -> Path | str:
    if os.path.isdir(os.path.expanduser(peer)) or ("/" in peer and "://" not in peer):
        return Path(peer)
    if ":" not in peer:
        raise Invalid(
            f"{peer!r:.80} is neither a directory nor HOST:PORT.\n"
            "hint: check the path, or add the port on which the other agent serves."
        )
    return peer


def _report(common: Common, event: dict[str, object], words: Line) -> None:
    if common.json:
        output.print_json(event, one_line=True)
    else:
        output.say(words)


def _serve_http(
    memory: Memory, common: Common, listen: str, hosts: list[str], extractor: OpenAIExtractor | None
) -> None:
    def announce(url: str, words: str) -> None:
        _report(common, {"event": "http", "url": url, "message": words}, line(words))

    stop = Event()
    with ThreadPoolExecutor(1) as background:
        background.submit(_report_peers, memory, common, stop)
        try:
            serve_http(memory, listen, announce=announce, hosts=hosts, extractor=extractor)
        finally:
            stop.set()


def _report_peers(memory: Memory, common: Common, stop: Event) -> None:
    """Say what changes about each peer. One that is absent from the start is no news."""
    said: dict[str, str] = {}
    while not stop.wait(_REPORT_EVERY_SECONDS):
        for peer in memory.drift():
            words, style = _standing(peer)
            if said.get(peer.key or peer.name, "not connected") != words:
                said[peer.key or peer.name] = words
                now = (output.moment(datetime.now(UTC)), "dim")
                event = {"event": "peer", **output.as_dict(peer)}
                _report(common, event, line(now, f" {peer.name}: ", (words, style)))


def _standing(peer: Drift) -> tuple[str, str]:
    state = "connected" if peer.connected else "not connected"
    faults = [peer.error.detail] if peer.error else []
    if peer.clock_skew:
        faults.append(f"its clock is {compatibility.skew(peer.clock_skew)}")
    if faults:
        return f"{state} ({'; '.join(faults)})", "yellow"
    return state, "green" if peer.connected else "dim"


def _drift_table(peers: list[Drift]) -> Iterator[Line]:
    def number(value: int | None) -> str:
        return "?" if value is None else f"{value:,}"

    return output.table(
        ["peer", "address", "ahead", "behind", "refused", "last heard", "state"],
        (
            [
                (peer.name, "bold"),
                peer.address or "-",
                *map(number, (peer.ahead, peer.behind, peer.refused)),
                output.moment(peer.last_heard) if peer.last_heard else "never",
                _standing(peer),
            ]
            for peer in peers
        ),
    )
