"""The guard in awaitable form. It names `View`, which imports `aio`, so it stands apart."""

from crdt_memory._guard.verbs import Guard

from .loops import Awaiting, twin


class AsyncGuard(Awaiting[Guard]):
    """`memory.aio.guard`."""

    scan = twin(Guard.scan)
    alerts = twin(Guard.alerts)
    dismiss = twin(Guard.dismiss)
    claims = twin(Guard.claims)
    publish = twin(Guard.publish)
    trial = twin(Guard.trial)
    quarantine = twin(Guard.quarantine)
    orders = twin(Guard.orders)
    release = twin(Guard.release)
