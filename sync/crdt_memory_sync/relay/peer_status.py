"""How each reader's reports compare with this replica. Only spaces that changed are recounted."""

from collections.abc import Callable

from crdt_memory_integrity.names import CONTROL

from ..log import Confirmed, PeerStatus, outdated
from .clocks import ReportedClocks
from .delivery import DeliveryTracker
from .membership import Membership
from .messages import Report


class ReaderStatuses:
    def __init__(
        self, key: bytes, delivery: DeliveryTracker, members: Membership, clock: Callable[[], int]
    ) -> None:
        self.clocks = ReportedClocks()
        self._key = key
        self._delivery = delivery
        self._members = members
        self._clock = clock
        self._statuses: dict[bytes, ReaderStatus] = {}
        self._heard: set[bytes] = set()
        self._ahead: set[bytes] = set()
        self._outdated: set[bytes] = set()  # Members whose last report was 0.1's.
        self._polls = 0
        self._level = 1

    def on_report(self, sender: bytes, space: str, report: Report, sequence: int) -> None:
        self._heard.add(sender)
        self.clocks.on_report(sender, report.time, sequence, self._clock())
        if space == CONTROL:
            (self._outdated.discard if report.releases else self._outdated.add)(sender)

    def changed(self, level: int) -> list[PeerStatus]:
        """Of the members whose status may have changed since the last call."""
        heard, self._heard, time = self._heard, set(), self._clock()
        heard |= self._ahead if self._members.polls != self._polls else set()
        heard |= self._outdated if level != self._level else set()
        self._polls, self._level = self._members.polls, level
        found = [self._status(key, time) for key in sorted(heard) if key in self._members]
        self._ahead = (self._ahead - heard) | {one.key for one in found if one.key and one.ahead}
        return found

    def _status(self, key: bytes, time: int) -> PeerStatus:
        control, old = self._members.control, key in self._outdated
        if key not in self._statuses:
            self._statuses[key] = ReaderStatus(self._delivery, control.keys_of(self._key), key)
        refused = old and self._level > 1
        return (
            self._statuses[key]
            .at(time)
            ._replace(
                problem=outdated(control.names[key], self._level) if refused else None,
                outdated=old,
                clock_skew=self.clocks.skews.get(key),
            )
        )


class ReaderStatus:
    def __init__(self, delivery: DeliveryTracker, own_keys: list[bytes], reader: bytes) -> None:
        """`own_keys` are this agent's, oldest first."""
        self._delivery = delivery
        self._own_keys = own_keys
        self._reader = reader
        self._changed = delivery.watch()
        self._confirmed = Confirmed()
        self._ahead: dict[str, int] = {}
        self._behind: dict[str, int] = {}
        self._times: dict[str, int] = {}

    def at(self, time: int) -> PeerStatus:
        """`time` is in microseconds."""
        while self._changed:
            self._count(self._changed.pop())
        # A report's numbers are its sender's word, and must still fit a date and a column.
        silence = max(time - max([0, *self._times.values()]), 0) / 1e6
        ahead, behind = min(sum(self._ahead.values()), 2**62), sum(self._behind.values())
        return PeerStatus(self._reader, None, None, silence, ahead, behind, self._confirmed)

    def _count(self, space: str) -> None:
        delivery, heads = self._delivery, self._delivery.heads
        reads = self._reader in delivery.readers.get(space, ())
        report = delivery.holdings.get(space, {}).get(self._reader) if reads else None
        theirs = report.heads if report else {}
        mine = {head.author for head in heads.in_space(space).heads("")} if reads else set()
        leads = [
            max(theirs.get(author, ()), default=(-1,))[0] - heads.top((space, author))
            for author in mine | theirs.keys()
        ]
        self._ahead[space] = sum(lead for lead in leads if lead > 0)
        self._behind[space] = -sum(lead for lead in leads if lead < 0)
        self._times[space] = report.time if report else 0
        held: tuple[bytes, ...] = ()
        for key in self._own_keys:
            held = tuple(one for _, one in theirs.get(key, ())) or held
            if max(theirs.get(key, ()), default=(-1,))[0] < heads.top((space, key)):
                break
        self._confirmed.put(space, held)
