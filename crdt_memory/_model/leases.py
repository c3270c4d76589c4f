"""Who holds a lease, and what a contender does next.

A contender is a random token. It writes a chain of `lease` ops, each replacing the last: a *bid*,
then a *hold* and its renewals, then a release. Only the last op of a chain says anything, and only
until it expires.

Mutual exclusion is Burns and Lamport's one-bit algorithm. A contender stores its bid, *then* reads
every log that it can reach, and takes the lease only if no other bid or hold is open. Of any two,
the one that bid second reads after both bids were stored, so it sees the other::

    A   bid -- reads: alone -- hold          A   bid -- reads: B, behind it -- waits -- hold
    B           bid -- reads: A -- release   B    bid -- reads: A, ahead of it -- release

Rank only says who steps back, so that one is left. Nobody takes a lease by outranking a bid, since
its bidder may not have seen theirs, and may hold the lease already.

Contenders that could not read each other both hold. Once their logs meet, the earlier hold stands.
"""

from collections.abc import Container, Iterable, Sequence
from enum import Enum, auto

from .op import Op
from .visibility import Viewer

BID_MICROSECONDS = 30 * 10**6
"""How long a contender that dies while bidding keeps others waiting."""

_BID_MARGIN_MICROSECONDS = BID_MICROSECONDS // 2  # A rival's clock may be this far ahead.


class Move(Enum):
    BID = auto()
    TAKE = auto()
    WITHDRAW = auto()
    WAIT = auto()
    GIVE_UP = auto()


def open_ops(
    viewer: Viewer, tips: Iterable[Op], name: str, members: Container[bytes], now: int
) -> list[Op]:
    """Of the ops that none replaces, the name's open holds and then its bids, the earliest first.

    A user's leases are apart from the fleet's: exclusion needs each contender to see every other.
    """
    found = [
        op
        for op in tips
        if (op.kind, op.name, op.scope) == ("lease", name, viewer.scope)
        and now < (op.expires or now)
        and op.author in members
        and viewer.counts(op)
    ]
    return sorted(found, key=lambda op: (not op.held, op.since, op.token, op.id))


def is_from(op: Op, author: bytes, token: bytes) -> bool:
    return (op.author, op.token) == (author, token)


def next_move(ranked: Sequence[Op], bid: Op | None, now: int) -> Move:
    """`bid` is the contender's own, among `ranked`. It has caught up since making it."""
    if bid is None:
        return Move.BID if not ranked else Move.GIVE_UP if ranked[0].held else Move.WAIT
    if ranked[0] is not bid or now + _BID_MARGIN_MICROSECONDS > (bid.expires or now):
        return Move.WITHDRAW
    return Move.TAKE if len(ranked) == 1 else Move.WAIT
