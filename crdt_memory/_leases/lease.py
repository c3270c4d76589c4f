"""`Lease`: the handle that a contender keeps."""

import threading
from contextlib import suppress
from typing import Self

from crdt_memory._errors import CrdtMemoryError

from .contender import Contender


class Lease:
    """One attempt to take a lease, won or lost: check `held`. Leaving a `with` block releases it.

    Get one from `View.lease`. It is true while it is held, and is safe from any thread.
    """

    def __init__(self, contender: Contender) -> None:
        self._contender = contender
        self._lost = threading.Event()

    @property
    def name(self) -> str:
        """What it is a lease on."""
        return self._contender.name

    @property
    def held(self) -> bool:
        """Whether this handle holds it, as far as this replica knows. Once false, it stays so."""
        if not self._lost.is_set() and not self._contender.look()[0]:
            self._lost.set()
            # A hold that lost to an earlier one must not come back when that is released.
            with suppress(CrdtMemoryError), self._contender.viewpoint.replica.db.patience(0):
                self._contender.release()
        return not self._lost.is_set()

    @property
    def holder(self) -> str | None:
        """The name of the agent that holds it now, or is about to. None if it is free."""
        return self._contender.look()[1]

    def renew(self) -> bool:
        """Hold it for `ttl` from now. False if it has expired, was released or was lost."""
        if not self._lost.is_set() and self._contender.renew():
            return True
        self.release()
        return False

    def release(self) -> None:
        """Give it up. This is harmless if it is not held, and never ends another's hold."""
        self._lost.set()
        self._contender.release()

    def __bool__(self) -> bool:
        return self.held

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return f"<Lease {self.name!r}>"
