"""A lease in awaitable form."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, Self

from crdt_memory._errors import Invalid
from crdt_memory._leases.lease import Lease

from .loops import entered, twin


class AsyncLease:
    """What `view.aio.lease` gives: await it, or use `async with`. `held` and `holder` are plain."""

    renew = twin(Lease.renew)
    release = twin(Lease.release)

    def __init__(self, take: Callable[[], Lease]) -> None:
        self._take = take
        self._lease: Lease | None = None

    @property
    def name(self) -> str:
        return self._blocking.name

    @property
    def held(self) -> bool:
        return self._blocking.held

    @property
    def holder(self) -> str | None:
        return self._blocking.holder

    def __bool__(self) -> bool:
        return self.held

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        if self._lease is None:
            # Only a failure or a cancellation leaves this block with the lease to be released.
            async with entered(self._take_on_trial) as self._lease:
                pass
        return self

    async def __aexit__(self, *_: object) -> None:
        async with entered(lambda: self._blocking):  # It is left even under a cancellation.
            pass

    @contextmanager
    def _take_on_trial(self) -> Iterator[Lease]:
        lease = self._take()
        try:
            yield lease
        except BaseException:
            lease.release()
            raise

    @property
    def _blocking(self) -> Lease:
        if self._lease is None:
            raise Invalid(
                "This lease has not been asked for.\nhint: `await` it, or use `async with`."
            )
        return self._lease
