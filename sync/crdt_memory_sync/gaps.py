"""Fetching, by id, the bodies that some entry came without.

Each comparison carries a fingerprint of its sender's gaps. A peer with the same gaps cannot
help and is not asked. Any other is asked once, and then rarely, until either side's gaps change.
One that was asked while it may have lacked the entries is asked once more when it has them.
"""

from bisect import bisect_right

from .heads import fingerprint
from .link import PeerLink
from .messages import BODIES_MAX, PAGE_BYTES, Bodies, Body, WantBodies
from .state import State

_NO_GAPS = fingerprint(())
_RESCAN_SECONDS = 600


def consider(state: State, link: PeerLink, theirs: bytes, same_entries: bool) -> None:
    """Begin a scan if it could help, or repeat a question that got no answer."""
    gap_scan, mine = link.gap_scan, state.gaps_fingerprint(link.spaces)
    if mine in (_NO_GAPS, theirs):
        gap_scan.asked, gap_scan.gaps = [], None
    elif gap_scan.asked:
        if state.now >= gap_scan.again_at:
            _send(state, link)
    elif (
        (mine, theirs) != gap_scan.gaps
        or same_entries > gap_scan.same_entries
        or state.now >= gap_scan.again_at
    ):
        gap_scan.gaps, gap_scan.same_entries = (mine, theirs), same_entries
        _ask(state, link, after=b"")


def on_want_bodies(state: State, link: PeerLink, want: WantBodies) -> None:
    bodies: list[Body] = []
    size = done = 0
    for op_id in want.ids:
        if size >= PAGE_BYTES:
            break
        done += 1
        if (found := state.log.body(op_id)) and link.shares(found[0]):
            bodies.append(Body(op_id, found[1]))
            size += len(found[1])
    link.unfinished = True
    link.filled += len(bodies)
    state.send(link, Bodies(want.request, tuple(bodies), done))


def on_bodies(state: State, link: PeerLink, message: Bodies) -> None:
    gap_scan = link.gap_scan
    if message.bodies:
        link.filled += state.log.fill(message.bodies)
    if message.request == gap_scan.request and 0 < message.done <= len(gap_scan.asked):
        _ask(state, link, after=gap_scan.asked[message.done - 1])


def _ask(state: State, link: PeerLink, after: bytes) -> None:
    gap_scan, missing = link.gap_scan, state.log.gaps(link.spaces)
    start = bisect_right(missing, after)
    gap_scan.asked, gap_scan.request = missing[start : start + BODIES_MAX], state.serial()
    if gap_scan.asked:
        _send(state, link)
    else:
        gap_scan.again_at = state.now + _RESCAN_SECONDS


def _send(state: State, link: PeerLink) -> None:
    link.gap_scan.again_at = state.now + state.settings.reply_seconds
    state.send(link, WantBodies(link.gap_scan.request, tuple(link.gap_scan.asked)))
