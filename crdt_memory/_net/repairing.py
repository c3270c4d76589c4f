"""A repair's dealings with its source."""

from contextlib import closing, suppress
from pathlib import Path

from crdt_memory._errors import CrdtMemoryError
from crdt_memory._store import arguments
from crdt_memory._store.records import Progress, RepairReport
from crdt_memory._store.replica import Replica

from .verbs import sync_once


def repair(
    path: Path, source: Replica | str | None, timeout: arguments.Duration, progress: Progress | None
) -> RepairReport:
    from crdt_memory._store import repair as store  # Few processes ever need it.

    arguments.seconds("timeout", timeout)
    if source is None:
        return store.repair(path, None, None, progress)

    def fetch(replica: Replica) -> set[bytes]:
        name = sync_once(replica, source, timeout, progress).peer
        keys = {key for key, label in replica.control().names.items() if label == name}
        return keys if len(keys) == 1 else set()

    fleet = source.fleet if isinstance(source, Replica) else None
    report = store.repair(path, fetch, fleet, progress)
    # The repair is over. If this fails, the next sync sends what was signed again.
    with suppress(CrdtMemoryError), closing(Replica.open(path, create=False)) as replica:
        sync_once(replica, source, timeout, None)
    return report
