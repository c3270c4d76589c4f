"""How one reader's reports compare with this replica. Only spaces that changed are recounted."""

from ..log import Confirmed, PeerStatus
from .delivery import DeliveryTracker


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
