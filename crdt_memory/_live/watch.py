"""`Watch`: a view's changes, as they come."""

import threading
import time
from collections import deque
from math import inf
from typing import Self

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import Invalid
from crdt_memory._store import arguments
from crdt_memory._store.arguments import Duration

from .exposure import streamed
from .feed import Feed
from .notifier import POLL_SECONDS, ChangeNotifier
from .records import Change


class Watch:
    """Iterate it to wait for each change, or `poll` it. It ends when it or its memory closes.

    It reads the log when asked, so a slow reader holds up no writer and misses nothing.
    """

    def __init__(self, viewpoint: Viewpoint, since: str | None, subject: str | None) -> None:
        self._viewpoint = viewpoint
        self._feed = Feed(viewpoint, since, subject)
        self._notifier = viewpoint.replica.service(ChangeNotifier)
        self._lock = threading.Lock()
        self._ready: deque[Change] = deque()
        self._cursor = self._feed.start
        self._closed = False

    @property
    def cursor(self) -> str:
        """Where a new watch would go on from: just after the last change handed out."""
        return self._cursor

    @property
    def closed(self) -> bool:
        """Whether the watch or its memory has been closed."""
        return self._closed or self._notifier.closed

    def poll(self, timeout: Duration | None = 0) -> list[Change]:
        """The next page of changes, waiting up to `timeout` for one. None waits without limit.

        An empty list means that there are none for now, or that the watch is closed.
        """
        self._wait(time.monotonic() + seconds_in(timeout))
        return self._take(inf)

    def close(self) -> None:
        """End the watch, and wake any thread that waits on it."""
        self._closed = True
        self._notifier.notify()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Change:
        while not self.closed:
            self._wait(inf)
            if changes := self._take(1):
                return changes[0]
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait(self, deadline: float) -> None:
        notified = threading.Event()
        with self._notifier.waking(notified.set):
            while not self._fill() and (left := deadline - time.monotonic()) > 0:
                notified.wait(min(left, POLL_SECONDS))
                notified.clear()

    def _fill(self) -> bool:
        """Read on to the next change or to the end. True if there is no reason to wait."""
        with self._lock:
            more = True
            while more and not self._ready and not self.closed:
                try:
                    changes, more = self._feed.read()
                except Invalid:
                    if not self.closed:
                        raise
                else:
                    self._ready.extend(changes)
            return bool(self._ready) or self.closed

    def _take(self, most: float) -> list[Change]:
        """Hand out what is ready. It does not wait, so an event loop can call it."""
        taken: list[Change] = []
        while len(taken) < most and not self.closed:
            try:
                taken.append(self._ready.popleft())
            except IndexError:
                break
            self._cursor = taken[-1].cursor
        streamed(self._viewpoint, [change.claim for change in reversed(taken) if change.claim])
        return taken


def seconds_in(timeout: Duration | None) -> float:
    if timeout is None or timeout == inf:
        return inf
    return arguments.seconds("timeout", timeout, may_be_zero=True)
