"""For commands that run until somebody stops them."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C or a service manager's SIGTERM leaves the block in good order, and is no failure."""
    if threading.current_thread() is not threading.main_thread():  # Only it gets signals.
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGTERM, before)
