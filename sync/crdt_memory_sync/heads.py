"""A replica's heads, arranged so that two replicas can find where theirs differ.

Each head has a sort key: a tag of its chain, then its hash. The heads whose keys share a prefix
form a range. Equal heads mean equal logs, since each entry names its parent by hash.
"""

from bisect import bisect_left
from collections.abc import Iterable
from hashlib import sha256

from .log import Chain, Head, Spaces
from .messages import FINGERPRINT_BYTES


def fingerprint(hashes: Iterable[bytes]) -> bytes:
    return sha256(b"".join(hashes)).digest()[:FINGERPRINT_BYTES]


class Ranges:
    """The heads of some spaces at one moment."""

    def __init__(self, keyed: list[tuple[str, Head]]) -> None:
        self._keys = [key for key, _ in keyed]
        self._heads = [head for _, head in keyed]
        self._whole = fingerprint(head.hash for head in self._heads)

    def heads(self, prefix: str) -> list[Head]:
        keys = self._keys
        return self._heads[bisect_left(keys, prefix) : bisect_left(keys, prefix + "g")]

    def fingerprint(self, prefix: str) -> bytes:
        return fingerprint(head.hash for head in self.heads(prefix)) if prefix else self._whole


class Heads:
    """It grows with the number of authors and spaces, never with the number of entries."""

    def __init__(self) -> None:
        self._spaces: dict[str, dict[Chain, tuple[Head, ...]]] = {}
        self._all: set[Head] = set()
        self._ranges: dict[Spaces, Ranges] = {}
        self._space_ranges: dict[str, Ranges] = {}
        self._tags: dict[Chain, str] = {}

    def __contains__(self, head: Head) -> bool:
        return head in self._all

    def of(self, chain: Chain) -> tuple[Head, ...]:
        return self._spaces.get(chain[0], {}).get(chain, ())

    def top(self, chain: Chain) -> int:
        """The highest position held, or -1."""
        return max((head.position for head in self.of(chain)), default=-1)

    def count(self, space: str) -> int:
        return len(self.in_space(space).heads(""))

    def spaces(self) -> list[str]:
        return sorted(self._spaces)

    def replace(self, chain: Chain, heads: tuple[Head, ...]) -> None:
        if chain not in self._tags:
            self._tags[chain] = sha256(chain[1] + chain[0].encode()).hexdigest()[:16]
        self._all.difference_update(self.of(chain))
        self._all.update(heads)
        self._spaces.setdefault(chain[0], {})[chain] = heads
        self._space_ranges.pop(chain[0], None)
        self._ranges.clear()

    def within(self, spaces: Spaces) -> Ranges:
        if spaces not in self._ranges:
            self._ranges[spaces] = self._sort(self._spaces if spaces is None else spaces)
        return self._ranges[spaces]

    def in_space(self, space: str) -> Ranges:
        """Like `within`, but kept while other spaces change."""
        if space not in self._space_ranges:
            self._space_ranges[space] = self._sort([space])
        return self._space_ranges[space]

    def _sort(self, spaces: Iterable[str]) -> Ranges:
        keyed = [
            (self._tags[chain] + head.hash.hex(), head)
            for space in spaces
            for chain, heads in self._spaces.get(space, {}).items()
            for head in heads
        ]
        return Ranges(sorted(keyed))
