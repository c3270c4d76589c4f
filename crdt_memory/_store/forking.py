"""Closing, in a forked child, the connections that it inherits.

A child holds none of its parent's file locks, but SQLite believes that it does, even for a new
connection to the same file. The parent could then delete a write-ahead log that the child is using.
"""

import os
from typing import TYPE_CHECKING
from weakref import WeakSet

import apsw

if TYPE_CHECKING:
    from .database import Database

_open: "WeakSet[Database]" = WeakSet()
_paused: "list[Database]" = []


def guard(db: "Database") -> None:
    _open.add(db)


def release(db: "Database") -> None:
    _open.discard(db)


def _pause() -> None:
    """Wait for transactions to end: closing in the middle of one would undo it for the parent."""
    for db in list(_open):
        db.lock.acquire()
        _paused.append(db)
        db.release()


def _resume() -> None:
    while _paused:
        _paused.pop().lock.release()


def _abandon() -> None:
    for db in list(_open):
        db.sql.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        db.close()
    _resume()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_pause, after_in_parent=_resume, after_in_child=_abandon)
