"""What `compact` returns."""

from dataclasses import dataclass

from crdt_memory._store.records import Report


@dataclass(frozen=True, slots=True, kw_only=True)
class CompactReport(Report):
    """What a compaction did, or would do. Only an admin's drops anything."""

    ops: int  # The dead ops that its checkpoints drop.
    entries: int  # The entries that held nothing else.
    dead_bytes: int  # What those take in a delta.
    size_before: int  # Of the store, in bytes.
    size_after: int  # In a dry run, the same.
    dry_run: bool

    @property
    def ok(self) -> bool:
        return True
