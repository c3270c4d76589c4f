"""Every limit holds in a process with 256 MB and ten CPU seconds, from the API and from a peer."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from crdt_memory import Memory
from crdt_memory_sync import messages as m
from crdt_memory_sync.log import Head
from tests.forge import forge, payload
from tests.fuzzing.capped import LONG, OVER, nested
from tests.sync.sockets import RawPeer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limits")

CLAIM = {"kind": "claim", "subject": "a", "predicate": "b", "value": 1}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    command = [sys.executable, "-m", "tests.fuzzing.capped", str(folder / "server")]
    with Memory.open(folder / "server") as server, server.spawn(folder / "peer") as peer:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes) as process:
            yield SimpleNamespace(server=server, peer=peer, **json.loads(process.stdout.readline()))
            assert peer.sync(server).ok
        assert process.returncode == 0


def offer(link, entry):
    """Announce an entry, and hand it over when asked."""
    header = entry.header
    link.send(m.Have((Head(header.space, header.author, header.position, entry.hash),)))
    link.send(m.Entries(link.until(m.Want).request, (entry.encode(),), 1, None))


@pytest.mark.parametrize("name", OVER)
def test_the_api_names_the_limit(capped, name):
    assert OVER[name][0] in capped.refusals[name]


@pytest.mark.parametrize(
    ("limit", "values"),
    [("256 KiB", ["x" * 256 * 1024]), ("512 KiB", ["x" * 200_000] * 3), ("1,000", range(1001))],
    ids=["op", "entry", "ops"],
)
def test_a_peer_is_told_the_limit_that_its_entry_broke(capped, limit, values):
    entry = forge(capped.peer, [payload({**CLAIM, "value": value}) for value in values])
    with RawPeer(capped.address, capped.peer).greet() as link:
        offer(link, entry)
        problem = link.until(m.Unmet).problem
    assert problem.reason == "too-large"
    assert limit in problem.detail
    assert capped.server.get("a", "b") is None


@pytest.mark.parametrize(
    "fields",
    [
        {"value": nested(33)},
        {"value": nested(500)},
        {"because": [n.to_bytes(32) for n in range(65)]},
        {"subject": LONG},
        {"predicate": LONG},
        {"origin": "tool:" + LONG},
        {"user": LONG},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_a_signed_op_over_a_limit_on_its_fields_is_kept_and_means_nothing(capped, fields):
    """Refusing the entry would block all that its author wrote after it."""
    entry = forge(capped.peer, [payload({**CLAIM, **fields})])
    with RawPeer(capped.address, capped.peer).greet() as link:
        offer(link, entry)
        while entry.hash not in [head.hash for head in link.until(m.Have).heads]:
            pass
    with capped.server._replica.db.read():
        assert capped.server._replica.unjudged.by_id(entry.op_ids()[0]).body == {}


@pytest.mark.parametrize("size", [1024 * 1024, 2**32 - 1])
def test_a_frame_is_refused_at_its_length(capped, size):
    with RawPeer(capped.address, capped.peer).greet() as link:
        link.socket.sendall(size.to_bytes(4))
        assert "1 MiB" in link.until(m.Bye).detail


@pytest.mark.parametrize(
    "frame",
    [b"\x91" * 1_000_000, b"\xdd\xff\xff\xff\xff", b"\xdc\x04\x00" * 300_000],
    ids=["deep", "long", "wide"],
)
def test_a_frame_that_would_unpack_to_something_vast_is_refused(capped, frame):
    with RawPeer(capped.address, capped.peer).greet() as link:
        link.socket.sendall(len(frame).to_bytes(4) + frame)
        assert link.until(m.Bye).reason == "malformed"
