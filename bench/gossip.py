"""Real agents gossiping over TLS: do they agree, how soon, and what does idling cost?

    python bench/gossip.py [processes] [namespaces] [--agents 24] [--writes 100]

`processes` runs the agents on loopback. `namespaces` gives five agents a network namespace each,
on a bridge of their own, then drops packets and cuts the network in two with nftables. It needs
root, iproute2 and nftables, and touches no interface of the machine's.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from crdt_memory import Memory
from crdt_memory._store.queries.ops import select_ops

WRITES_PER_SECOND = 4  # All the agents share one machine, which must not be the bottleneck.
IDLE_SECONDS = 15
SETTLE_SECONDS_MAX = 120
PORT = 7400


def agent(path, listen, seed):
    """Serve, note when each claim becomes readable, and obey one command a line."""
    memory, seen, arrived = Memory.open(path), {}, threading.Event()
    memory._replica.listeners.append(arrived.set)  # `watch` would add its own polling delay.

    def note():
        last = 0
        while arrived.wait():
            arrived.clear()
            with memory._replica.db.read():
                ops, now = select_ops(memory._replica.db, "n > ?", last), time.monotonic()
            last = max((op.n for op in ops), default=last)
            seen.update((op.body["subject"], now) for op in ops if op.kind == "claim")

    def write(subject):
        began = time.monotonic()  # One clock serves all the processes of a machine.
        memory.believe(subject, "status", "written")
        return began

    threading.Thread(target=note, daemon=True).start()
    server = memory.serve(listen, peers=[seed] if seed else [])
    commands = {
        "address": lambda: server.address,
        "write": write,
        "digest": memory.digest,
        "seen": lambda: dict(seen),
        "cpu": time.process_time,
        "links": lambda: sum(peer.connected for peer in memory.drift()),
    }
    for line in sys.stdin:
        name, *arguments = line.split()
        print(json.dumps(commands[name](*arguments)), flush=True)
    server.close()


class Agent:
    def __init__(self, stack, path, listen, seed, prefix=()):
        command = [*prefix, sys.executable, __file__, "--agent", str(path), listen, seed]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = stack.enter_context(subprocess.Popen(command, **pipes))

    def ask(self, command):
        print(command, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def start_fleet(stack, folder, places):
    """Each place is an address and a command prefix. All are told of the first agent only."""
    paths = [folder / f"agent{number}" for number in range(len(places))]
    with Memory.open(paths[0]) as founder:
        for path in paths[1:]:
            founder.spawn(path).close()
    first = Agent(stack, paths[0], places[0][0], "", places[0][1])
    seed = first.ask("address")
    rest = zip(paths[1:], places[1:], strict=True)
    agents = [first, *(Agent(stack, path, at, seed, prefix) for path, (at, prefix) in rest)]
    for one in agents:
        one.ask("address")  # Starting up is not settling.
    wait_until(lambda: all(one.ask("links") >= min(3, len(agents) - 1) for one in agents))
    return agents


def wait_until(check):
    began = time.monotonic()
    while not check():
        if time.monotonic() - began > SETTLE_SECONDS_MAX:
            raise SystemExit(f"the agents did not settle in {SETTLE_SECONDS_MAX} s")
        time.sleep(0.1)
    return time.monotonic() - began


def digests(agents):
    return {one.ask("digest") for one in agents}


def write_some(agents, count, tag):
    chooser, written = random.Random(0), {}
    for number in range(count):
        author = chooser.choice(agents)
        written[f"{tag}{number}"] = (author, author.ask(f"write {tag}{number}"))
        time.sleep(1 / WRITES_PER_SECOND)
    return written


def report_delays(label, agents, count):
    cpu = -sum(one.ask("cpu") for one in agents)
    written = write_some(agents, count, label.replace(" ", "-"))
    cpu += sum(one.ask("cpu") for one in agents)
    wait_until(lambda: all(written.keys() <= one.ask("seen").keys() for one in agents))
    delays = []
    for one in agents:
        seen = one.ask("seen")
        delays += [seen[name] - at for name, (author, at) in written.items() if author is not one]
    delays.sort()
    p50, p99 = (delays[int(share * len(delays))] * 1000 for share in (0.5, 0.99))
    if len(digests(agents)) != 1:
        raise SystemExit("the digests differ")
    print(
        f"  {label}: equal digests; write to visible p50 {p50:.1f} ms, p99 {p99:.0f} ms"
        f" ({count} writes, {len(delays):,} deliveries,"
        f" {1000 * cpu / count / len(agents):.1f} ms of CPU per write and node)",
        flush=True,
    )


def report_idling(agents):
    before = [one.ask("cpu") for one in agents]
    time.sleep(IDLE_SECONDS)
    used = sorted(one.ask("cpu") - was for one, was in zip(agents, before, strict=True))
    median, most = (100 * seconds / IDLE_SECONDS for seconds in (used[len(used) // 2], used[-1]))
    print(f"  idle: {median:.2f}% of one core per node (median), {most:.2f}% at most", flush=True)


def processes(folder, options):
    print(f"{options.agents} processes on loopback", flush=True)
    with ExitStack() as stack:
        agents = start_fleet(stack, folder, [("127.0.0.1:0", ())] * options.agents)
        report_delays("no faults", agents, options.writes)
        report_idling(agents)


def run(*command, text=None):
    subprocess.run(command, input=text, text=True, check=True)


@contextmanager
def hosts(count):
    """Namespaces joined by a bridge, which lives in a namespace too. Yields (name, IP) pairs."""
    switch, *names = (f"crdt-memory-{os.getpid()}-{number}" for number in range(count + 1))
    found = [(name, f"10.77.0.{number}") for number, name in enumerate(names, 1)]
    with ExitStack() as stack:
        for name in (switch, *names):
            run("ip", "netns", "add", name)
            stack.callback(run, "ip", "netns", "delete", name)
        run("ip", "-n", switch, "link", "add", "bridge0", "type", "bridge", "mcast_snooping", "0")
        links = [(switch, "bridge0")]
        for number, (name, ip) in enumerate(found):
            port, far_end = f"port{number}", ("peer", "name", "eth0", "netns", name)
            run("ip", "-n", switch, "link", "add", port, "type", "veth", *far_end)
            run("ip", "-n", switch, "link", "set", port, "master", "bridge0")
            run("ip", "-n", name, "address", "add", f"{ip}/24", "dev", "eth0")
            links += [(switch, port), (name, "eth0")]
        for name, link in links:
            if Path("/proc/net/if_inet6").exists():  # IPv6 would announce itself by multicast.
                run("ip", "-n", name, "link", "set", link, "addrgenmode", "none")
            run("ip", "-n", name, "link", "set", link, "up")
        yield found


def drop(host, *matches):
    """From now on the host silently drops the packets that reach it and match."""
    rules = "".join(f"{match} drop; " for match in matches)
    chain = f"chain input {{ type filter hook input priority 0; {rules}}}"
    script = f"add table ip faults\ndelete table ip faults\ntable ip faults {{\n{chain}\n}}\n"
    run("ip", "netns", "exec", host, "nft", "-f", "-", text=script)


def namespaces(folder, options):
    if os.geteuid() != 0 or not (shutil.which("ip") and shutil.which("nft")):
        raise SystemExit("The namespaces need root, iproute2 and nftables.")
    print("5 network namespaces", flush=True)
    loss, count = "numgen random mod 100 < 10", options.writes
    with hosts(5) as found, ExitStack() as stack:
        places = [(f"{ip}:{PORT}", ("ip", "netns", "exec", name)) for name, ip in found]
        agents = start_fleet(stack, folder, places)
        report_delays("no faults", agents, count)
        for name, _ in found:
            drop(name, loss)
        report_delays("10% packet loss", agents, count)
        for side, other in ((found[:2], found[2:]), (found[2:], found[:2])):
            for name, _ in side:
                drop(name, loss, *(f"ip saddr {ip}" for _, ip in other))
        began = time.monotonic()
        write_some(agents, count, "apart")
        time.sleep(max(0, began + 40 - time.monotonic()))  # Long enough for every link to die.
        wait_until(lambda: len(digests(agents[:2])) == len(digests(agents[2:])) == 1)
        if len(digests(agents)) != 2:
            raise SystemExit("the partition did not hold")
        for name, _ in found:
            drop(name, loss)
        took = wait_until(lambda: len(digests(agents)) == 1)
        print(f"  cut 2 from 3 for 40 s, with that loss: equal digests {took:.1f} s after healing")
        for name, _ in found:
            drop(name)
        report_idling(agents)


def main():
    parts = {"processes": processes, "namespaces": namespaces}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="{processes,namespaces}")
    parser.add_argument("--agents", type=int, default=24)
    parser.add_argument("--writes", type=int, default=100)
    parser.add_argument("--agent", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.agent:
        return agent(*options.agent)
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()!r}")
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), options)
    return None


if __name__ == "__main__":
    main()
