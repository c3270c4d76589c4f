"""The errors a caller can meet. Each message names the cause and, after `hint:`, the fix."""


class CrdtMemoryError(Exception):
    """The base of every error that crdt-memory raises on purpose."""


class Invalid(CrdtMemoryError):
    """An argument, file or message is not what it must be."""


class Denied(CrdtMemoryError):
    """This agent or view may not do that."""


class NotFound(CrdtMemoryError):
    """There is no such claim, agent, order, file or replica."""


class LimitExceeded(CrdtMemoryError):
    """Something is larger than a documented limit."""


class Timeout(CrdtMemoryError):
    """A peer, or another process, did not answer in time."""


class StorageError(CrdtMemoryError):
    """The replica's files are damaged, or the disk refused a read or write."""
