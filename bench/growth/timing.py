"""CPU time of all the process's threads, and a check that the timed call did its job."""

import gc
from statistics import median
from time import process_time

REPEATS_MIN = 3
REPEATS_MAX = 21
ENOUGH_SECONDS = 2


def once(call):
    """The seconds that a call took, and its result."""
    gc.collect()  # The set-up's garbage is not the call's.
    start = process_time()
    result = call()
    return process_time() - start, result


def repeated(call, repeats=REPEATS_MAX):
    """The median seconds of `call(1)`, `call(2)` and so on, and the last result.

    `call(0)` warms the caches, and is not timed. A slow call is repeated less often.
    """
    call(0)
    gc.collect()
    took = []
    for turn in range(1, repeats + 1):
        start = process_time()
        result = call(turn)
        took.append(process_time() - start)
        if turn >= REPEATS_MIN and sum(took) > ENOUGH_SECONDS:
            break
    return median(took), result


def require(condition, what):
    if not condition:
        raise RuntimeError(f"A wrong answer makes the timing worthless. Expected {what}.")
