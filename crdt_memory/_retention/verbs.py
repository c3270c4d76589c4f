"""`Memory.compact`."""

from crdt_memory._store.records import Progress
from crdt_memory._store.replica import Replica

from .compaction import compact
from .records import CompactReport


class RetentionVerbs:
    _replica: Replica

    def compact(self, *, dry_run: bool = False, progress: Progress | None = None) -> CompactReport:
        """Drop dead history, and give the disk back. Others can go on reading and writing.

        On an admin it signs a checkpoint for each space that `fleet.retain` names, and every
        replica then drops what that lists, for good. On any replica it shrinks the file.
        """
        return compact(self._replica, bool(dry_run), progress)
