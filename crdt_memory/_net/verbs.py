"""The verbs that involve other agents. The work is imported on use, since it loads trio."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

from crdt_memory._errors import Invalid
from crdt_memory._fleet import departure, membership
from crdt_memory._store import arguments
from crdt_memory._store.records import Progress
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.names import SHARED

from .nodes import Nodes
from .records import Drift, Invitation, SyncReport

_DAY_SECONDS = 24 * 60 * 60


class Server:
    """Gossip that is running in the background. Closing it, or its memory, stops it."""

    def __init__(self, address: str, stop: Callable[[], None]) -> None:
        self._address = address
        self._stop = stop

    @property
    def address(self) -> str:
        """The `host:port` at which other agents can reach this one."""
        return self._address

    def close(self) -> None:
        """Say goodbye to the peers and free the port. Closing twice is harmless."""
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Server at {self._address}>"


def sync_once(
    replica: Replica, other: Replica | str, timeout: arguments.Duration, progress: Progress | None
) -> SyncReport:
    from . import one_shot, served_addresses

    seconds = _seconds(timeout)
    if isinstance(other, Replica):
        return one_shot.sync_in_process(replica, other, seconds, progress)
    address = served_addresses.peer_address(other)
    return one_shot.sync_over_network(replica, address, seconds, progress)


def send_last_writes(replica: Replica) -> None:
    """Only for a handle that has joined, or is serving: any other never touches the network."""
    nodes = replica.service(Nodes)
    if nodes.joined or nodes.running:
        from . import delivery

        delivery.before_closing(replica)


class NetworkVerbs:
    _replica: Replica

    def serve(
        self,
        listen: str | None = None,
        *,
        peers: Iterable[str] = (),
        relay: str | None = None,
        advertise: str | None = None,
    ) -> Server:
        """Start to gossip on a background thread, until the result or this memory is closed.

        `listen` is "host:port", by default on loopback and the same port as last time, if that is
        free; "0.0.0.0:7400" lets other machines call. It calls `peers`, those it met before, and
        those they tell it of. `advertise` is the address that others should call, if that is not
        the one it listens on.

        `relay` is the URL of a NATS server, "nats://host:4222", through which it also exchanges
        sealed entries with agents that it cannot reach. A relay that is down raises nothing.
        """
        from . import serving

        running = serving.start(self._replica, listen, peers, advertise, relay)
        return Server(running.address, running.stop)

    def flush(
        self, *, peers: int = 1, relay: bool = False, timeout: arguments.Duration = 10
    ) -> list[str]:
        """Wait until `peers` other agents hold all that this one has written, or raise `Timeout`.

        Some process must be serving this replica. A space with fewer readers needs them all.
        Returns the names of the agents that confirmed. With `relay`, it waits for no agent, but
        until this one has read all that the relay holds, and the relay holds all that others lack.
        """
        from . import flushing

        if relay:
            from .relay import flush

            flush(self._replica, _seconds(timeout))
            return []
        return flushing.flush(self._replica, arguments.whole("peers", peers), _seconds(timeout))

    def drift(self) -> list[Drift]:
        """How far each peer that this replica has met is ahead or behind, and what went wrong.

        A relay has a row too, after them, named by its URL.
        """
        from . import peers, relay_store

        return peers.drift(self._replica) + relay_store.drift(self._replica)

    def leave(self, *, timeout: arguments.Duration = 30) -> bool:
        """End this agent's membership, for good. All that it has written stays valid.

        It sends its last writes to a peer or its relay, and then its departure, or raises
        `Timeout`; calling again resumes. If it knows neither, it warns and returns False: carry
        its `delta`.
        """
        from . import delivery

        return delivery.leave(self._replica, _seconds(timeout))

    def rotate_key(self) -> str:
        """Go on under a new key, with the same voice and terms, and return that key.

        The old key's writes so far stay valid, and any later ones are void. Sync first: a grant
        that this replica lacks stays with the old key. It is no cure for a key that was stolen,
        which an admin must revoke.
        """
        if self._replica.service(Nodes).running:
            raise Invalid(
                "This agent is serving under its present key.\n"
                "hint: close its server, rotate the key, and serve again."
            )
        from . import peers

        peers.check_caught_up(self._replica)
        return departure.rotate(self._replica).hex()


class InviteVerbs:
    _replica: Replica

    def invite(
        self,
        *,
        name: str | None = None,
        role: str = "writer",
        spaces: Iterable[str] = (SHARED,),
        origins: Iterable[str] | None = None,
        uses: int = 1,
        ttl: arguments.Duration = _DAY_SECONDS,
        address: str | Iterable[str] | None = None,
        voice: str | None = None,
        member_ttl: arguments.Duration | None = None,
    ) -> str:
        """One secret line with which `Memory.join` makes `uses` new members, for `ttl` seconds.

        Any serving admin that has heard of it can redeem it; in a level-1 fleet, only this one.
        `address` is one or several to call. It defaults to where this replica and the other admins
        are served; a replica with a relay needs none. Without a `name`, each joiner picks its own.
        Joiners with one `voice` are one origin. Each is a member for `member_ttl` seconds.
        """
        from . import invites, served_addresses

        replica = self._replica
        addresses = arguments.several("address", () if address is None else address)
        return invites.issue(
            replica,
            None if name is None else arguments.name("name", name),
            membership.grant_terms(replica, role, spaces, origins, voice),
            arguments.whole("uses", uses),
            arguments.duration("ttl", ttl),
            [served_addresses.callable_address("address", one) for one in addresses],
            None if member_ttl is None else arguments.duration("member_ttl", member_ttl),
        )

    def invites(self) -> list[Invitation]:
        """Every invite that this replica knows of, with its state and who joined by it."""
        from . import invites

        return invites.listed(self._replica)

    def withdraw(self, invite: Invitation | str, *, revoke_joined: bool = False) -> Invitation:
        """End an invite, given its line or its id. Each admin refuses it once it has synced.

        With `revoke_joined`, the agents known to have joined by it are revoked too.
        """
        from . import invites

        return invites.withdraw(self._replica, invite, revoke_joined)


def join_by_invite(
    path: Path,
    invite: str | None,
    *,
    name: str,
    relay: str | None,
    durable: bool,
    timeout: arguments.Duration,
    progress: Progress | None = None,
    peers: Iterable[str] = (),
) -> Replica:
    from . import joining

    return joining.join(path, invite, name, relay, durable, _seconds(timeout), progress, peers)


def _seconds(timeout: arguments.Duration) -> float:
    return arguments.seconds("timeout", timeout)
