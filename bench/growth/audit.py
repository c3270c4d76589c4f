"""Audits. Each function fills an empty memory to size n, and returns the CPU seconds of a call."""

from .filling import address, customer_claims, in_batches
from .timing import once, require

LIVE_KEYS = 100


def _as_of_now(memory, subject, wanted):
    version = memory.version()
    memory.believe(subject, "address", "moved")
    seconds, past = once(lambda: memory.as_of(version))
    with past:
        require(past.get(subject, "address").value == wanted, "the earlier address")
    return seconds


def as_of_live(memory, n, batch_writes):
    customer_claims(memory, n, batch_writes=batch_writes)
    return _as_of_now(memory, "customer-1", address(1))


def _rewrite(memory, n):
    in_batches(memory, n, lambda batch, i: batch.believe(f"key-{i % LIVE_KEYS}", "address", i))


def as_of_dead(memory, n):
    _rewrite(memory, n)
    return _as_of_now(memory, f"key-{(n - 1) % LIVE_KEYS}", n - 1)
