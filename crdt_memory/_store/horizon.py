"""How far back a space's history is whole. Call these inside a transaction."""

import logging

from crdt_memory._errors import Invalid
from crdt_memory._model.policy import RETAIN

from . import bridged
from .arguments import to_datetime
from .replica import Replica

_LOG = logging.getLogger("crdt_memory")


def horizon(replica: Replica, space: str) -> int | None:
    """Ops that were dead before this time may be gone. None if nothing has been dropped."""
    checkpoints = replica.authority().checkpoints()
    last = {i: body for i, body in checkpoints.held.items() if "before" in body}
    times = {i: body["before"] for i, body in last.items() if body["space"] == space}
    found = [time for op_id, time in times.items() if op_id in checkpoints.counting]
    if (void := times.keys() - checkpoints.counting) and _lacks_some(replica, space):
        # Its date is the word of an admin that was rolled back, and may be in the far future.
        found += [min(times[op_id], _arrival(replica, op_id)) for op_id in void]
    return max(found, default=None)


def require_history(replica: Replica, space: str, time: int, what: str) -> None:
    """Raise `Invalid` if a read of that time could be wrong for want of dropped ops."""
    if (since := horizon(replica, space)) is not None and time < since:
        raise Invalid(
            f"`{what}` reaches behind a checkpoint: the history of {space!r} before "
            f"{to_datetime(since).isoformat()} has been dropped.\n"
            "hint: ask about a later time, or read a backup from before the compaction."
        )


class HistoryWarnings:
    """Says that a list of past claims may be short, once for each horizon."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._said: dict[str, int | None] = {}

    def check(self, space: str) -> None:
        if RETAIN not in self._replica.rules().control.policy:  # Spares loading the control space.
            return
        if (since := horizon(self._replica, space)) is not None and self._said.get(space) != since:
            self._said[space] = since
            _LOG.warning(
                "This history reaches behind a checkpoint: what was dead in %r before %s is gone.",
                *(space, to_datetime(since).isoformat(timespec="seconds")),
            )


def entry_was_dropped(replica: Replica, entry_hash: bytes) -> bool:
    """Whether a checkpoint names an entry that is not held. It searches every bridge."""
    checkpoints = replica.authority().checkpoints()
    every = (checkpoints.of(*chain) for chain in checkpoints.chains)
    return replica.log.number(entry_hash) is None and any(b and b.find(entry_hash) for b in every)


def is_accounted_for(replica: Replica, entry_hash: bytes) -> bool:
    """Whether an entry is held or was dropped, so that there is nothing to wait for."""
    return replica.log.number(entry_hash) is not None or entry_was_dropped(replica, entry_hash)


def _arrival(replica: Replica, op_id: bytes) -> int:
    query = "SELECT arrived FROM entries_by_arrival WHERE n = (SELECT entry FROM ops WHERE id = ?)"
    found = replica.db.row(query, op_id)
    return (found and found[0]) or replica.world.now()


def _lacks_some(replica: Replica, space: str) -> bool:
    """What a void checkpoint dropped is gone too, until a peer has sent it back."""
    return bool(replica.log.gaps(space, 1)) or any(s == space for s, _ in bridged.holes(replica.db))
