"""Real processes and sockets, under `kill -9`, a full disk, and peers that stall or flood.

    python -m bench.soak [--kills 200] [--seed 0]

It runs on loopback, in a temporary folder, and exits with 1 if any check fails. Linux only.
"""

import argparse
import itertools
import os
import resource
import socket
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import get_context
from pathlib import Path
from random import Random

from crdt_memory import CrdtMemoryError, Memory, StorageError
from crdt_memory_sync import messages as m
from crdt_memory_sync.addresses import split_address
from crdt_memory_sync.log import Head
from tests.sync.sockets import RawPeer

BATCH = 10
PATIENCE_SECONDS = 90
DISK_BYTES = 2_000_000
SLOWDOWN_MAX = 10  # Loose, since the nuisance also takes its share of the machine.

# Children fork from a clean process that has done the imports, so each starts in milliseconds.
PROCESSES = get_context("forkserver")
PROCESSES.set_forkserver_preload(["crdt_memory._net.serving", "crdt_memory._net.one_shot"])


def require(holds, problem):
    if not holds:
        raise AssertionError(problem)


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        require(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(0.002)


def make_fleet(folder, size):
    paths = [folder / f"agent{number}" for number in range(size)]
    with Memory.open(paths[0]) as founder:
        for path in paths[1:]:
            founder.spawn(path).close()
    return paths


@contextmanager
def running(target, *arguments):
    process = PROCESSES.Process(target=target, args=arguments, daemon=True)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def lacking(memory, ids):
    with memory._replica.db.read():
        ops = {op_id: memory._replica.unjudged.by_id(bytes.fromhex(op_id)) for op_id in ids}
    return [op_id for op_id, op in ops.items() if op is None or not op.body]


def require_sound(paths, acknowledged):
    """After a last sync, all have every write, equal digests, and one unforked chain each."""
    with ExitStack() as stack:
        hub, *others = agents = [stack.enter_context(Memory.open(path)) for path in paths]
        for other in others * 2:
            hub.sync(other)
        require(len({agent.digest() for agent in agents}) == 1, "the digests differ")
        for agent in agents:
            report = agent.verify()
            require(report.ok and not report.forks, f"{agent.name} does not verify: {report}")
            require(not lacking(agent, acknowledged), f"{agent.name} lacks an acknowledged write")


# kill -9


def write_for_ever(path, address, peers, receipts, seed):
    """A receipt is written only after the call has returned."""
    random = Random(seed)
    with Memory.open(path) as memory, memory.serve(address, peers=peers):
        for turn in itertools.count():
            if random.random() < 0.2:
                with memory.batch() as batch:
                    claims = [batch.believe(f"{seed}/{turn}", f"b{n}", n) for n in range(BATCH)]
            else:
                claims = [memory.believe(f"{seed}/{turn}", "one", "x" * random.randrange(2000))]
            with open(receipts, "a") as file:
                file.write(" ".join(claim.id for claim in claims) + "\n")
            if random.random() < 0.05:
                with suppress(CrdtMemoryError):  # The peer may be dead just now.
                    memory.sync(random.choice(peers), timeout=1)
            if turn > 30:  # It writes flat out at first, which is when it is killed.
                time.sleep(0.2)


def kills(folder, count, seed):
    """Three agents write and gossip. One at a time is killed, checked alone, and started again."""
    random, paths = Random(seed), make_fleet(folder, 3)
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in paths]
        addresses = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in sockets]
    lives, serial, acknowledged = {}, itertools.count(), []

    def start(at):
        receipts, life = folder / f"receipts{next(serial)}", ExitStack()
        receipts.touch()
        peers = addresses[:at] + addresses[at + 1 :]
        job = (paths[at], addresses[at], peers, receipts, random.getrandbits(32))
        lives[at] = life, life.enter_context(running(write_for_ever, *job)), receipts

    def kill(at):
        life, process, receipts = lives.pop(at)
        alive = process.is_alive()
        life.close()
        require(alive, f"agent{at} stopped by itself")
        ids = receipts.read_text().rpartition("\n")[0].split()
        with Memory.open(paths[at]) as memory, memory._replica.db.read():
            require(not lacking(memory, ids), f"agent{at} lost an acknowledged write")
            torn = "SELECT 1 FROM ops WHERE predicate GLOB 'b?' GROUP BY topic HAVING count(*) != ?"
            require(not memory._replica.db.rows(torn, BATCH), f"agent{at} holds part of a batch")
        acknowledged.extend(ids)

    try:
        for at in range(len(paths)):
            start(at)
        at = 0
        for _ in range(count):
            if random.random() < 0.9:  # Otherwise it may die while it is still opening.
                wait_for(lambda at=at: lives[at][2].stat().st_size, f"agent{at} to write")
            time.sleep(random.uniform(0, 0.05))
            kill(at)
            start(at)
            at = at if random.random() < 0.8 else random.randrange(len(paths))
    finally:
        for at in list(lives):
            kill(at)
    require_sound(paths, acknowledged)
    return f"{count} kills: none of {len(acknowledged):,} acknowledged writes was lost"


# A full disk


def fill_disk(path, peer, pipe):
    """The kernel refuses to grow any of this process's files, until it is told there is room."""
    room = resource.getrlimit(resource.RLIMIT_FSIZE)
    acknowledged, errors = [], []
    with Memory.open(path) as memory, memory.serve(peers=[peer]):
        resource.setrlimit(resource.RLIMIT_FSIZE, (DISK_BYTES, room[1]))
        while len(errors) < 20:
            try:
                acknowledged.append(memory.remember(os.urandom(4000).hex()).id)
            except StorageError as error:
                errors.append(str(error))
        pipe.send((errors[0], lacking(memory, acknowledged)))
        theirs = pipe.recv()
        resource.setrlimit(resource.RLIMIT_FSIZE, room)
        acknowledged.append(memory.remember("there is room again").id)
        wait_for(lambda: not lacking(memory, theirs), "gossip to go on")
        pipe.send(acknowledged)


def full_disk(folder):
    paths = make_fleet(folder, 2)
    ours, theirs = PROCESSES.Pipe()
    with (
        Memory.open(paths[0]) as peer,
        peer.serve() as server,
        running(fill_disk, paths[1], server.address, theirs),
    ):
        theirs.close()
        error, lost = ours.recv()
        require("free space" in error and not lost, f"on a full disk: {error}, lost {lost}")
        sent = [peer.remember(os.urandom(20_000).hex()).id for _ in range(10)]
        time.sleep(1)  # These now reach an agent that cannot store them.
        ours.send(sent)
        acknowledged = ours.recv()
    require_sound(paths, acknowledged + sent)
    return f"full disk: a clear error, {len(acknowledged)} writes kept, and gossip went on after"


# Bad neighbours


def serve(path, pipe):
    with Memory.open(path) as memory, memory.serve() as server:
        pipe.send(server.address)
        pipe.recv()
        pipe.send(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)


def stay_silent(memory, address, ready):
    """Many callers that never begin the handshake."""
    with ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(socket.create_connection(split_address(address)))
        ready()
        time.sleep(PATIENCE_SECONDS)


def trickle(memory, address, ready):
    """A member that offers entries on every chain, then sends its answer a byte at a time."""
    keys = [bytes.fromhex(member.key) for member in memory.fleet.members()]
    with RawPeer(address, memory).greet() as link:
        link.send(m.Have(tuple(Head("shared", key, 10**6, os.urandom(32)) for key in keys)))
        link.socket.sendall((500_000).to_bytes(4))
        ready()
        while True:
            link.socket.sendall(b"\0")
            time.sleep(0.1)


def never_read(memory, address, ready):
    """A member that asks for everything, again and again, and reads nothing."""
    with memory._replica.db.read():
        wanted = tuple(m.WantedEntry(head.hash, ()) for head in memory._replica.log.heads("shared"))
    with RawPeer(address, memory).greet() as link:
        ready()
        for request in itertools.count():
            link.send(m.Want(request, wanted))


def flood(memory, address, ready):
    """A member that sends pages of entries with bad signatures, as fast as the socket goes."""
    with memory._replica.db.read():
        entry = memory._replica.log.entry(1)
    forged = entry.encode().replace(entry.signature, entry.signature[:8] * 4 + entry.signature[32:])
    with RawPeer(address, memory).greet() as link:
        ready()
        while True:
            link.send(m.Have((), (forged,) * m.PAGE_ENTRIES_MAX))


def pester(nuisance, path, address, pipe):
    """Begin again whenever the server hangs up."""
    with Memory.open(path) as memory:
        while True:
            with suppress(OSError, EOFError):
                nuisance(memory, address, lambda: pipe.send(None))


def delays(writer, reader, address, count):
    """Seconds from a write on one honest agent to its arrival, by way of the server, on another."""
    found = []
    for number in range(count):
        started, claim = time.monotonic(), writer.believe("probe", "number", number)
        writer.sync(address)
        reader.sync(address)
        require(not lacking(reader, [claim.id]), "a write did not get through")
        found.append(time.monotonic() - started)
    return found


def bad_neighbours(folder, probes):
    paths, lines = make_fleet(folder, 4), []
    with Memory.open(paths[0]) as memory, Memory.open(paths[3]) as pest:
        for _ in range(20):
            memory.remember(os.urandom(20_000).hex())
        pest.sync(memory)
    ours, theirs = PROCESSES.Pipe()
    with running(serve, paths[0], theirs), Memory.open(paths[1]) as a, Memory.open(paths[2]) as b:
        theirs.close()
        address = ours.recv()
        calm = statistics.median(delays(a, b, address, probes))
        lines.append(f"a write crosses the server in {calm * 1000:.0f} ms (median); beside:")
        for nuisance in (stay_silent, trickle, never_read, flood):
            started, starting = PROCESSES.Pipe()
            with running(pester, nuisance, paths[3], address, starting):
                starting.close()
                started.recv()
                found = delays(a, b, address, probes)
            ratios = statistics.median(found) / calm, max(found) / calm
            lines.append("  {:12} {:5.1f}x, at worst {:.1f}x".format(nuisance.__name__, *ratios))
            require(ratios[0] <= SLOWDOWN_MAX, "a peer held up the others:\n" + "\n".join(lines))
        ours.send(None)
        lines.append(f"the server's memory peaked at {ours.recv()} MB")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        print(kills(Path(name, "kills"), options.kills, options.seed), flush=True)
        print(full_disk(Path(name, "disk")), flush=True)
        print(bad_neighbours(Path(name, "neighbours"), probes=15))


if __name__ == "__main__":
    sys.exit(main())
