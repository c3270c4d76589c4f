"""Reading the other agents' logs before deciding, and saying so when that could not be done."""

import logging
import threading

from crdt_memory._store.replica import Replica
from crdt_memory_integrity.names import PRIVATE

_LOG = logging.getLogger("crdt_memory")  # It has no handler, so by default Python prints warnings.


def catch_up(replica: Replica, space: str) -> None:
    if replica.path is None or space == PRIVATE:  # A simulation's network runs between calls.
        return
    from crdt_memory._net import probing
    from crdt_memory_sync.probes import Reach

    reach, warned = probing.catch_up(replica, space), replica.service(_warned_of_not_serving)
    if reach is None:
        if not warned.is_set() and _has_other_writers(replica, space):
            warned.set()
            _LOG.warning(
                "No process is serving %s, so other agents may hold the leases that it takes. "
                "Call `serve`, or run `crdt-memory serve`.",
                replica.path,
            )
    elif reach is not Reach.ALL:
        _LOG.warning(
            "An agent or a relay did not answer %s, so another agent may hold the lease that it "
            "asked for. `drift` shows each peer's state.",
            replica.path,
        )


def _warned_of_not_serving(_: Replica) -> threading.Event:
    return threading.Event()


def _has_other_writers(replica: Replica, space: str) -> bool:
    control = replica.control()
    return any(
        grant.writes(space)
        for key, grants in control.members.items()
        if key != replica.key.public and not control.is_offline(key)
        for grant in grants
    )
