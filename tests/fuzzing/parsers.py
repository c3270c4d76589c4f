"""Coverage-guided fuzzing, with atheris, of each parser that reads a peer's bytes.

    python -m tests.fuzzing.parsers [TARGET ...] [--runs 100000] [--seed 1]

Each target runs in a process of its own, from inputs made here, with caps on memory and on the
time for one input. An input that fails is saved in the current folder. `--replay FILE` runs it
again.
"""

import argparse
import base64
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from random import Random

import msgpack

from crdt_memory import Invalid
from crdt_memory._model.op import Op, scope_of
from crdt_memory._model.policy import Rules
from crdt_memory._store.columns import index_columns, links_of
from crdt_memory.testing import Simulation
from crdt_memory.testing._builtin import BuiltIn
from crdt_memory.testing._replicas import entries_of
from crdt_memory_integrity import entry, keys, ops
from crdt_memory_integrity.control_state import ControlState
from crdt_memory_integrity.names import CONTROL, SHARED
from crdt_memory_integrity.refusal import Refused
from crdt_memory_sync import frames, invite
from crdt_memory_sync import messages as m
from crdt_memory_sync.log import Head, Problem

MEMORY_MB_MAX = 512
ALLOCATION_MB_MAX = 64
INPUT_SECONDS_MAX = 5
KEY = keys.SigningKey(bytes(32))
HASH, SHORT = bytes(range(32)), bytes(16)


# A parser may raise only its refusal, and what it accepts must survive a round trip.
RULES = Rules(HASH, ControlState())


def fuzz_entry(data):
    with suppress(Refused):
        assert entry.decode_entry(data, None).encode() == data


def fuzz_header(data):
    """Signed as it stands, so that the fuzzer gets past the signature to the checks behind it."""
    header, _, rest = data.partition(b"|ops|")
    signature = KEY.sign(entry._LABEL, header)
    fuzz_entry(b"\x93" + msgpack.packb(header) + msgpack.packb(signature) + rest)


def fuzz_op(data):
    """The fold must be able to index whatever passes a schema."""
    payload = data[:1] + SHORT + data[1:]
    for space in (SHARED, CONTROL):
        if body := ops.decode_body(payload, space):
            assert ops.decode_body(ops.encode_payload(body, SHORT), space) == body
            op = Op(1, HASH, "shared", KEY.public, 0, 0, False, scope_of(HASH, body), 0, 0, body)
            index_columns(RULES, op)
            list(links_of(RULES, op))


def fuzz_frame(data):
    try:
        message = frames.decode(data)
    except Refused:
        return
    assert frames.decode(frames.encode(message)) == message


def fuzz_invite(data):
    """As a line, and as the bytes inside one whose checksum is right."""
    checked = base64.b32encode(data + invite._check(data)).decode().rstrip("=").lower()
    for line in (data.decode(errors="replace"), "crdtm1x" + checked):
        with suppress(Refused):
            assert invite.encode_invite(invite.decode_invite(line)) == "".join(line.split())


def fuzz_version(data):
    with suppress(Invalid):
        _agent().delta(since=data)


def fuzz_delta(data):
    _agent().apply(data)


@cache
def _agent():
    memory = Simulation(1, seed=0)[0]
    memory.believe("acme", "plan", "pro")
    return memory


@cache
def _entries():
    """Every kind of op, from a few schedules of the merge fuzzer."""
    found = []
    for seed in range(8):
        scenario = BuiltIn(seed)
        with scenario.start() as simulation:
            for step in scenario.steps:
                scenario.play(simulation, step)
            found += [one for memory in simulation for one in entries_of(memory)]
    return Random(0).sample(found, 150)


def _messages():
    head, raw = Head(SHARED, HASH, 7, HASH), _entries()[0].encode()
    return [
        m.Hello(SHORT, True, SHORT, 1, "[::1]:7400", m.Redeem(SHORT, "billing")),
        m.Proof(0, 1, (raw,)),
        m.Bye("done", "the agent is closing the link"),
        m.Have((head,), (raw,)),
        m.Compare(1, (m.Range("a0", SHORT),), SHORT),
        m.Compared(1, (m.RangeReply(heads=(head,)), m.RangeReply(parts=(SHORT,) * 16)), SHORT),
        m.Want(1, (m.WantedEntry(HASH, (HASH,)),)),
        m.Entries(1, (raw,), 1, HASH),
        m.Unmet((head,), Problem("withheld", "not delivered")),
        m.WantBodies(1, (HASH,)),
        m.Bodies(1, (m.Body(HASH, b"body"),), 1),
        m.Peers((m.Contact(HASH, "agent.invalid:7400"),)),
        m.Releases(1000, ((HASH, 2, "0.2", bytes(64)),)),
        m.Probe(HASH[:16], "shared", (head,)),
        m.Echo(HASH[:16], 1, (head,)),
    ]


def _headers():
    for one in _entries():
        header = msgpack.packb(one.header._replace(author=KEY.public))
        yield header + b"|ops|" + msgpack.packb(msgpack.unpackb(one.encode())[2])


def _invites():
    good = invite.Invite(HASH, HASH, SHORT, "agent.invalid:7400")
    return [invite.encode_invite(good).encode(), msgpack.packb(good)]


TARGETS = {
    "entry": (fuzz_entry, lambda: [one.encode() for one in _entries()]),
    "header": (fuzz_header, _headers),
    "op": (fuzz_op, lambda: [p[:1] + p[17:] for one in _entries() for p in one.payloads if p]),
    "frame": (fuzz_frame, lambda: map(frames.encode, _messages())),
    "invite": (fuzz_invite, _invites),
    "version": (fuzz_version, lambda: [_agent().version()]),
    "delta": (fuzz_delta, lambda: [_agent().delta()]),
}


def run_apart(target, runs, seed):
    with tempfile.TemporaryDirectory() as corpus:
        for number, data in enumerate(TARGETS[target][1]()):
            Path(corpus, f"{number:03}").write_bytes(data)
        flags = {"runs": runs, "seed": seed, "max_len": 4096, "timeout": INPUT_SECONDS_MAX}
        flags |= {"rss_limit_mb": MEMORY_MB_MAX, "malloc_limit_mb": ALLOCATION_MB_MAX}
        command = [sys.executable, "-m", "tests.fuzzing.instrumented", target, corpus]
        command += [f"-{flag}={value}" for flag, value in flags.items()]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    summary = [line for line in done.stderr.splitlines() if "DONE" in line]
    passed = done.returncode == 0 and bool(summary)
    print(f"{target:8}", summary[0] if passed else done.stdout + done.stderr[-3000:], flush=True)
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--runs", type=int, default=100_000, help="inputs for each target")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run one saved input")
    options = parser.parse_args()
    if unknown := set(options.targets) - TARGETS.keys():
        parser.error(f"there is no target {min(unknown)}")
    targets = options.targets or list(TARGETS)
    if options.replay:
        for target in targets:
            TARGETS[target][0](options.replay.read_bytes())
        return False
    passed = [run_apart(target, options.runs, options.seed) for target in targets]
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
