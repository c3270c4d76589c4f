"""Agents with clocks of the test's choosing, and entries that no honest agent would sign."""

import itertools
import os
import subprocess
from hashlib import sha256

import msgpack

from crdt_memory import Memory
from crdt_memory._store.arguments import instant
from crdt_memory._store.replica import World
from crdt_memory_integrity.entry import ERASABLE, sign_entry


def set_clock(memory, moment):
    """Start the agent's clock at `moment`. It ticks once each time it is read."""
    ticks = itertools.count(instant("moment", moment))
    memory._replica.world = World(now=lambda: next(ticks))


def payload(body, flag=ERASABLE):
    return flag + os.urandom(16) + msgpack.packb(body)


def forge(memory, payloads, *, space="shared", **changes):
    """The agent's next entry, signed with no check on what it holds, and not stored."""
    replica = memory._replica
    with replica.db.read():
        heads = replica.log.heads(space, replica.key.public)
        grants = replica.authority().grants.values()
    fields = {
        "fleet": replica.fleet,
        "space": space,
        "grant": next(grant.id for grant in grants if grant.key == replica.key.public),
        "position": heads[0].position + 1 if heads else 0,
        "parent": heads[0].hash if heads else None,
        "time": replica.world.now(),
    }
    return sign_entry(replica.key, payloads, **{**fields, **changes})


def as_delta(*entries):
    raws = [entry if isinstance(entry, bytes) else entry.encode() for entry in entries]
    body = b"crdt-memory delta 1\n" + b"".join(len(raw).to_bytes(4) + raw for raw in raws)
    return body + sha256(body).digest()


def entries_of(memory: Memory, space="shared"):
    replica = memory._replica
    with replica.db.read():
        numbers = replica.db.rows("SELECT n FROM entries WHERE space = ? ORDER BY n", space)
        return [replica.log.entry(n) for (n,) in numbers]


def files_holding(directory, word):
    """Read by another process: closing a handle here would drop this one's SQLite locks."""
    found = subprocess.run(["grep", "-rlai", word, str(directory)], capture_output=True, text=True)
    assert found.returncode in (0, 1), found.stderr
    return found.stdout.split()
