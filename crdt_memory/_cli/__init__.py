"""The `crdt-memory` command: a thin layer over the public API."""

import gc
import sys
from collections.abc import Sequence

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    tokens = list(sys.argv[1:] if argv is None else argv)
    owns_process = argv is None
    if owns_process:  # What is imported lasts as long as the process, so need not be traced.
        gc.disable()
    from .running import app_of, run

    app = app_of(tokens)
    if owns_process:
        gc.freeze()
        gc.enable()
    return run(app, tokens)
