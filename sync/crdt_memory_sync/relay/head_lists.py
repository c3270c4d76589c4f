"""Naming a space's heads in a few bytes, however many authors it has.

A space's readers see the same lists of heads go by. So a sender names its own by a digest, and
spells out only the authors in which it differs from a recent one. A reader that missed that one
may hold the very same heads. If not, it learns nothing from the message.
"""

from itertools import islice

import msgpack

from ..heads import Heads, fingerprint
from .messages import REPORTED_HEADS_MAX, HeadList, Listed

_KEPT_MAX = 64  # A message may be overtaken by others, while its sender publishes it.
_RECENT_MAX = 4  # Only these are referred to, or kept between runs.


class HeadLists:
    def __init__(self, heads: Heads) -> None:
        self._heads = heads
        self._seen: dict[str, dict[bytes, Listed]] = {}  # By space and digest, the latest last.

    def own(self, space: str) -> Listed:
        heads = self._heads.in_space(space).heads("")[:REPORTED_HEADS_MAX]
        return tuple(sorted(head[1:] for head in heads))

    def shorten(self, space: str, *, whole: bool = False) -> HeadList:
        """This agent's own heads."""
        listed, recent = self.own(space), self._recent(space)
        digest = _digest(listed)
        if whole or not recent:
            return HeadList(digest, None, listed)
        base = digest if digest in recent else next(iter(recent))
        authors = {author for author, _, _ in set(listed) ^ set(recent[base])}
        changed = tuple(head for head in listed if head[0] in authors)
        if _apply(recent[base], changed) != listed:
            return HeadList(digest, None, listed)
        return HeadList(digest, base, changed)

    def expand(self, space: str, short: HeadList, *, public: bool = True) -> Listed | None:
        """None if it refers to a list that is unknown here. `public`: all readers were sent it."""
        seen = self._seen.setdefault(space, {})
        listed = seen.get(short.digest)
        if listed is None:
            listed = _apply(seen.get(short.base or b"", ()), short.changed)
            if _digest(listed) != short.digest:
                listed = self.own(space)
            if _digest(listed) != short.digest or len(listed) > REPORTED_HEADS_MAX:
                return None
        if public:
            seen.pop(short.digest, None)
            seen[short.digest] = listed
            if len(seen) > _KEPT_MAX:
                del seen[next(iter(seen))]
        return listed

    def save(self) -> dict[str, list[Listed]]:
        return {space: list(self._recent(space).values())[::-1] for space in self._seen}

    def load(self, saved: dict[str, list[Listed]]) -> None:
        self._seen = {space: {_digest(one): one for one in saved[space]} for space in saved}

    def _recent(self, space: str) -> dict[bytes, Listed]:
        """The latest first."""
        return dict(islice(reversed(self._seen.get(space, {}).items()), _RECENT_MAX))


def _apply(base: Listed, changed: Listed) -> Listed:
    authors = {author for author, _, _ in changed}
    return tuple(sorted([*(head for head in base if head[0] not in authors), *changed]))


def _digest(listed: Listed) -> bytes:
    return fingerprint([msgpack.packb(listed)])
