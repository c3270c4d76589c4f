"""Reading several topics as one sequence, so that a secret or a grant precedes what needs it."""

from collections.abc import AsyncIterator, Callable

from .jetstream import JetStream

_NUMBERS_MAX = 8


class MergedTopics:
    """Lives for one connection and one stream, and only moves forward."""

    def __init__(self, stream: JetStream, topics: Callable[[], tuple[str, ...] | None]) -> None:
        """`topics` is asked after each frame, which may change its answer. None is every frame."""
        self._stream = stream
        self._topics = topics
        self._next: dict[str, tuple[int, bytes]] = {}  # By topic: a frame fetched before its turn.

    async def frames(self, after: int, last: int) -> AsyncIterator[tuple[int, bytes]]:
        """`last` must be stored already, or a topic with no frame might yet get one before it."""
        ended: set[str] = set()
        while after < last:
            if (topics := self._topics()) is None:
                numbers = range(after + 1, min(after + _NUMBERS_MAX, last) + 1)
                async for found in self._stream.numbered(numbers):
                    yield found
                after = numbers[-1]
                continue
            ahead = self._next = {t: one for t, one in self._next.items() if one[0] > after}
            asked = [topic for topic in topics if topic not in ahead and topic not in ended]
            ahead |= await self._stream.following(asked, after)
            ended.update(topic for topic in asked if topic not in ahead)
            first = min((ahead[topic] for topic in topics if topic in ahead), default=None)
            if first is None or first[0] > last:
                return
            yield first
            after = first[0]
