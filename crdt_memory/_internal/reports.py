"""The base of every report, and the callback of a long job."""

from crdt_memory._store.records import Progress, Report

__all__ = ["Progress", "Report"]
