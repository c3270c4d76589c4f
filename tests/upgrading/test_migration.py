"""A store that a process of 0.1.0 has just made, opened by this release."""

import signal
import subprocess
import sys

HISTORY = (
    "[memory.believe(f'account-{n % 40}', 'plan', n, origin=f'tool:{n % 3}') for n in range(200)]",
    "memory.retract(memory.believe('acme', 'seats', 4))",
    "memory.erase(claim=memory.remember('A secret about peanuts'))",
    "memory.view(user='dana').remember('Allergic to peanuts')",
    "memory.fleet.alias('account-1', 'account-2')",
    "memory.fleet.revoke(memory.fleet.admit(Memory.new_key(memory.path.with_name('kit'))))",
)
KILLED_AT_AN_ENTRY = """
import itertools, os, signal, sys
from crdt_memory import Memory
from crdt_memory._store.fold import Fold

def add(fold, *args, add=Fold.add, count=itertools.count(1), **options):
    added = add(fold, *args, **options)
    if next(count) == int(sys.argv[2]):
        fold._db.sql.cache_flush()  # As a larger store would, it has written to disk by now.
        os.kill(os.getpid(), signal.SIGKILL)
    return added

Fold.add = add
Memory.open(sys.argv[1])
"""


def test_the_answers_stay_the_same_even_if_migrating_is_killed(start):
    old = start("intake", old=True)
    for step in HISTORY:
        old(f"bool({step})")
    before = old("answers()")
    assert (len(before[1]), before[-1]) == (39, True)
    for entry in (100, old("memory.verify().entries")):
        command = [sys.executable, "-c", KILLED_AT_AN_ENTRY, old.path, str(entry)]
        assert subprocess.run(command, check=False).returncode == -signal.SIGKILL
        assert old("answers()") == before

    new = start("intake", old=False)
    assert new("answers()") == before
    for call in ("write()", "memory.get('account-1', 'plan')", "memory.recall('peanuts')"):
        assert "upgrade crdt-memory" in old.error(call), call
    assert "upgrade crdt-memory" in old.error("Memory.open(memory.path)")
    assert new("answers()") == before
