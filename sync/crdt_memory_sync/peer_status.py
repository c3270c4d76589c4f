"""Storing each peer's status, promptly but not on every message."""

from math import inf

from .announce import entries_offered
from .link import PeerLink
from .log import PeerStatus
from .state import ROUTINE, State

HEARTBEAT_SECONDS = 10
"""While a link is open, its record is never much older than this."""

_ENDED_MAX = 256


class StatusRecorder:
    def __init__(self, state: State) -> None:
        self._state = state
        self._last = -inf
        self._ended: list[PeerStatus] = []

    def due(self) -> float:
        state = self._state
        if state.status_changed:
            return self._last + state.settings.record_seconds
        any_open = any(link.open for link in state.links.values())
        return self._last + HEARTBEAT_SECONDS if any_open else inf

    def make_due(self) -> None:
        self._last = -inf

    def ended(self, link: PeerLink) -> None:
        """A stranger who calls leaves no record, or anyone could fill the table."""
        state = self._state
        routine = link.ending is not None and link.ending.reason in ROUTINE
        if link.open or (not routine and (link.dialled or link.key in state.control.names)):
            self._ended = [*self._ended[1 - _ENDED_MAX :], self._status(link)]
            state.status_changed = True
            if link.open:
                self.make_due()

    def record_if_due(self) -> None:
        state = self._state
        if state.now < self.due():
            return
        # A key may have several links, a dead one among them. The last heard has the last word.
        links = sorted(state.open_links(), key=lambda link: link.heard)
        statuses = self._ended + [self._status(link) for link in links]
        self._last, self._ended, state.status_changed = state.now, [], False
        if statuses:
            state.log.record(statuses)

    def _status(self, link: PeerLink) -> PeerStatus:
        state = self._state
        key = link.key if link.key in state.control.names else None
        if not link.open:
            return PeerStatus(key, link.dialled, problem=link.problem, outdated=link.outdated)
        compared = link.comparison.finished > 0
        refused, link.refused_recorded = link.refused - link.refused_recorded, link.refused
        return PeerStatus(
            key,
            link.address,
            connected=None if state.address is None else not link.closed,
            silence=state.now - link.heard,
            ahead=entries_offered(state, link) if compared else None,
            behind=sum(link.lacks.values()) if compared else None,
            holds=link.confirmed,
            problem=link.problem,
            refused=refused,
            outdated=link.outdated,
            clock_skew=link.clock_skew,
        )
