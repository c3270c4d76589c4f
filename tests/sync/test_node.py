"""Real sockets, threads and processes, and peers that misbehave on them."""

import errno
import os
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from random import Random

import pytest
import trio

from crdt_memory import Denied, Invalid, LimitExceeded, Memory, StorageError, Timeout
from crdt_memory._net.log import ReplicaLog
from crdt_memory_integrity import limits
from crdt_memory_integrity.refusal import Reason, Refused
from crdt_memory_sync import connection, frames, handshake, tls
from crdt_memory_sync import messages as m
from crdt_memory_sync.gossip import Gossip
from crdt_memory_sync.node import Node
from tests.forge import entries_of, forge, payload
from tests.sync.sockets import RawPeer, connect, eventually
from tests.sync.wire import write


@pytest.fixture
def address(founder):
    return founder.serve().address


def assert_still_serving(founder, member, address):
    founder.believe("still", "serving", os.urandom(4).hex())
    assert member.sync(address).ok and member.digest() == founder.digest()


def test_three_agents_gossip_and_find_each_other(founder, spawn, address):
    left, right = spawn("left"), spawn("right")
    with left.serve(peers=[address]), right.serve(peers=address):
        left.believe("acme", "plan", "pro")
        assert left.flush(peers=2) == ["founder", "right"]
        founder.close()
        right.believe("acme", "seats", 5)
        assert right.flush() == ["left"]
    assert left.get("acme", "seats").value == 5


def test_a_write_by_another_process_is_noticed_and_gossiped(founder, spawn, address):
    other = spawn("other")
    other.serve(peers=[address])
    eventually(lambda: [one for one in founder.drift() if one.connected])
    code = (
        "import sys; from crdt_memory import Memory; memory = Memory.open(sys.argv[1]);"
        "memory.believe('acme', 'plan', 'pro'); print(memory.flush(), memory.drift()[0].connected)"
    )
    shown = subprocess.check_output([sys.executable, "-c", code, founder.path], text=True)
    assert shown == "['other'] True\n" and other.get("acme", "plan").value == "pro"


def test_another_handle_on_the_directory_wakes_the_node_with_no_other_traffic(founder, spawn):
    other = spawn("other")
    with founder.serve() as server, RawPeer(server.address, other).greet() as peer:
        peer.send(m.Compared(peer.until(m.Compare).request, (m.RangeReply(),), bytes(16)))
        with Memory.open(founder.path) as second:
            second.believe("acme", "plan", "pro")
        assert isinstance(peer.until(m.Have | m.Compare), m.Have)


def test_a_peer_that_comes_back_on_its_port_is_redialled(founder, spawn):
    other = spawn("other")
    with founder.serve() as first:
        other.serve(peers=[first.address])
        eventually(founder.drift)
    eventually(lambda: not other.drift()[0].connected)
    other.believe("acme", "plan", "pro")
    with founder.serve(first.address):
        assert other.flush() == ["founder"]


def test_a_peer_restarts_while_its_old_connection_is_half_open(founder, spawn, address):
    other = spawn("other")
    with RawPeer(address, other).greet():
        other.believe("acme", "plan", "pro")
        with other.serve(peers=[address]):
            assert other.flush() == ["founder"]


def test_two_clones_of_one_key_both_connect(founder, spawn, address, tmp_path):
    spawn("original").close()
    subprocess.run(["cp", "-r", tmp_path / "original", tmp_path / "copy"], check=True)
    with Memory.open(tmp_path / "original") as one, Memory.open(tmp_path / "copy") as two:
        for number, clone in enumerate((one, two)):
            clone.believe(f"clone{number}", "p", 1)
            clone.serve(peers=[address])
        eventually(lambda: len(one.beliefs()) == len(two.beliefs()) == 2)
        assert one.flush() == two.flush() == ["founder"]
    assert len(founder.verify().forks) == 1


def test_an_entry_at_the_limit_is_delivered_and_one_byte_more_is_refused(founder, spawn, address):
    other = spawn("other")

    def entry(size):
        for slack in range(600):
            pads = ["x" * (limits.OP_BYTES_MAX - 100), "x" * (size // 2 - slack)]
            found = forge(other, [payload({"kind": "future", "pad": pad}) for pad in pads]).encode()
            if len(found) == size:
                return found
        raise AssertionError

    with RawPeer(address, other).greet() as peer:
        peer.send(m.Have((), (entry(limits.ENTRY_BYTES_MAX + 1),)))
        assert (
            eventually(lambda: founder.drift() and founder.drift()[0].error).reason == "too-large"
        )
        peer.send(m.Have((), (entry(limits.ENTRY_BYTES_MAX),)))
        eventually(lambda: entries_of(founder))
    assert other.sync(address).taken == 1
    with pytest.raises(LimitExceeded):
        other.remember("x" * (limits.OP_BYTES_MAX + 1))


def bad_entries(author, foreigner):
    good = forge(author, [payload({"kind": "future"})]).encode()
    return {
        "altered-ops": good.replace(b"future", b"FUTURE"),
        "malformed": good[:-1],
        "foreign-fleet": forge(foreigner, [payload({"kind": "future"})]).encode(),
        "not-granted": forge(author, [payload({})], space="elsewhere").encode(),
        "too-large": forge(author, [payload({})] * (limits.ENTRY_OPS_MAX + 1)).encode(),
        "newer-format": good.replace(b"\x99\x02", b"\x99\x03", 1),
    }


def test_each_bad_entry_from_a_peer_is_refused_by_name(founder, spawn, address, tmp_path):
    other = spawn("other")
    with Memory.open(tmp_path / "foreigner") as foreigner:
        cases = bad_entries(other, foreigner)
    with RawPeer(address, other).greet() as peer:
        for number, (why, raw) in enumerate(cases.items()):
            peer.send(m.Have((m.Head("shared", peer.key.public, 0, bytes([number]) * 32),)))
            peer.send(m.Entries(peer.until(m.Want).request, (raw,), 1, None))
            assert peer.until(m.Unmet).problem.reason == why
    eventually(lambda: founder.drift()[0].refused == len(cases))
    assert entries_of(founder) == []
    assert_still_serving(founder, other, address)


def test_ops_over_a_limit_never_become_beliefs_and_a_replay_changes_nothing(
    founder, spawn, address
):
    other = spawn("other")
    deep = "bottom"
    for _ in range(limits.OP_DEPTH_MAX + 1):
        deep = [deep]
    other.believe("acme", "plan", "pro")
    (honest,) = entries_of(other)
    claim = other._replica.unjudged.by_id(honest.op_ids()[0]).body
    bodies = [
        {**claim, "subject": "fine"},
        {**claim, "subject": "deep", "value": deep},
        {**claim, "subject": "x" * (limits.NAME_BYTES_MAX + 1)},
        {**claim, "subject": "many", "because": [os.urandom(32) for _ in range(65)]},
    ]
    large = forge(other, [payload({**claim, "value": "x" * limits.OP_BYTES_MAX})])
    entries = (honest, forge(other, list(map(payload, bodies))), honest, large)
    with RawPeer(address, other).greet() as peer:
        peer.send(m.Have((), tuple(entry.encode() for entry in entries)))
        error = eventually(lambda: founder.drift() and founder.drift()[0].error)
    assert "256 KiB" in error.detail and len(entries_of(founder)) == 2
    assert sorted(belief.subject for belief in founder.beliefs()) == ["acme", "fine"]


@pytest.mark.parametrize(
    ("data", "why"),
    [
        ((2**32 - 1).to_bytes(4), "too-large"),
        ((1024 * 1024).to_bytes(4), "too-large"),
        (b"\0\0\0\3abc", "malformed"),
        (b"\0\0\0\2\x91\x63", "newer-format"),
    ],
    ids=["4 GiB", "1 MiB", "noise", "unknown message"],
)
def test_a_bad_frame_ends_the_link_with_its_cause(founder, spawn, address, data, why):
    other = spawn("other")
    with RawPeer(address, other).greet() as peer:
        peer.socket.sendall(data)
        assert peer.until(m.Bye).reason == why
    assert eventually(lambda: founder.drift() and founder.drift()[0].error).reason == why
    assert_still_serving(founder, other, address)


def test_half_a_frame_is_a_sign_of_life(founder, spawn, address, monkeypatch):
    signs, arriving = [], Gossip.arriving
    monkeypatch.setattr(connection, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(Gossip, "arriving", lambda *given: signs.append(1) or arriving(*given))
    frame = frames.encode(m.WantBodies(7, (bytes(32),) * 1000))
    rest = iter(len(frame).to_bytes(4) + frame)
    with RawPeer(address, spawn("other")).greet() as peer:
        eventually(lambda: peer.socket.sendall(bytes([next(rest)])) or signs)
        peer.socket.sendall(bytes(rest))
        assert peer.until(m.Bodies).request == 7


def test_a_caller_must_prove_the_key_it_names(founder, spawn, address):
    other = spawn("other")
    changes = {
        "bad-signature": lambda it: it.replace(other._replica.key.public, founder._replica.fleet),
        "malformed": lambda it: b"x" * len(it),
    }
    for why, change in changes.items():
        with RawPeer(address, other, change=change) as peer:
            assert peer.until(m.Message).reason == why
    assert_still_serving(founder, other, address)


@pytest.mark.parametrize("newer", ["server", "caller"])
def test_a_peer_that_also_speaks_a_later_protocol_is_spoken_to_in_this_one(
    founder, spawn, address, monkeypatch, newer
):
    versions = [b"\2", b"\1"] if newer == "server" else [b"\1", b"\2"]  # The server goes first.
    monkeypatch.setattr(
        tls, "challenge", lambda: b"crdt-memory sync" + versions.pop(0) + os.urandom(32)
    )
    assert_still_serving(founder, spawn("other"), address)
    assert versions == []


def test_a_server_that_no_longer_speaks_this_protocol_can_say_so(
    founder, spawn, address, monkeypatch
):
    def refuse(*_):
        raise Refused(Reason.NEWER_FORMAT, "this agent needs protocol 2")

    monkeypatch.setattr(tls, "caller_key", refuse)
    with pytest.raises(Invalid, match=r"(?s)needs protocol 2.*hint: upgrade"):
        spawn("other").sync(address)


def test_a_proof_made_for_one_server_is_no_good_to_another(founder, spawn):
    caller, middle, server = spawn("caller")._replica.key, os.urandom(32), founder._replica.fleet
    challenge = tls.challenge()
    assert tls.caller_key(server, challenge, tls.respond(caller, server, challenge))
    for response in (
        tls.respond(caller, middle, challenge),
        tls.respond(caller, server, tls.challenge()),
        tls.respond(caller, server, challenge.replace(b"sync\1", b"sync\2")),
    ):
        with pytest.raises(Refused, match="bad-signature"):
            tls.caller_key(server, challenge, response)


def test_plain_text_old_tls_and_silent_strangers_keep_no_member_out(founder, spawn, address):
    old = tls.caller_context()
    old.minimum_version = old.maximum_version = ssl.TLSVersion.TLSv1_2
    with connect(address) as plain, pytest.raises(ssl.SSLError):
        old.wrap_socket(plain)
    with connect(address) as plain, suppress(ConnectionError):
        plain.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert b"crdt" not in plain.recv(1000)
    with ExitStack() as stack:
        silent = [stack.enter_context(connect(address)) for _ in range(100)]
        assert silent[0].recv(1) == b""
        assert_still_serving(founder, spawn("other"), address)


def test_a_peer_that_asks_and_never_reads_costs_a_bounded_queue(founder, spawn, monkeypatch):
    other, queued = spawn("other"), []
    founder.remember("x" * 200_000)
    send = connection.Connection.send

    def watched(self, message):
        send(self, message)
        queued.append(self._outbox_bytes)

    monkeypatch.setattr(connection.Connection, "send", watched)
    with founder.serve() as server, RawPeer(server.address, other).greet() as peer:
        for number in range(500):
            peer.send(m.Want(number, (m.WantedEntry(entries_of(founder)[0].hash, ()),)))
        eventually(lambda: max(queued) > 4 * 2**20)
        assert_still_serving(founder, other, server.address)
    assert max(queued) < 5 * 2**20


def test_a_peer_that_floods_does_not_hold_up_the_others(founder, spawn, address):
    flooder, other, done = spawn("flooder"), spawn("other"), threading.Event()
    junk = forge(flooder, [payload({"kind": "future"})]).encode().replace(b"future", b"FUTURE")

    def flood(peer):
        while not done.is_set():
            peer.send(m.Have((), (junk,) * 50))

    with RawPeer(address, flooder).greet() as peer:
        peer.socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        thread = threading.Thread(target=flood, args=(peer,))
        thread.start()
        try:
            eventually(lambda: any(one.refused for one in founder.drift()))
            assert_still_serving(founder, other, address)
            assert thread.is_alive()
        finally:
            done.set()
            thread.join()


def test_a_full_disk_stops_nothing_for_good(founder, spawn, address, monkeypatch, caplog):
    other = spawn("other")

    def full(_):
        raise StorageError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(founder._replica, "ingest", full)
        other.serve(peers=[address])
        other.believe("acme", "plan", "pro")
        eventually(lambda: "The disk is full" in caplog.text)
        with pytest.raises(Timeout):
            other.flush(timeout=0.05)
    assert other.flush(timeout=30) == ["founder"]


def test_a_damaged_body_goes_as_a_gap_and_holds_up_nothing_behind_it(founder, spawn, address):
    other = spawn("other")
    write(founder, 3)
    with founder._replica.db.write():
        damage = "UPDATE ops SET payload = CAST(payload || 'x' AS BLOB) WHERE id = ?"
        founder._replica.db.rows(damage, entries_of(founder)[0].op_ids()[0])
    assert other.sync(address).taken == 3
    assert len(other.beliefs()) == 2 and len(other.verify().gaps) == 1


def test_sync_calls_again_if_a_busy_agent_hangs_up(founder, spawn, address, monkeypatch):
    other, enforce_link_limits = spawn("other"), handshake.enforce_link_limits
    other.believe("acme", "plan", "pro")

    def hang_up_once(state, link):
        monkeypatch.setattr(handshake, "enforce_link_limits", enforce_link_limits)
        state.close(link, "timeout", "too slow")

    monkeypatch.setattr(handshake, "enforce_link_limits", hang_up_once)
    assert other.sync(address).sent == 1 and handshake.enforce_link_limits is enforce_link_limits


def test_calling_something_that_is_no_agent(founder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"

        def answer():
            with listener.accept()[0] as caller:
                caller.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

        thread = threading.Thread(target=answer)
        thread.start()
        with pytest.raises(Timeout, match="is not a crdt-memory agent"):
            founder.sync(address)
        thread.join()
        with pytest.raises(Timeout, match="did not answer in time"):
            founder.sync(address, timeout=0.2)
        with pytest.raises(Invalid, match=r"Cannot listen on .* in use"):
            founder.serve(address)
    with pytest.raises(Timeout, match="connection refused"):
        founder.sync(address)
    assert [(one.name, one.error.reason) for one in founder.drift()] == [(address, "unreachable")]
    founder.serve()
    assert founder.drift() == []  # A mistyped address is no cause for a warning ever after.


def test_a_revoked_agent_is_told_so_over_the_network(founder, spawn, address):
    other = spawn("other")
    with RawPeer(address, other).greet() as peer:
        founder.fleet.revoke("other")
        assert peer.until(m.Bye | m.Have).reason == "revoked"
    with pytest.raises(Denied, match="has been revoked"):
        other.sync(address)


def test_closing_frees_the_port_the_threads_and_the_sockets(founder, spawn):
    def in_use():
        names = [thread.name for thread in threading.enumerate()]
        links = (os.path.realpath(f"/dev/fd/{fd}") for fd in os.listdir("/dev/fd"))
        files = sum("replica.db" not in link for link in links)  # Readers keep a few open.
        return sum(name.startswith("crdt-memory") for name in names), files

    other = spawn("other")
    before = in_use()
    with founder.serve() as server, other.serve(peers=[server.address]):
        other.sync(server.address)
    server.close()
    eventually(lambda: in_use() == before)
    founder.serve(server.address)
    founder.close()
    with pytest.raises(ConnectionRefusedError):
        connect(server.address)
    with pytest.raises(Invalid, match="closed"):
        founder.serve()


def test_a_process_that_is_out_of_files_gets_an_error_and_no_dead_server(founder, monkeypatch):
    def run(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    with founder.serve() as server:
        pass
    with monkeypatch.context() as patch:
        patch.setattr(trio, "run", run)
        for verb in (founder.serve, founder.sync):
            with pytest.raises(StorageError, match="Too many open files"):
                verb(server.address)
    founder.serve(server.address)


async def test_a_node_runs_in_a_nursery_and_a_busy_store_does_not_starve_the_loop(founder, spawn):
    other = spawn("other")
    other.believe("acme", "plan", "pro")
    listener = socket.create_server(("127.0.0.1", 0))
    address = f"127.0.0.1:{listener.getsockname()[1]}"
    gossip = Gossip(ReplicaLog(founder._replica), Random(0), address=address)
    node = Node(founder._replica.key, gossip, listener=listener)
    async with trio.open_nursery() as nursery:
        with founder._replica.db.lock:
            nursery.start_soon(node.run)
            with await trio.to_thread.run_sync(RawPeer, address, other) as peer:
                assert peer.server == founder._replica.key.public
        assert (await trio.to_thread.run_sync(other.sync, address)).sent == 1
        node.stop()


async def test_the_blocking_verbs_work_inside_another_trio_loop(founder, spawn):
    other = spawn("other")
    with founder.serve() as server:
        founder.believe("acme", "plan", "pro")
        assert other.sync(server.address).taken == 1
        assert founder.flush() == ["other"]
