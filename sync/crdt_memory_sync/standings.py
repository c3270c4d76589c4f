"""Writing down how each peer stands, promptly but not on every message."""

from math import inf

from .announce import entries_offered
from .link import Link
from .log import Standing
from .state import ROUTINE, State

HEARTBEAT_SECONDS = 10
"""While a link is open, its record is never much older than this."""

_ENDED_MAX = 256


class Recorder:
    def __init__(self, state: State) -> None:
        self._state = state
        self._last = -inf
        self._ended: list[Standing] = []

    def due(self) -> float:
        state = self._state
        if state.drifted:
            return self._last + state.settings.record_seconds
        any_open = any(link.open for link in state.links.values())
        return self._last + HEARTBEAT_SECONDS if any_open else inf

    def hurry(self) -> None:
        self._last = -inf

    def ended(self, link: Link) -> None:
        """A stranger who calls leaves no record, or anyone could fill the table."""
        state = self._state
        routine = link.ending is not None and link.ending.reason in ROUTINE
        if link.open or (not routine and (link.dialled or link.key in state.control.names)):
            self._ended = [*self._ended[1 - _ENDED_MAX :], self._standing(link)]
            state.drifted = True
            if link.open:
                self.hurry()

    def record_if_due(self) -> None:
        state = self._state
        if state.now < self.due():
            return
        # A key may have several links, a dead one among them. The last heard has the last word.
        links = sorted(state.open_links(), key=lambda link: link.heard)
        standings = self._ended + [self._standing(link) for link in links]
        self._last, self._ended, state.drifted = state.now, [], False
        if standings:
            state.log.record(standings)

    def _standing(self, link: Link) -> Standing:
        state = self._state
        key = link.key if link.key in state.control.names else None
        if not link.open:
            return Standing(key, link.dialled, problem=link.problem)
        compared = link.comparison.finished > 0
        refused, link.refused_recorded = link.refused - link.refused_recorded, link.refused
        return Standing(
            key,
            link.address,
            connected=None if state.address is None else not link.closed,
            silence=state.now - link.heard,
            ahead=entries_offered(state, link) if compared else None,
            behind=sum(link.lacks.values()) if compared else None,
            holds=tuple(one for hashes in link.confirmed.values() for one in hashes),
            problem=link.problem,
            refused=refused,
        )
