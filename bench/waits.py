"""How long a `get` waits beside other work: python -m bench.waits [CASE ...] [--scale 0.1]

One thread calls `get` every 2 ms while another does the case's work on the same `Memory`. The
figure is the longest call, by the wall clock, so run this on a quiet machine. Each case has its own
process and its own copy of a store of 30,000 records, and is cut off after `--seconds`. The exit
status is 1 if a case misses the limit.
"""

import argparse
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from statistics import median
from time import perf_counter, sleep

import crdt_memory
from bench.growth.filling import address, customer_claims
from bench.growth.timing import require
from crdt_memory import Memory

RECORDS = 30_000
LIMIT_SECONDS = 0.25
PAUSE_SECONDS = 0.002
LOCK_SECONDS = 3
BATCH_WRITES = 5  # `verify` and `apply` pay for each signed entry, so large batches would flatter.
HOLD_LOCK = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], timeout=60, isolation_level=None)
connection.execute("BEGIN IMMEDIATE")
print("locked", flush=True)
sys.stdin.read()
"""

# A case prepares, untimed, and returns its work. What it opens goes on the stack.


def idle(memory, records, stack):
    return lambda: sleep(1)


def verify(memory, records, stack):
    return lambda: require(memory.verify().ok, "a sound store")


def rebuild(memory, records, stack):
    return lambda: require(memory.rebuild().ok, "a sound store")


def beliefs(memory, records, stack):
    return lambda: require(len(memory.beliefs()) == records, "every belief")


def recall(memory, records, stack):
    return lambda: require(len(memory.recall("address in Harbour Street")), "some hits")


def apply(memory, records, stack):
    with memory.spawn(memory.path.parent / "peer") as peer:
        customer_claims(peer, records, "supplier", BATCH_WRITES)
        delta = peer.delta(memory.version())

    def work():
        memory.apply(delta)
        require(memory.get(f"supplier-{records - 1}", "address"), "the peer's last claim")

    return work


def write(memory, records, stack):
    def work():
        with memory.batch() as batch:
            for number in range(records):
                batch.believe(f"supplier-{number}", "address", address(number))

    return work


def lock(memory, records, stack):
    peer = stack.enter_context(memory.spawn(memory.path.parent / "peer"))
    server = stack.enter_context(memory.serve("127.0.0.1:0"))
    peer.serve("127.0.0.1:0", peers=[server.address])
    peer.believe("peer", "state", "connected")
    peer.flush(timeout=120)

    def work():
        command = [sys.executable, "-c", HOLD_LOCK, memory.path / "replica.db"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            require(holder.stdout.readline().strip() == b"locked", "the lock to be taken")
            for number in range(10 * LOCK_SECONDS):
                peer.believe("peer", "sent", number)
                sleep(0.1)
        peer.flush(timeout=120)
        require(memory.get("peer", "sent").value == number, "the entries to arrive afterwards")

    return work


CASES = {
    "idle": (idle, "nothing"),
    "verify": (verify, "`verify`"),
    "rebuild": (rebuild, "`rebuild`"),
    "beliefs": (beliefs, "`beliefs()`"),
    "recall": (recall, "the first recall after opening"),
    "apply": (apply, "a catch-up by `apply`, of as many records again"),
    "write": (write, "one batch of as many records again"),
    "lock": (lock, f"another process's write lock for {LOCK_SECONDS} s, while a peer sends"),
}


def run_case(name, folder, records, seconds, results):
    """Send each get's seconds, and the work's, or None if it was cut off. The parent ends this."""
    with Memory.open(folder) as memory, ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        work = CASES[name][0](memory, records, stack)
        memory.get("customer-0", "address")
        starts, ends = [], []

        def read():
            for turn in count():
                number = turn * 7919 % records
                starts.append(perf_counter())
                belief = memory.get(f"customer-{number}", "address")
                ends.append(perf_counter())
                require(belief and belief.value == address(number), "the stored address")
                if working.done():
                    return
                sleep(PAUSE_SECONDS)

        start = perf_counter()
        working = pool.submit(work)
        done, unfinished = wait([working, pool.submit(read)], timeout=seconds)
        for future in done:
            future.result()
        now = perf_counter()  # A get that is still waiting counts up to here.
        took = [end - begun for begun, end in zip(starts[:], [*ends, now], strict=False)]
        results.send((took, None if unfinished else now - start))


def measure(name, store, records, seconds):
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(store, Path(scratch) / "agent")
        child = context.Process(target=run_case, args=(name, folder, records, seconds, sender))
        child.start()
        sender.close()
        try:
            if not receiver.poll(seconds + 300):
                raise SystemExit(f"The case {name!r} hung.")
            return receiver.recv()
        except EOFError:
            raise SystemExit(f"The case {name!r} failed; its error is above.") from None
        finally:
            child.kill()
            child.join()


def report(name, took, work_seconds):
    """Print the case's line, and say whether it met the limit. Work cut off proves nothing."""
    short, finished = max(took) < LIMIT_SECONDS, work_seconds is not None
    verdict = "**missed**" if not short else "met" if finished else "**unfinished**"
    lasted = f"{work_seconds:.2f}" if finished else "cut off"
    print(
        f"| `{name}` | {CASES[name][1]} | {lasted} | {len(took):,} | {median(took) * 1e3:,.2f} "
        f"| {max(took) * 1e3:,.1f} | {LIMIT_SECONDS * 1e3:.0f} | {verdict} |",
        flush=True,
    )
    return short and finished


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.waits", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the records")
    parser.add_argument("--seconds", type=float, default=60, help="the most that a case may take")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.cases if name not in CASES]:
        parser.error(f"there is no case {unknown[0]!r}; choose from {', '.join(CASES)}")
    if not all(0 < number < float("inf") for number in (arguments.scale, arguments.seconds)):
        parser.error("--scale and --seconds must be numbers above 0")
    records = max(1, round(RECORDS * arguments.scale))
    print(f"Measuring {Path(crdt_memory.__file__).parent}", file=sys.stderr)
    print(
        f"| Case | A `get` at {records:,} records, beside | Work, s | Gets | Median, ms "
        "| Longest, ms | Limit, ms | |\n|---|---|--:|--:|--:|--:|--:|---|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(scratch) / "agent"
        with Memory.open(store) as memory:
            customer_claims(memory, records, batch_writes=BATCH_WRITES)
        met = [
            report(name, *measure(name, store, records, arguments.seconds))
            for name in arguments.cases or CASES
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
