"""Closing, in a forked child, the connections that it inherits.

A child holds none of its parent's file locks, but SQLite believes that it does, even for a new
connection to the same file. The parent could then delete a write-ahead log that the child is using.
"""

import os
from typing import Protocol
from weakref import WeakSet


class _Database(Protocol):
    def pause(self) -> None: ...
    def resume(self) -> None: ...
    def close(self, *, checkpoint: bool) -> None: ...


_open: WeakSet[_Database] = WeakSet()
_paused: list[_Database] = []


def guard(db: _Database) -> None:
    _open.add(db)


def release(db: _Database) -> None:
    _open.discard(db)


def _pause() -> None:
    """Wait for transactions to end: closing in the middle of one would undo it for the parent."""
    for db in list(_open):
        db.pause()
        _paused.append(db)


def _resume() -> None:
    while _paused:
        _paused.pop().resume()


def _abandon() -> None:
    for db in list(_open):
        db.close(checkpoint=False)
    _resume()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause, after_in_parent=_resume, after_in_child=_abandon)
