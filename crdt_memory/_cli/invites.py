"""Commands that list and withdraw invites, and that end this agent's own membership."""

from collections.abc import Iterator

from cyclopts import App

from crdt_memory import Invitation

from . import output, wording
from .commands import FLEET, add
from .options import COMMON, Common, OrDash, text_or_input
from .output import Line


def register(app: App) -> None:
    add(app, FLEET, invites, withdraw, leave)


def invites(*, common: Common = COMMON) -> None:
    """List the invites that this replica knows of.

    Examples:
        crdt-memory invites
    """
    with common.memory() as memory:
        found = memory.fleet.invites()
    common.show(found, _table(found) if found else "This replica knows of no invite.")


def withdraw(invite: OrDash, /, *, revoke_joined: bool = False, common: Common = COMMON) -> None:
    """End an invite. Each admin refuses it once it has synced.

    Args:
        invite: Its line, or its id from `invites`. A dash reads it from standard input.
        revoke_joined: Also revoke the agents known to have joined by it.

    Examples:
        crdt-memory withdraw "$INVITE" --revoke-joined
    """
    with common.memory() as memory:
        ended = memory.fleet.withdraw(text_or_input(invite).strip(), revoke_joined=revoke_joined)
    fate = "; none of them is a member now" if revoke_joined and ended.joined else ""
    joined = output.count(len(ended.joined), "agent")
    common.show(ended, f"Withdrew {ended.id[:8]}. {joined} had joined by it{fate}.")


def leave(*, timeout: str = "30s", common: Common = COMMON) -> None:
    """Send this agent's last writes to a peer, and end its membership for good.

    All that it has written stays valid. If no peer can be reached, it fails, and can be run again.

    Args:
        timeout: How long to try to send the writes, and then the departure.

    Examples:
        crdt-memory leave --dir fleet/worker
    """
    with common.memory() as memory:
        delivered = memory.leave(timeout=timeout)
    held = "A peer or the relay holds all that it wrote." if delivered else "No peer has been told."
    common.show({"delivered": delivered}, f"This agent has left its fleet. {held}")


def _table(found: list[Invitation]) -> Iterator[Line]:
    return output.table(
        ["id", "state", "issuer", "role", "voice", "joined", "uses left", "expires"],
        (
            [
                wording.short(one.id),
                (one.state, "green" if one.state == "open" else "dim"),
                *(one.issuer, one.role, one.voice or "-"),
                *(f"{len(one.joined):,}", f"{one.uses_left:,}", output.moment(one.expires)),
            ]
            for one in found
        ),
    )
