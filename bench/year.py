"""What retention saves: python -m bench.year [year | rewrites]

year       Ten agents rewrite 1,000 keys and keep working notes, on a simulated clock, with
           `history="30d"`. They exchange deltas daily, and each runs the schedule of `serve`.
           The target: no store at month 12 is over 1.3 times its size at month 3.
rewrites   100,000 rewrites of 100 keys, then a compaction. The target: the file and a new member's
           download are each under 5% of what they were.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from random import Random

from crdt_memory import Memory
from crdt_memory._retention.schedule import Schedule

DAY = 86_400 * 10**6
AGENTS, KEYS = 10, 1000
WORDS = ("refund", "invoice", "order", "late", "customer", "checked", "pending", "retry", "sent")


def file_bytes(memory):
    memory._replica.db.truncate_wal()
    return sum(path.stat().st_size for path in memory.path.glob("replica.db*"))


def year(folder, rewrites, notes):
    random, now = Random(0), time.time_ns() // 1000
    with ExitStack() as stack:
        admin = stack.enter_context(Memory.open(folder / "agent0"))
        others = [stack.enter_context(admin.spawn(folder / f"agent{n}")) for n in range(1, AGENTS)]
        agents = [admin, *others]
        for agent in agents:
            world = replace(agent._replica.world, now=lambda: now, random=random.randbytes)
            agent._replica.world = world
        admin.fleet.retain(history="30d")
        schedules, sizes = [Schedule(agent._replica) for agent in agents], {}
        for day in range(1, 366):
            for agent in agents:
                for write in random.sample(range(rewrites + notes), rewrites + notes):
                    now += DAY // (AGENTS * (rewrites + notes))
                    if write < rewrites:
                        key = f"account {random.randrange(KEYS)}"
                        agent.revise(key, "balance", random.randrange(10**6))
                    else:
                        agent.remember(" ".join(random.choices(WORDS, k=12)), layer="working")
            for sender, receiver in [*((o, admin) for o in others), *((admin, o) for o in others)]:
                assert receiver.apply(sender.delta(receiver.version()))
            for schedule in schedules:
                schedule.run()
            if day in (30, 91, 182, 273, 365):
                sizes[day] = list(map(file_bytes, agents))
                low, high = min(sizes[day]) / 1e6, max(sizes[day]) / 1e6
                print(f"day {day:3}: each store has {low:.2f} to {high:.2f} MB", flush=True)
        assert admin.verify() and len(admin.beliefs()) == KEYS
    ratio = max(late / early for early, late in zip(sizes[91], sizes[365], strict=True))
    print(f"Month 12 is at most {ratio:.2f} times month 3.")
    return ratio <= 1.3


def rewrites(folder, count):
    with Memory.open(folder / "admin") as admin:
        admin.fleet.retain(history=0)
        for n in range(count):
            admin.believe(f"account {n % 100}", "balance", n)
        beliefs, before = admin.beliefs(), (file_bytes(admin), len(admin.delta()))
        started = time.process_time()
        report = admin.compact()
        print(f"Dropped {report.ops:,} ops in {time.process_time() - started:.1f} CPU seconds.")
        after = file_bytes(admin), len(admin.delta())
        with admin.spawn(folder / "newcomer") as newcomer:
            assert newcomer.beliefs() == admin.beliefs() == beliefs and newcomer.verify()
    for what, was, is_now in zip(("file", "download"), before, after, strict=True):
        print(f"{what:8} {was / 1e6:6.2f} MB to {is_now / 1e6:.2f} MB: {is_now / was:.1%}")
    return all(is_now < was / 20 for was, is_now in zip(before, after, strict=True))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", nargs="?", choices=["year", "rewrites"], help="the default is both")
    parser.add_argument("--daily", type=int, default=10, help="each agent's rewrites in a day")
    parser.add_argument("--notes", type=int, default=3, help="each agent's notes in a day")
    parser.add_argument("--count", type=int, default=100_000, help="for `rewrites`")
    options, met = parser.parse_args(), True
    with tempfile.TemporaryDirectory() as folder:
        if options.part != "year":
            met &= rewrites(Path(folder), options.count)
        if options.part != "rewrites":
            met &= year(Path(folder), options.daily, options.notes)
    return not met


if __name__ == "__main__":
    sys.exit(main())
