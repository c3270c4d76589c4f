"""What goes on in the background while the server runs."""

import errno
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec

from crdt_memory import CrdtMemoryError, Invalid, Memory, Timeout, View
from crdt_memory._internal.replicas import embedder_of

Note = Callable[[str], None]

_FLUSH_SECONDS = 1  # Clients wait about two seconds for a server to leave.
_WARM_UP_EXIT_SECONDS = 5


def require_extra() -> None:
    """Say how to install what is missing, before anything is created."""
    # `mcp_types` comes with version 2 of the SDK. Some frameworks pin version 1.
    if not all(map(find_spec, ("mcp", "mcp_types", "uvicorn"))):
        raise Invalid(
            "The MCP server needs the `mcp` extra, with version 2 of the MCP SDK.\n"
            "hint: run `pip install 'crdt-memory[mcp]'`."
        )


@contextmanager
def gossiping(
    memory: Memory,
    listen: str | None,
    peers: Sequence[str],
    *,
    relay: str | None,
    advertise: str | None,
    note: Note,
) -> Iterator[None]:
    """Gossip during the block. At its end, the last writes get a moment to reach a peer."""
    try:
        server = memory.serve(listen, peers=peers, relay=relay, advertise=advertise)
    except Invalid as error:
        if getattr(error.__context__, "errno", None) != errno.EADDRINUSE:
            raise
        # Each window of a client starts its own server, with the same flags.
        note(f"{listen} is in use, perhaps by another server on this replica. Using a free port.")
        server = memory.serve(peers=peers, relay=relay)
    with server:
        note(f"{memory.name} gossips on {server.address}")
        yield
        if len(memory.fleet.members()) > 1:
            with suppress(Timeout):  # They are stored here, and go out the next time.
                memory.flush(timeout=_FLUSH_SECONDS)


class _Stopped(Exception):
    """The server is leaving."""


@contextmanager
def warming_up(memory: Memory, view: View, note: Note) -> Iterator[None]:
    """Load the embedder and make missing vectors on a thread, so no handshake waits for them."""
    stopping = threading.Event()

    def check(*_: object) -> None:
        if stopping.is_set():
            raise _Stopped

    def warm_up() -> None:
        try:
            if embedder := embedder_of(memory):
                embedder(["Even an empty memory loads its model."])
                view.embed(progress=check)
        except _Stopped:
            pass
        except CrdtMemoryError as error:
            note(" ".join(str(error).split()))

    thread = threading.Thread(target=warm_up, name="crdt-memory warm-up", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join(_WARM_UP_EXIT_SECONDS)
