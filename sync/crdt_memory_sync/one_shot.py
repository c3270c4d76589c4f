"""One sync with one peer, and knowing when it is over.

Either side may go on writing, so the two logs may never be equal. A pass compares them, and
ends when the differences that it found are gone. The sync ends after a pass that finds none,
or after two: the second carries whatever the first made visible, such as a newly granted space.
"""

from collections import deque
from collections.abc import Callable
from random import Random

from . import compare, frames
from .announce import entries_offered
from .gossip import Gossip
from .link import Offer
from .log import Chain, Log, Problem
from .messages import Redeem
from .state import Action, Close, Send, Settings

_PASSES_MIN = 2


class OneShotSync:
    """Drive `gossip` as usual, starting with `actions`, and call `advance` after each step."""

    def __init__(
        self,
        log: Log,
        random: Random,
        address: str,
        now: float,
        *,
        timeout: float,
        key: bytes = b"",
        invite: Redeem | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        """It fails once no entry has moved for `timeout` seconds."""
        settings = Settings(dials=0, handshake_seconds=timeout, silence_seconds=timeout)
        self.gossip = Gossip(log, random, settings=settings)
        self.link, self.actions = self.gossip.call(address, now, key=key, invite=invite)
        self.finished = False
        self._timeout = timeout
        self._progress = progress
        self._moved, self._moved_at = (0, 0), now
        self._passes = 0
        self._compared = 0
        self._goal: tuple[list[Offer], dict[Chain, int]] | None = None

    @property
    def wake_at(self) -> float:
        return min(self.gossip.wake_at, self._moved_at + self._timeout)

    def problems(self) -> list[Problem]:
        """Why some entries did not cross, in either direction."""
        link = self.link
        stuck = [offer.problem for offers in link.offers.values() for offer in offers.values()]
        return list(dict.fromkeys(filter(None, [*stuck, *link.rejected.values()])))

    def advance(self, now: float) -> list[Action]:
        state, link = self.gossip.state, self.link
        if link.closed:
            return []
        self._report(now)
        if self._goal is None and link.comparison.finished > self._compared:
            offers = [offer for offers in link.offers.values() for offer in offers.values()]
            self._goal = offers, {head.chain: head.position for head in link.lacks}
        if self._goal is not None and self._reached(*self._goal):
            self._passes += 1
            enough = link.comparison.equal or self._passes >= _PASSES_MIN
            self._goal, self._compared = None, link.comparison.finished
            if enough and not link.unfinished:
                self.finished = True
                if self._progress:
                    self._progress(link.taken + link.sent, link.taken + link.sent)
                return self.gossip.stop(now)
            link.unfinished = False
            compare.restart(state, link)
            return self.gossip.tick(now)
        if now >= self._moved_at + self._timeout:
            state.close(link, "timeout", f"nothing moved for {self._timeout:g} s")
            return self.gossip.stop(now)
        return []

    def _reached(self, offers: list[Offer], positions: dict[Chain, int]) -> bool:
        link, heads = self.link, self.gossip.state.heads
        if link.gap_scan.asked or any(link.awaits(o) and o.problem is None for o in offers):
            return False
        for head, entries in link.lacks.items():
            if head.chain in positions and head.chain not in link.rejected:
                past = entries > 0 and head.position - entries >= positions[head.chain]
                stuck = any(o.problem for o in link.offers.get(head.chain, {}).values())
                if not (past and len(heads.of(head.chain)) == 1) and not (stuck and not entries):
                    return False
        return True

    def _report(self, now: float) -> None:
        link = self.link
        moved = (link.taken + link.sent, link.filled)
        if moved == self._moved:
            return
        self._moved, self._moved_at = moved, now
        if self._progress:
            left = entries_offered(self.gossip.state, link) + sum(link.lacks.values())
            self._progress(moved[0], moved[0] + left)


def run_in_process(one_shot: OneShotSync, other: Log, random: Random) -> None:
    """Pass a sync's frames to another log directly. Its clock starts at 0, and skips waits."""
    caller, server, now = one_shot.gossip, Gossip(other, random, settings=Settings(dials=0)), 0.0
    theirs, _ = server.accept(caller.state.key, now)
    mine = one_shot.link.number
    queue = deque((server, theirs, action) for action in caller.connected(mine, other.key, now))

    def post(sender: Gossip, actions: list[Action]) -> None:
        if sender is caller:
            queue.extend((server, theirs, action) for action in actions + one_shot.advance(now))
        else:
            queue.extend((caller, mine, action) for action in actions)

    while queue or not one_shot.link.closed:
        if not queue:
            now = max(now, min(one_shot.wake_at, server.wake_at))
            post(server, server.tick(now))
            post(caller, caller.tick(now))
            continue
        receiver, link, action = queue.popleft()
        if isinstance(action, Send):
            post(receiver, receiver.receive(link, frames.encode(action.message), now))
        elif isinstance(action, Close):
            post(receiver, receiver.disconnected(link, now))
