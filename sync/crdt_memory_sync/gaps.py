"""Fetching, by id, the bodies that some entry came without.

Each comparison carries a fingerprint of its sender's gaps. A peer with the same gaps cannot
help and is not asked. Any other is asked once, and then rarely, until either side's gaps change.
One that was asked while it may have lacked the entries is asked once more when it has them.
"""

from bisect import bisect_right

from .heads import fingerprint
from .link import Link
from .messages import BODIES_MAX, PAGE_BYTES, Bodies, Body, WantBodies
from .state import State

_NO_GAPS = fingerprint(())
_REST_SECONDS = 600


def consider(state: State, link: Link, theirs: bytes, level: bool) -> None:
    """Begin a sweep if it could help, or repeat a question that got no answer."""
    sweep, mine = link.sweep, state.gaps_fingerprint(link.spaces)
    if mine in (_NO_GAPS, theirs):
        sweep.asked, sweep.gaps = [], None
    elif sweep.asked:
        if state.now >= sweep.again_at:
            _send(state, link)
    elif (mine, theirs) != sweep.gaps or level > sweep.level or state.now >= sweep.again_at:
        sweep.gaps, sweep.level = (mine, theirs), level
        _ask(state, link, after=b"")


def on_want_bodies(state: State, link: Link, want: WantBodies) -> None:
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


def on_bodies(state: State, link: Link, message: Bodies) -> None:
    sweep = link.sweep
    if message.bodies:
        link.filled += state.log.fill(message.bodies)
    if message.request == sweep.request and 0 < message.done <= len(sweep.asked):
        _ask(state, link, after=sweep.asked[message.done - 1])


def _ask(state: State, link: Link, after: bytes) -> None:
    sweep, missing = link.sweep, state.log.gaps(link.spaces)
    start = bisect_right(missing, after)
    sweep.asked, sweep.request = missing[start : start + BODIES_MAX], state.serial()
    if sweep.asked:
        _send(state, link)
    else:
        sweep.again_at = state.now + _REST_SECONDS


def _send(state: State, link: Link) -> None:
    link.sweep.again_at = state.now + state.settings.reply_seconds
    state.send(link, WantBodies(link.sweep.request, tuple(link.sweep.asked)))
