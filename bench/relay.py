"""Many agents on a cluster of three NATS servers: do they converge, and what does each download?

    python -m bench.relay [--agents 200] [--spaces 10] [--processes 4]

Each agent reads one space, and has only the relay. Two admins read every space: one admits, and
the other counts among the other agents. Bytes are those read from the connection to NATS, with its
protocol and encoding. It exits with 1 if an admission costs another agent 10 KB or more.

So that hundreds fit on a small machine, agents look for other processes' writes once a second, and
not 20 times. There are none, and it changes no traffic.
"""

import argparse
import multiprocessing
import os
import resource
import socket
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from random import Random
from statistics import mean, median

from nats.aio.transport import TcpTransport

from crdt_memory import Memory
from crdt_memory._net import serving
from crdt_memory_sync.relay.driver import POLL_SECONDS
from crdt_memory_sync.relay.jetstream import JetStream
from tests.relay.servers import Server, start_cluster

ADMISSION_BYTES_MAX = 10_000
CLAIMS = 5  # By each agent at first, and then nine times as many more.
CLAIM_BYTES = 1000
QUIET_SECONDS = 3
AFTERMATH_SECONDS = 50  # Longer than any wait after which an agent reports or sends again.
WRITING_SECONDS = 60
TIMEOUT_SECONDS = 900


class Host:
    """The agents of one process."""

    def __init__(self, url):
        self.url, self.agents, self.spaces, self.threads = url, {}, {}, {}
        self.received, self.requests = Counter(), Counter()
        read, request = TcpTransport.read, JetStream._request

        async def counted_read(transport, size):
            data = await read(transport, size)
            self.received[threading.current_thread()] += len(data)
            return data

        def counted_request(*arguments):
            self.requests[threading.current_thread()] += 1
            return request(*arguments)

        TcpTransport.read, JetStream._request = counted_read, counted_request
        serving._WATCH_SECONDS_MIN = serving._WATCH_SECONDS_MAX = 1

    def serve(self, path, space):
        before, memory = set(threading.enumerate()), Memory.open(path)
        memory.serve(relay=self.url)
        memory.flush(relay=True, timeout=TIMEOUT_SECONDS)
        [thread] = [one for one in set(threading.enumerate()) - before if "relay" in one.name]
        self.agents[path.name], self.spaces[path.name] = memory, space
        self.threads[path.name] = thread

    def fill(self, claims):
        for name, memory in self.agents.items():
            with memory.view(space=self.spaces[name]).batch() as batch:
                for _ in range(claims):
                    batch.believe(name, os.urandom(8).hex(), os.urandom(CLAIM_BYTES // 2).hex())

    def write_singly(self):
        """Each agent writes one claim, at a random moment."""
        start, random = time.monotonic(), Random(min(self.agents))
        for at, name in sorted((random.random() * WRITING_SECONDS, one) for one in self.agents):
            time.sleep(max(start + at - time.monotonic(), 0))
            self.agents[name].view(space=self.spaces[name]).believe(name, "state", "done")

    def invite(self, name, space, address):
        return self.agents[name].fleet.invite(spaces=[space], address=address)

    def digests(self, spaces):
        return {
            (space, memory.digest(space, policy=True))
            for name, memory in self.agents.items()
            for space in ([self.spaces[name]] if self.spaces[name] else spaces)
        }

    def members(self):
        return {len(memory.fleet.members()) for memory in self.agents.values()}

    def counts(self):
        by_name = {name: (self.received[t], self.requests[t]) for name, t in self.threads.items()}
        return by_name, time.process_time()


def run_host(url, pipe):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    host = Host(url)
    while True:
        verb, *arguments = pipe.recv()
        pipe.send(getattr(host, verb)(*arguments))


def call(pipes, *command):
    for pipe in pipes:
        pipe.send(command)
    return [pipe.recv() for pipe in pipes]


class Fleet:
    def __init__(self, folder, cluster, admins, hosts, spaces):
        self.folder, self.cluster, self.spaces = folder, cluster, spaces
        self.admins, self.hosts, self.everyone = admins, hosts, [admins, *hosts]
        self.members = 0

    def start(self, agents):
        with Memory.open(self.folder / "founder") as founder:
            founder.spawn(self.folder / "issuer", role="admin").close()
            places = [
                (self.folder / f"agent{n}", self.spaces[n % len(self.spaces)])
                for n in range(agents)
            ]
            for path, space in places:
                founder.spawn(path, spaces=[space]).close()
        print("starting", flush=True)
        for name in ("founder", "issuer"):
            call([self.admins], "serve", self.folder / name, None)
        for at in range(0, agents, len(self.hosts)):
            starting = list(zip(self.hosts, places[at:], strict=False))
            for host, place in starting:
                host.send(("serve", *place))
            for host, _ in starting:
                host.recv()
        self.members = agents + 2

    def converge(self):
        """Until all agree on every space that they read, and on the members."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            digests = set().union(*call(self.everyone, "digests", self.spaces))
            if len(digests) == len(self.spaces) and set().union(
                *call(self.everyone, "members")
            ) == {self.members}:
                return dict(digests)
            if time.monotonic() > deadline:
                sys.exit("The fleet did not converge.")
            time.sleep(3)

    def settle(self, pause=None):
        """Until nothing is published for a while: by default, longer than between two reports."""
        last, pause = None, pause or self.members / 10 + QUIET_SECONDS
        while last != (last := self.cluster.info()["state"]["last_seq"]):
            time.sleep(pause)

    def measure(self, action, seconds):
        """Each agent's bytes and requests, the CPU seconds of all but the admins, and the time."""
        start, before = time.monotonic(), call(self.everyone, "counts")
        action()
        time.sleep(max(start + seconds - time.monotonic(), 0))
        pairs = list(zip(before, call(self.everyone, "counts"), strict=True))
        used = {
            name: (new[name][0] - old[name][0], new[name][1] - old[name][1])
            for (old, _), (new, _) in pairs
            for name in old
        }
        return used, sum(new[1] - old[1] for old, new in pairs[1:]), time.monotonic() - start

    def admit(self, stack):
        """By invite and through the relay. The newcomer then serves, as the others do."""
        space, url, path = self.spaces[0], self.cluster.url, self.folder / f"new{self.members}"
        deaf = stack.enter_context(socket.socket())  # The invite's address, where nobody listens.
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        [invite] = call([self.admins], "invite", "issuer", space, address)
        new = stack.enter_context(Memory.join(path, invite, relay=url, timeout=TIMEOUT_SECONDS))
        new.serve(relay=url)
        self.members += 1
        digests = dict(*call([self.admins], "digests", [space]))
        assert new.digest(space, policy=True) == digests[space]
        self.settle(QUIET_SECONDS)


def report(fleet, stack):
    """True if the target is met."""
    print(f"{fleet.members} members, {len(fleet.spaces)} spaces", flush=True)
    fleet.converge()
    fleet.settle()
    idle, idle_cpu, idle_seconds = fleet.measure(lambda: None, 2 * POLL_SECONDS)
    agents = [name for name in idle if name.startswith("agent")]
    idle_rate = mean(idle[name][0] for name in agents) / idle_seconds
    share = idle_cpu / idle_seconds / len(agents)
    print(f"idle: an agent receives {idle_rate:.0f} bytes a second, and uses {share:.2%} of a core")
    worst, claims = 0, 0
    for more in (CLAIMS, 9 * CLAIMS):
        call(fleet.hosts, "fill", more)
        claims += more * len(agents) // len(fleet.spaces)
        fleet.converge()
        fleet.settle()
        print(f"converged on {claims:,} claims, {claims * CLAIM_BYTES / 1e6:.1f} MB, a space")
        during, _, seconds = fleet.measure(lambda: fleet.admit(stack), 0)
        after, _, later = fleet.measure(lambda: None, AFTERMATH_SECONDS)
        fleet.converge()
        issuer, idling = during.pop("issuer")[0], idle_rate * (seconds + later)
        gross = [received for received, _ in during.values()]
        net = [during[name][0] + after[name][0] - idling for name in during]
        worst = max(worst, *gross, *net)
        print(f"  one admission, of {seconds:.0f} s. Bytes received by the issuer: {issuer:,}")
        for label, found in (
            ("while it lasted", gross),
            (f"with the next {later:.0f} s, less idling", net),
        ):
            figures = f"median {median(found):,.0f}, at most {max(found):,.0f}"
            print(f"  by each other agent, {label}: {figures}", flush=True)
    used, cpu, seconds = fleet.measure(lambda: call(fleet.hosts, "write_singly"), WRITING_SECONDS)
    fleet.converge()
    received, requests = (mean(used[name][at] for name in agents) / seconds for at in (0, 1))
    print("converged after a write a minute by each. In a second:")
    print(f"  an agent receives {received:,.0f} bytes, and makes {requests:.1f} requests")
    print(f"  it uses {cpu / seconds / len(agents):.2%} of a core")
    print(f"  an admin receives {used['founder'][0] / seconds:,.0f} bytes")
    return worst < ADMISSION_BYTES_MAX


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--spaces", type=int, default=10)
    parser.add_argument("--processes", type=int, default=4)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def make_server(config, port):
            stack.callback((server := Server(folder, f"node{port}", port, config)).kill)
            return server

        cluster, pipes, context = (
            start_cluster(make_server),
            [],
            multiprocessing.get_context("spawn"),
        )
        for _ in range(options.processes + 1):
            ours, theirs = context.Pipe()
            (process := context.Process(target=run_host, args=(cluster.url, theirs))).start()
            theirs.close()
            stack.callback(process.join)
            stack.callback(process.kill)
            pipes.append(ours)
        fleet = Fleet(
            folder, cluster, pipes[0], pipes[1:], [f"team{n}" for n in range(options.spaces)]
        )
        fleet.start(options.agents)
        return 0 if report(fleet, stack) else 1


if __name__ == "__main__":
    sys.exit(main())
