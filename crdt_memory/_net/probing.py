"""Catching up with every agent within reach, whichever process is serving the replica.

A process that is not serving leaves a request in the store, for one that is.
"""

import time
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from crdt_memory._errors import CrdtMemoryError
from crdt_memory._store.replica import Replica
from crdt_memory_sync.probes import PROBE_SECONDS_MAX, Reach

from . import served_addresses
from .nodes import Nodes, Prober

_SCHEMA = """
CREATE TABLE IF NOT EXISTS local_probes (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    space TEXT NOT NULL,
    taken INTEGER NOT NULL DEFAULT 0,
    reach INTEGER
);
"""
_WAIT_SECONDS = PROBE_SECONDS_MAX + 1
_RETRY_SECONDS = 2
_UNTAKEN_SECONDS = 3  # A server that was killed is still recorded as serving.
_POLL_SECONDS = 0.005
_REQUESTS_KEPT = 256


def catch_up(replica: Replica, space: str) -> Reach | None:
    """Fetch all that the reachable agents hold of a space now. None if nothing serves this one."""
    retry_until = time.monotonic() + _RETRY_SECONDS
    while True:
        probers = tuple(replica.service(Nodes).probers)
        reach = _probe_here(probers, space) if probers else _probe_elsewhere(replica, space)
        if reach is not Reach.INTERRUPTED or time.monotonic() >= retry_until:
            return reach


def take_requests(replica: Replica, probe: Prober) -> None:
    """Start the probes that other processes have asked for. A server calls this often."""
    db, untaken = replica.db, "SELECT 1 FROM local_probes WHERE NOT taken"
    if not (db.ask("SELECT 1 FROM sqlite_schema WHERE name = 'local_probes'") and db.ask(untaken)):
        return
    with db.write():
        taken = db.rows("UPDATE local_probes SET taken = 1 WHERE NOT taken RETURNING n, space")
    for n, space in taken:
        probe(space, partial(_answer, replica, n))


def _answer(replica: Replica, n: int, reach: Reach) -> None:
    with suppress(CrdtMemoryError), replica.db.write():  # The asker's wait then runs out.
        replica.db.rows("UPDATE local_probes SET reach = ? WHERE n = ?", int(reach), n)


def _probe_here(probers: tuple[Prober, ...], space: str) -> Reach:
    answers: SimpleQueue[Reach] = SimpleQueue()
    for probe in probers:
        probe(space, answers.put)
    try:
        return max(answers.get(timeout=_WAIT_SECONDS) for _ in probers)
    except Empty:
        return Reach.SOME


def _probe_elsewhere(replica: Replica, space: str) -> Reach | None:
    db = replica.db
    if not served_addresses.is_served(replica):
        return None
    with db.write():
        db.rows(_SCHEMA)
        (n,) = db.row("INSERT INTO local_probes (space) VALUES (?) RETURNING n", space)
        db.rows("DELETE FROM local_probes WHERE n <= ?", n - _REQUESTS_KEPT)
    started = time.monotonic()
    while True:
        with db.read():
            taken, reach = db.row("SELECT taken, reach FROM local_probes WHERE n = ?", n) or (
                1,
                None,
            )
        if reach is not None:
            return Reach(reach)
        if time.monotonic() - started >= (_WAIT_SECONDS if taken else _UNTAKEN_SECONDS):
            return Reach.SOME if taken else None
        time.sleep(_POLL_SECONDS)
