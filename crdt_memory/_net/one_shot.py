"""One sync with one peer, in this process or over the network."""

import time
from dataclasses import replace
from itertools import count
from random import Random

from crdt_memory._errors import CrdtMemoryError, Denied, Invalid, LimitExceeded, Timeout
from crdt_memory._store.records import Progress, Refusal
from crdt_memory._store.replica import Replica
from crdt_memory_sync.log import HUNG_UP
from crdt_memory_sync.messages import Redeem
from crdt_memory_sync.one_shot import OneShotSync, run_in_process

from .log import ReplicaLog
from .nodes import starting
from .peers import forget_unanswered
from .records import SyncReport

_ATTEMPTS_MAX = 3
_NEW_INVITE = "ask an admin for a new invite."
_TRY_AGAIN = "check that the other agent is serving at that address, then try again."
_ERRORS: dict[str, tuple[type[CrdtMemoryError], str]] = {
    "revoked": (Denied, "an admin can admit it again, or invite a new agent."),
    "stranger": (Denied, "an admin must admit that key, or invite a new agent."),
    "foreign-fleet": (
        Denied,
        "only one fleet's agents can sync; use `spawn` or `join` to add one.",
    ),
    "wrong-key": (Denied, "only an invite's issuer can redeem it; check the invite's address."),
    "unknown-invite": (Denied, _NEW_INVITE),
    "expired-invite": (Denied, _NEW_INVITE),
    "spent-invite": (Denied, _NEW_INVITE),
    "withdrawn-invite": (Denied, _NEW_INVITE),
    "void-invite": (Denied, _NEW_INVITE),
    "too-large": (LimitExceeded, "carry the entries over once with `delta` and `apply`."),
    "newer-format": (Invalid, "upgrade crdt-memory on the agent that runs the older one."),
    "malformed": (Invalid, "check that the address is that of a crdt-memory agent."),
}


def sync_in_process(
    replica: Replica, other: Replica, timeout: float, progress: Progress | None
) -> SyncReport:
    one_shot = OneShotSync(
        ReplicaLog(replica), _random(replica), "", 0, timeout=timeout, progress=progress
    )
    run_in_process(one_shot, ReplicaLog(other), _random(other))
    return _report(one_shot, "the other agent")


def sync_over_network(
    replica: Replica,
    address: str,
    timeout: float,
    progress: Progress | None = None,
    *,
    key: bytes = b"",
    invite: Redeem | None = None,
) -> SyncReport:
    from crdt_memory_sync.node import Node, NodeThread  # An in-process sync needs no trio.

    forget_unanswered(replica)
    taken = sent = 0
    deadline = time.monotonic() + timeout
    for attempt in count(1):
        one_shot = OneShotSync(
            ReplicaLog(replica),
            _random(replica),
            address,
            time.monotonic(),
            timeout=timeout,
            key=key,
            invite=invite,
            progress=progress,
        )
        with starting():
            node = Node(replica.key, one_shot.gossip, one_shot=one_shot)
            thread = NodeThread(node)
        try:
            thread.wait()
        finally:
            thread.stop()
        if node.error is not None:
            raise node.error
        time_left = one_shot.link.taken > 0 or time.monotonic() < deadline
        if attempt == _ATTEMPTS_MAX or not (time_left and _was_cut_short(one_shot)):
            break
        taken, sent = taken + one_shot.link.taken, sent + one_shot.link.sent
    report = _report(one_shot, address)
    return replace(report, taken=report.taken + taken, sent=report.sent + sent)


def _was_cut_short(one_shot: OneShotSync) -> bool:
    """An agent answered, then hung up: an overloaded one gives up on slow handshakes, for one."""
    ending = one_shot.link.ending
    transient = ending is None or ending.reason in ("hung-up", "timeout", "busy")
    return one_shot.link.connected and transient and not one_shot.finished


def _random(replica: Replica) -> Random:
    return Random(replica.world.random(16))


def _report(one_shot: OneShotSync, where: str) -> SyncReport:
    link = one_shot.link
    if not one_shot.finished:
        problem = link.ending or HUNG_UP
        kind, hint = _ERRORS.get(problem.reason, (Timeout, _TRY_AGAIN))
        kept = " What had arrived is kept." if link.taken else ""
        raise kind(f"Cannot sync with {where}: {problem.detail}.{kept}\nhint: {hint}")
    return SyncReport(
        peer=one_shot.gossip.state.control.names[link.key],
        taken=link.taken,
        sent=link.sent,
        refused=tuple(Refusal(*problem) for problem in one_shot.problems()),
    )
