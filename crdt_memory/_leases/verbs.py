"""A view's verb for leases."""

import time
from contextlib import suppress

from crdt_memory._beliefs.viewpoint import Viewpoint
from crdt_memory._errors import CrdtMemoryError, Timeout
from crdt_memory._store import arguments
from crdt_memory_sync.backoff import next_wait

from .catching_up import catch_up
from .contender import Contender, Need
from .lease import Lease

_UNDECIDED_SECONDS = 10  # How long it waits for other bids to be taken up or withdrawn.
_BIDDING_SECONDS_MAX = 45
_FIRST_PAUSE_SECONDS = 0.002
_LONGEST_PAUSE_SECONDS = 0.05


class LeaseVerbs:
    _viewpoint: Viewpoint

    def lease(self, name: str, *, ttl: arguments.Duration) -> Lease:
        """Try to become the one who works on `name`, for `ttl`. Check `.held`: it does not queue.

        Only one holds it among the processes on this replica, and the serving agents that can
        reach each other. Across a partition each side may. It blocks no write.
        """
        contender = Contender(self._viewpoint, name, ttl)
        try:
            _contend(contender)
        except BaseException:
            with suppress(CrdtMemoryError):
                contender.release()
            raise
        return Lease(contender)


def _contend(contender: Contender) -> None:
    pause, paused, deadline = 0.0, 0.0, time.monotonic() + _BIDDING_SECONDS_MAX
    for need in contender.contend():
        if time.monotonic() >= deadline:
            raise Timeout(
                f"After {_BIDDING_SECONDS_MAX} s, the lease on {contender.name!r:.80} is not"
                " decided.\nhint: agents are answering slowly; see `drift`, and try again."
            )
        if need is Need.CATCH_UP:
            catch_up(contender.viewpoint.replica, contender.viewpoint.space)
            continue
        # A simulation's time stands still during a call.
        if paused >= _UNDECIDED_SECONDS or contender.viewpoint.replica.path is None:
            contender.release()
            return
        pause = next_wait(pause, _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS, factor=1.5)
        paused += pause
        time.sleep(pause)
