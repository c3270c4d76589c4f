"""What a large membership, and a claim in an entry of its own, cost: python bench/members.py"""

import os
import tempfile
from pathlib import Path
from time import perf_counter

from crdt_memory import Memory
from crdt_memory_integrity.keys import SigningKey

MEMBERS = 10_000
CLAIMS = 5000


def bytes_on_disk(folder):
    return (folder / "replica.db").stat().st_size


def main(folder):
    with Memory.open(folder) as memory:
        replica = memory._replica
        for number in range(MEMBERS):  # As `admit` would, without listing the members each time.
            key = SigningKey(os.urandom(32)).public
            grant = {"kind": "grant", "key": key, "name": f"agent-{number}", "role": "writer"}
            replica.append("@control", [replica.draft("@control", {**grant, "spaces": ["shared"]})])
    before = bytes_on_disk(folder)
    print(f"{MEMBERS:,} grants: {before / 2**20:.1f} MB")
    with Memory.open(folder) as memory:
        start = perf_counter()
        memory.get("acme", "plan")
        print(f"first read after opening: {perf_counter() - start:.2f} s")
        start = perf_counter()
        memory.fleet.admit(SigningKey(os.urandom(32)).public.hex())
        print(f"one more admission: {perf_counter() - start:.2f} s")
        for number in range(CLAIMS):
            memory.believe(f"customer-{number}", "note", "eight short words, as most values have")
    print(f"a claim in its own entry: {(bytes_on_disk(folder) - before) / CLAIMS:.0f} bytes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
