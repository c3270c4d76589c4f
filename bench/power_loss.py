"""Simulated power cuts: python -m bench.power_loss [--trials 200]

A VFS under SQLite remembers each file as it was when last flushed, and every write since. At a
random write or flush, the power is cut: each file becomes its flushed bytes plus none, some or all
of the later writes, torn at sectors and in any order. The replica is then opened from those files.

The workload starts with the first `open`, and has checkpoints, an erasure and a reopening. The key
and the `fleet` file are not written through SQLite, and are taken as they stand.
"""

import argparse
import shutil
import tempfile
from collections import Counter, defaultdict
from itertools import count, pairwise
from pathlib import Path
from random import Random
from unittest.mock import patch

import apsw

from crdt_memory import CrdtMemoryError, Memory
from crdt_memory._store.connection import Connection

SECTOR_BYTES = 512
CUTS_PER_RUN = 10
WRITES = 24
MODES = ("durable", "default", "no flushing")


class Disk(apsw.VFS):
    """The default VFS while it is entered. `on_event` is called before each write and flush."""

    def __init__(self, on_event):
        super().__init__("power-loss", "", makedefault=True)
        self.flushed = defaultdict(bytes)
        self.unflushed = defaultdict(list)  # (offset, bytes), or (size, None) to truncate.
        self.on_event = on_event

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unregister()

    def xOpen(self, name, flags):
        return File(self, name, flags)

    def xDelete(self, name, syncdir):
        self.change(name, 0, None)
        super().xDelete(name, syncdir)
        if syncdir:
            self.flush_directory()

    def flush_directory(self):
        """Until this, a cut can bring a deleted file back."""
        for name in [name for name in self.unflushed if name and not Path(name).exists()]:
            self.flush(name)

    def change(self, name, offset, data):
        self.on_event()
        self.unflushed[name].append((offset, data))

    def flush(self, name):
        self.on_event()
        self.flushed[name] = applied(self.flushed[name], self.unflushed.pop(name, []))

    def after_a_cut(self, random):
        """Each file's name and bytes."""
        for name in sorted(filter(None, {*self.flushed, *self.unflushed})):
            share, changes = random.choice([0, random.random(), 0.98, 1]), self.unflushed[name]
            if random.random() < 0.5:
                changes = [piece for change in changes for piece in sectors(*change)]
            kept = [change for change in changes if random.random() < share]
            if random.random() < 0.5:
                random.shuffle(kept)
            yield Path(name).name, applied(self.flushed[name], kept)


class File(apsw.VFSFile):
    def __init__(self, disk, name, flags):
        super().__init__(BASE_VFS, name, flags)
        self._disk = disk
        self._is_new_journal = flags[0] & (apsw.SQLITE_OPEN_WAL | apsw.SQLITE_OPEN_MAIN_JOURNAL)
        self._name = name.filename() if isinstance(name, apsw.URIFilename) else name

    def xWrite(self, data, offset):
        self._disk.change(self._name, offset, bytes(data))
        super().xWrite(data, offset)

    def xTruncate(self, size):
        self._disk.change(self._name, size, None)
        super().xTruncate(size)

    def xSync(self, flags):
        self._disk.flush(self._name)
        if self._is_new_journal:  # As SQLite's own VFS does, the first time.
            self._is_new_journal = False
            self._disk.flush_directory()


BASE_VFS = apsw.vfs_names()[0]


def sectors(offset, data):
    if data is None:
        return [(offset, None)]
    edges = [0, *range(-offset % SECTOR_BYTES or SECTOR_BYTES, len(data), SECTOR_BYTES), len(data)]
    return [(offset + start, data[start:end]) for start, end in pairwise(edges)]


def applied(content, changes):
    content = bytearray(content)
    for offset, data in changes:
        content += bytes(max(offset - len(content), 0))
        content[offset : None if data is None else offset + len(data)] = data or b""
    return bytes(content)


def work(path, durable, acknowledged):
    for half in (range(WRITES // 2), range(WRITES // 2, WRITES)):
        with Memory.open(path, durable=durable) as memory:
            memory._replica.db.rows("PRAGMA wal_autocheckpoint = 60")
            for n in half:
                memory.believe(f"customer-{n}", "note", "word " * (n % 5 * 300 + 1))
                acknowledged.append(f"customer-{n}")
                if n == 7:
                    memory.erase(claim=memory.remember("a secret").id)


def run(folder, mode, cuts, random):
    """Returns how many events there were, and for each cut its folder and what was acknowledged."""
    events, acknowledged, taken = count(), [], []

    def on_event():
        if (event := next(events)) in cuts:
            copy = folder / f"cut-{event}"
            shutil.copytree(folder / "live", copy, ignore=shutil.ignore_patterns("replica.db*"))
            for name, content in disk.after_a_cut(random):
                (copy / name).write_bytes(content)
            taken.append((copy, set(acknowledged)))

    def never_flush(connection, _):
        connection.sql.execute("PRAGMA synchronous = OFF")

    set_durable = never_flush if mode == "no flushing" else Connection.set_durable
    with Disk(on_event) as disk, patch.object(Connection, "set_durable", set_durable):
        work(folder / "live", mode == "durable", acknowledged)
    return next(events), taken


def outcome(path, acknowledged):
    try:
        with Memory.open(path) as memory:
            if not memory.verify():
                return "damaged"
            held = {belief.subject for belief in memory.beliefs()}
            memory.believe("after", "the", "cut")
    except CrdtMemoryError:
        return "damaged"
    return "whole" if acknowledged <= held else "lost writes"


def trials(mode, wanted, seed=0):
    random, outcomes = Random(seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        events, _ = run(Path(folder), mode, (), random)
    while (left := wanted - outcomes.total()) > 0:
        with tempfile.TemporaryDirectory() as folder:
            cuts = random.sample(range(events), min(left, CUTS_PER_RUN))
            outcomes.update(outcome(*cut) for cut in run(Path(folder), mode, cuts, random)[1])
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    wanted = parser.parse_args().trials
    for mode in MODES:
        print(f"{mode}: {dict(trials(mode, wanted))}")
