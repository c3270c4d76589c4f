"""The `crdt-memory` command: a thin layer over the public API."""

from .running import main

__all__ = ["main"]
