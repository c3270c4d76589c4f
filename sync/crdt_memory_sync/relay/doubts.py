"""Members whose word about the stream is not taken, for a while.

At level 2 an agent seals with a secret that another made, and believes another's notice of a
backfill. It can check neither. So if a reader then misses entries, the repair does without those
on whom it last relied, and no member can keep a reader from being sent what it lacks.
"""

from math import inf

_DOUBT_SECONDS = 600  # Longer than the longest wait between repairs.
_RELIED_MAX = 2  # A secret's maker, and a backfill's sender.
_DOUBTED_MAX = 8  # If a reader refuses entries whoever sends them, it is no use to doubt everyone.


class Doubts:
    def __init__(self, own_key: bytes) -> None:
        self._own_key = own_key
        self._relied: dict[str, list[bytes]] = {}
        self._until: dict[str, dict[bytes, float]] = {}

    def relied_on(self, space: str, member: bytes) -> None:
        if member != self._own_key:
            others = [one for one in self._relied.get(space, ()) if one != member]
            self._relied[space] = [*others, member][-_RELIED_MAX:]

    def on_loss(self, space: str, now: float) -> None:
        doubted = [one for one in self._until.get(space, {}).items() if one[1] > now]
        doubted += [(member, now + _DOUBT_SECONDS) for member in self._relied.pop(space, ())]
        self._until[space] = dict(doubted[-_DOUBTED_MAX:])

    def is_doubted(self, space: str, member: bytes, now: float) -> bool:
        return now < self._until.get(space, {}).get(member, -inf)
