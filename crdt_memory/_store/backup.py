"""A copy of a running replica: one snapshot of its store, and the key that the snapshot names."""

import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import apsw

from crdt_memory._errors import Invalid, StorageError

from . import arrivals, directory, opening
from .connection import REPAIR_HINT, translate
from .replica import Replica


def backup(replica: Replica, target: Path) -> None:
    """The copy is made beside the target, and takes its name only once it is whole and flushed."""
    _refuse_existing(target)
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=target.parent, prefix=".backup-"))
        try:
            _copy(replica, draft)
            _refuse_existing(target)
            draft.rename(target)  # This replaces nothing but an empty directory.
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        directory.sync_directory(target.parent)
    except OSError as error:
        raise directory.unusable(target, error) from None


def _refuse_existing(target: Path) -> None:
    if os.path.lexists(target):
        raise Invalid(
            f"{target} exists, and a backup replaces nothing.\n"
            "hint: name a new directory, such as one with the date in it."
        )


def _copy(replica: Replica, draft: Path) -> None:
    db, location = replica.db, directory.database_path(draft)
    with closing(apsw.Connection(location)) as copy:
        with db.read():
            now = replica.world.now()  # Before the snapshot, which the next line takes.
            fleet, agent, _ = opening.read_state(db)
            # Another process may have rotated the key.
            key = opening.key_of(agent, replica.key, replica.path)
            try:
                with copy.backup("main", db.sql, "main") as copying:
                    copying.step()
            except (apsw.FullError, apsw.IOError) as error:
                raise translate(error, str(draft.parent)) or error from None
        try:
            (verdict,) = copy.execute("PRAGMA quick_check(1)").fetchall()[0]
            arrivals.note_backup(copy, now)
        except apsw.CorruptError as error:
            verdict = str(error)
        except (apsw.FullError, apsw.IOError) as error:
            raise translate(error, str(draft.parent)) or error from None
    if verdict != "ok":
        raise StorageError(
            f"The store {db.location} is damaged, so no backup was made.\n{REPAIR_HINT}"
        )
    directory.write_key(draft / directory.KEY_FILE, key)
    directory.record_fleet(draft, fleet)
