"""Stores with one zeroed page, mended from a peer: python -m bench.repair [--stores 24 | --all]

The agent has synced writes, unsynced ones, private notes and an HTTP token. The pages are chosen
so that each kind of page (first, branch, leaf, overflow, free) of each table comes up in turn.
"""

import argparse
import shutil
import tempfile
from collections import Counter, defaultdict
from itertools import chain, zip_longest
from pathlib import Path
from random import Random
from time import process_time

import apsw

from crdt_memory import Memory
from crdt_memory._internal.tokens import Tokens

PAGE_BYTES = 4096


def build(folder, writes):
    """Makes `peer` and `agent`, both closed."""
    with Memory.open(folder / "peer") as peer, peer.spawn(folder / "agent") as agent:
        for n in range(writes):
            (agent if n % 2 else peer).believe(f"customer-{n % 40}", "plan", f"plan {n}")
            if n % 20 == 0:
                agent.remember(f"report {n} " * 700)
                agent.view(space="private").remember(f"private thought {n}")
                agent.sync(peer)
        agent.remember("doomed " * 3000, about="doomed")
        agent.erase(subject="doomed")
        agent.sync(peer)
        for n in range(5):
            agent.believe(f"unsynced-{n}", "plan", "pro")
        Tokens(agent).create("dashboard")


def pages_by_kind(store):
    db = apsw.Connection(str(store))
    kinds = {
        n: (kind, name) for n, kind, name in db.execute("SELECT pageno, pagetype, name FROM dbstat")
    }
    kinds[1] = ("first", "")
    pages = defaultdict(list)
    for n in range(1, db.pragma("page_count") + 1):
        pages[kinds.get(n, ("free", ""))].append(n)
    db.close()
    return pages


def choose(pages, count):
    """One page of each kind in turn, and within a kind the tables that cannot be derived first."""
    first = ("", "ops", "entry_rows", "chains", "sqlite_schema", "state", "heads", "local_tokens")
    random, by_kind = Random(0), defaultdict(list)
    for kind, name in sorted(pages, key=lambda k: (first.index(k[1]) if k[1] in first else 99, k)):
        by_kind[kind].append(
            [(kind, name, n) for n in random.sample(pages[kind, name], len(pages[kind, name]))]
        )
    return interleave(map(interleave, by_kind.values()))[:count]


def interleave(lists):
    return list(filter(None, chain.from_iterable(zip_longest(*lists))))


def zero(store, page):
    with store.open("r+b") as file:
        file.seek((page - 1) * PAGE_BYTES)
        file.write(bytes(PAGE_BYTES))


def holdings(memory):
    private = memory.view(space="private").recall("private thought", k=100)
    return (
        {b.value for b in memory.beliefs()},
        {hit.text for hit in private},
        len(Tokens(memory).list()),
    )


def trial(original, folder, page):
    """Returns the report, and what is wrong afterwards."""
    shutil.copytree(original, folder)
    with Memory.open(folder / "agent") as agent:
        before, digest = holdings(agent), agent.digest()
    shutil.copy(original / "agent/replica.db", folder / "agent")
    zero(folder / "agent/replica.db", page)
    report = Memory.repair(folder / "agent", folder / "peer")
    with Memory.open(folder / "agent") as agent, Memory.open(folder / "peer") as peer:
        checks = {
            "digests differ": agent.digest() != peer.digest(),
            "a loss is not named": report.ok
            and (holdings(agent), agent.digest()) != (before, digest),
        }
        agent.believe("after", "plan", "pro")
        agent.sync(peer)
        mine, theirs = agent.verify(), peer.verify()
        checks |= {"unsound": not (mine and theirs), "forked": mine.forks or theirs.forks}
    shutil.rmtree(folder)
    return report, [fault for fault, found in checks.items() if found]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stores", type=int, default=24)
    parser.add_argument("--all", action="store_true", help="every page of the store")
    parser.add_argument("--writes", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        original, outcomes = Path(name, "original"), Counter()
        build(original, options.writes)
        pages = pages_by_kind(original / "agent/replica.db")
        start = process_time()
        for kind, table, page in choose(pages, None if options.all else options.stores):
            report, faults = trial(original, Path(name, "trial"), page)
            outcomes.update(stores=1, mended=not faults, whole=report.ok and not faults)
            print(page, kind, table, *faults or ["mended"], *report.lost, sep=" | ")
    print(f"{outcomes['mended']} of {outcomes['stores']} mended, {outcomes['whole']} with no loss")
    print(f"{process_time() - start:.0f} s of CPU, with the checks")


if __name__ == "__main__":
    main()
