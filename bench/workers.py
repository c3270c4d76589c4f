"""Short-lived workers, as real processes: `python -m bench.workers churn` or `history`.

`churn`: workers join by one invite, write and go, through two admins. Halfway, the one that they
call first is killed. Most leave; every tenth only closes, and is left to expire. A write counts as
acknowledged if `leave` or `flush` returned.

`history`: what a new worker's join, and a later process's first write, cost after many have gone.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from crdt_memory import Memory

_ADMIN = """
import sys
from crdt_memory import Memory
with Memory.open(sys.argv[1]) as admin:
    print(admin.serve(peers=sys.argv[2:]).address, flush=True)
    sys.stdin.read()
"""
_TIMED = """
import sys, time
from crdt_memory import Memory
import crdt_memory._net.joining, crdt_memory_sync.node
start = time.process_time()
if sys.argv[2] == "join":
    memory = Memory.join(sys.argv[1], timeout=300)
else:
    memory = Memory.open(sys.argv[1])
    memory.believe("api", "state", "up")
print(time.process_time() - start)
memory.close()
"""


class Outcome(NamedTuple):
    acknowledged: int
    only_on_the_killed: int  # Acknowledged writes that the survivor lacked until it came back.
    problems: list[str]


def churn(folder: Path, workers: int, at_once: int, member_ttl: float) -> Outcome:
    processes = multiprocessing.get_context("forkserver")  # Imports would be most of the time.
    processes.set_forkserver_preload(["crdt_memory._net.delivery", "crdt_memory_sync.node"])
    with ExitStack() as stack:
        with Memory.open(folder / "founder") as founder:
            for name in ("first", "second"):
                founder.spawn(folder / name, role="admin").close()
        _, second_address = _serve(stack, folder / "second")
        killed, first_address = _serve(stack, folder / "first", second_address)
        survivor = stack.enter_context(Memory.open(folder / "second"))
        with Memory.open(folder / "first") as first:
            line = first.fleet.invite(
                uses=workers,
                voice="worker",
                member_ttl=member_ttl,
                address=[first_address, second_address],
            )
            first.flush(timeout=30)

        def work(number: int, state: str = "up") -> bool:
            if number == workers // 2:
                killed.kill()
            arguments = folder / f"worker-{number}", line, number, state
            (process := processes.Process(target=_work, args=arguments)).start()
            process.join()
            return process.exitcode == 0

        with ThreadPoolExecutor(at_once) as pool:
            acknowledged = [n for n, ok in enumerate(pool.map(work, range(workers - 1))) if ok]

        def lacking() -> list[int]:
            return [n for n in acknowledged if not survivor.get(f"job {n}", "done")]

        stranded = len(lacking())
        with Memory.open(folder / "first") as restarted:
            restarted.sync(second_address)
        acknowledged += [workers - 1] * work(workers - 1, "down")
        deadline, admins = time.monotonic() + member_ttl + 30, {"founder", "first", "second"}
        while _living(survivor) != admins and time.monotonic() < deadline:
            time.sleep(0.2)
        last = survivor.get("api", "state")
        checks = {
            f"acknowledged writes were lost: {lacking()}": not lacking(),
            f"the last word lost: {last}": last and (last.value, last.markers) == ("down", ()),
            f"the members are {sorted(_living(survivor))}": _living(survivor) == admins,
            "verify failed": survivor.verify().ok,
        }
        return Outcome(len(acknowledged), stranded, [text for text, ok in checks.items() if not ok])


def history(folder: Path, past: int) -> tuple[float, float]:
    """CPU seconds in the worker's process, after its imports: to join, and to open and write."""
    with Memory.open(folder / "admin") as admin:
        for _ in range(past):
            admin.fleet.revoke(admin.fleet.admit(Memory.new_key(folder / "key")))
            (folder / "key" / "key.pem").unlink()
        with admin.serve():
            line = admin.fleet.invite()
            join, write = (
                float(_python(_TIMED, folder / "worker", step, invite=line).stdout)
                for step in ("join", "write")
            )
    return join, write


def _work(path: Path, line: str, number: int, state: str) -> None:
    with Memory.join(path, line) as worker:
        worker.believe(f"job {number}", "done", True)
        worker.believe("api", "state", state)
        if number % 10 != 1:
            sys.exit(0 if worker.leave() else 1)
    with Memory.open(path) as closed:
        closed.flush(timeout=0.01)


def _living(memory: Memory) -> set[str]:
    return {member.name for member in memory.fleet.members() if not member.revoked}


def _python(program: str, *arguments: object, invite: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-c", program, *map(str, arguments)]
    environment = {**os.environ, "CRDT_MEMORY_INVITE": invite}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def _serve(stack: ExitStack, path: Path, *peers: str) -> tuple[subprocess.Popen[str], str]:
    command, pipe = [sys.executable, "-c", _ADMIN, str(path), *peers], subprocess.PIPE
    process = stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
    assert process.stdout is not None
    return process, process.stdout.readline().strip()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["churn", "history"])
    parser.add_argument("--workers", type=int, default=200)
    parser.add_argument("--at-once", type=int, default=4)
    parser.add_argument("--member-ttl", type=float, default=40, help="seconds")
    parser.add_argument("--past", type=int, nargs="+", default=[500, 5000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.what == "history":
            for past in options.past:
                join, write = history(Path(folder, str(past)), past)
                print(f"{past:,} past members: join {join:.2f} s, first write {write:.3f} s")
            return 0
        outcome = churn(Path(folder), options.workers, options.at_once, options.member_ttl)
    print(f"{outcome.acknowledged} of {options.workers} workers' writes were acknowledged")
    print(f"{outcome.only_on_the_killed} of those were only on the killed admin's disk")
    print("\n".join(outcome.problems) or "none lost; the last word won; only the admins remain")
    return bool(outcome.problems)


if __name__ == "__main__":
    sys.exit(main())
