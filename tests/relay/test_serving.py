"""Serving, joining, flushing and drifting through one real NATS server."""

import json
import subprocess
import sys
import threading
from hashlib import sha256

import pytest

from crdt_memory import Denied, Invalid, Memory, Timeout
from crdt_memory._net import relay
from crdt_memory_sync.relay.jetstream import JetStream
from crdt_memory_sync.relay.topics import LEVEL_1, Frame
from tests.relay.servers import TIMEOUT_SECONDS, until
from tests.relay.simulated import messages_for


def relay_row(memory):
    [row] = [one for one in memory.drift() if "://" in one.name]
    return row


def test_flush_and_drift_see_through_the_relay(single, founder, spawn):
    billing = spawn("billing")
    with founder.serve(relay=single.url):
        with billing.serve(relay=single.url):
            founder.believe("acme", "plan", "pro")
            assert founder.flush(timeout=TIMEOUT_SECONDS) == ["billing"]
            assert billing.get("acme", "plan").value == "pro"
        founder.believe("acme", "tier", "gold")
        assert founder.flush(relay=True, timeout=TIMEOUT_SECONDS) == []
        with pytest.raises(Timeout):  # The relay is never taken for a peer.
            founder.flush(timeout=0.2)
        [peer] = [one for one in founder.drift() if one.name == "billing"]
        assert (peer.ahead, peer.behind, peer.connected) == (0, 1, False)
        assert (relay_row(founder).name, relay_row(founder).connected) == (single.url, True)
    assert not relay_row(founder).connected
    created, messages = single.info()["created"], messages_for(founder, single.frames())
    streams = {one.content.stream for one in messages if hasattr(one.content, "stream")}
    assert streams == {sha256(created.encode()).digest()[:16]}
    assert "crdt-memory relay" not in [thread.name for thread in threading.enumerate()]


def test_a_store_of_several_megabytes_crosses_in_frames_that_fit(single, founder, spawn):
    billing = spawn("billing")
    with founder.batch() as batch:
        for number in range(12):
            batch.believe("acme", f"file {number}", chr(97 + number) * 250_000)
    with founder.serve(relay=single.url), billing.serve(relay=single.url):
        founder.flush(timeout=TIMEOUT_SECONDS)
    assert billing.digest() == founder.digest()
    assert 3_000_000 < single.info()["state"]["bytes"] < 3_200_000


def test_a_line_that_carries_few_frames_before_it_breaks_still_gets_through(
    single, founder, spawn, monkeypatch
):
    billing, frame = spawn("billing"), JetStream._frame
    founder.believe("acme", "plan", "pro")
    with founder.serve(relay=single.url):
        founder.flush(relay=True, timeout=TIMEOUT_SECONDS)

    async def rationed(self, sequence):
        self.fetched = getattr(self, "fetched", 0) + 1
        if self.fetched > 3:
            raise self._failure(TimeoutError())
        return await frame(self, sequence)

    monkeypatch.setattr(JetStream, "_frame", rationed)
    assert single.info()["state"]["messages"] > 3
    with billing.serve(relay=single.url):
        until(lambda: billing.get("acme", "plan"))


def test_a_relay_that_is_down_holds_nothing_up_and_is_used_once_it_is_back(
    make_server, founder, spawn
):
    server, billing, remote = make_server(), spawn("billing"), spawn("remote")
    with founder.serve(relay=server.url) as direct, billing.serve(peers=[direct.address]):
        founder.believe("acme", "plan", "pro")
        assert founder.flush(timeout=TIMEOUT_SECONDS) == ["billing"]
        assert until(lambda: relay_row(founder).error).reason == "relay-down"
        with pytest.raises(Timeout, match="relay does not hold"):
            founder.flush(relay=True, timeout=0.1)
        server.start()
        with remote.serve(relay=server.url):
            until(lambda: remote.get("acme", "plan"))
        until(lambda: relay_row(founder).error is None)


def test_an_invite_needs_no_address_and_its_issuer_may_answer_later(single, founder, tmp_path):
    founder.believe("acme", "plan", "pro")
    with founder.serve(relay=single.url):
        founder.flush(relay=True, timeout=TIMEOUT_SECONDS)
    invite, path = founder.fleet.invite(), tmp_path / "remote"
    with pytest.raises(Invalid, match="relay"):
        Memory.join(path, invite)
    while not single.info()["state"]["messages"]:  # Until the request is on the stream.
        with pytest.raises(Timeout):
            Memory.join(path, invite, relay=single.url, timeout=1)
    with founder.serve(relay=single.url):
        founder.flush(relay=True, timeout=TIMEOUT_SECONDS)
        founder.flush(relay=True, timeout=TIMEOUT_SECONDS)
    with Memory.join(path, invite, relay=single.url, timeout=TIMEOUT_SECONDS) as remote:
        assert (remote.name, remote.get("acme", "plan").value) == ("remote", "pro")


def test_a_deputy_admits_by_relay_and_a_spent_invite_is_refused(single, founder, spawn, tmp_path):
    founder.believe("acme", "plan", "pro")
    deputy, steps = spawn("deputy", role="admin"), []
    with deputy.serve(relay=single.url):
        deputy.flush(relay=True, timeout=TIMEOUT_SECONDS)
    invite, way = (
        deputy.fleet.invite(role="reader"),
        {"relay": single.url, "timeout": TIMEOUT_SECONDS},
    )
    with deputy.serve(relay=single.url):
        with Memory.join(tmp_path / "a", invite, progress=lambda *s: steps.append(s), **way) as one:
            assert one.digest() == founder.digest()
        with pytest.raises(Denied, match="spent"):
            Memory.join(tmp_path / "b", invite, **way)
    assert steps
    assert all(0 < done <= total for done, total in steps)


def test_joining_takes_whichever_way_works(single, make_server, founder, tmp_path):
    with founder.serve(relay=single.url):
        invite = founder.fleet.invite(address=make_server().address)
        Memory.join(tmp_path / "far", invite, relay=single.url, timeout=TIMEOUT_SECONDS).close()
        Memory.join(tmp_path / "near", founder.fleet.invite(), relay=make_server().url).close()
    assert {one.name for one in founder.fleet.members()} == {"founder", "far", "near"}


def test_the_command_line_serves_for_another_process(single, founder, spawn):
    billing = spawn("billing")
    command = [sys.executable, "-c", "from crdt_memory._cli import main; main()"]
    where = ["--dir", str(billing._replica.path), "--json"]
    serve = [*command, "serve", "--relay", single.url, *where]
    with subprocess.Popen(serve, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["event"] == "serving"
            billing.believe("acme", "plan", "pro")
            flush = [*command, "flush", "--relay", "--timeout", f"{TIMEOUT_SECONDS}s", *where]
            subprocess.run(flush, check=True, capture_output=True)
        finally:
            process.kill()
    with founder.serve(relay=single.url):
        founder.flush(relay=True, timeout=TIMEOUT_SECONDS)
    assert founder.get("acme", "plan").value == "pro"


def test_the_stream_takes_its_age_from_the_url_and_is_then_left_alone(single, founder):
    for age in ("90m", "1d"):
        with founder.serve(relay=f"{single.url}?max_age={age}"):
            founder.flush(relay=True, timeout=TIMEOUT_SECONDS)
    config = single.info()["config"]
    assert (config["max_age"], config["num_replicas"]) == (90 * 60 * 10**9, 1)


def test_a_stream_that_refuses_frames_stays_in_drift_until_it_takes_them(
    single, founder, spawn, monkeypatch
):
    spawn("billing")
    errors, end = [], relay.Relay.on_pass_end

    def watched(self, protocol):
        end(self, protocol)
        if protocol.paused:
            errors.append(relay_row(founder).error)

    monkeypatch.setattr(relay.Relay, "on_pass_end", watched)
    with founder.serve(relay=single.url):
        founder.flush(relay=True, timeout=TIMEOUT_SECONDS)
        config = single.info()["config"]
        single.command("UPDATE", **{**config, "max_msg_size": 2000})
        founder.remember("x" * 3000)
        error = until(lambda: errors)[0]
        assert error.reason == "relay-refused" and config["name"] in error.detail
        single.command("UPDATE", **config)
        founder.flush(relay=True, timeout=TIMEOUT_SECONDS)
        assert relay_row(founder).error is None


def test_a_frame_of_a_later_format_shows_in_drift_and_stops_nothing(
    single, founder, spawn, monkeypatch
):
    billing, publish = spawn("billing"), JetStream.publish
    billing.believe("acme", "plan", "pro")
    later = Frame(LEVEL_1, b"\3L")
    with monkeypatch.context() as patch:
        patch.setattr(JetStream, "publish", lambda self, frames: publish(self, [later, *frames]))
        with billing.serve(relay=single.url):
            billing.flush(relay=True, timeout=TIMEOUT_SECONDS)
    with founder.serve(relay=single.url):
        founder.flush(relay=True, timeout=TIMEOUT_SECONDS)
        row = relay_row(founder)
    assert (row.connected, row.error.reason) == (True, "newer-format")
    assert founder.get("acme", "plan").value == "pro"


def test_a_server_without_jetstream_is_named_as_the_cause(make_server, founder):
    with founder.serve(relay=make_server(jetstream=False).start().url):
        until(lambda: (error := relay_row(founder).error) and "JetStream" in error.detail)


def test_a_mistyped_url_leaves_drift_once_another_is_given(single, make_server, founder):
    late = make_server()
    with founder.serve(relay=late.url):
        until(lambda: relay_row(founder).error)
        with founder.serve(relay=single.url):
            founder.flush(relay=True, timeout=TIMEOUT_SECONDS)
        assert relay_row(founder).name == single.url
        late.start()  # It was no mistake after all, and is still being served.
        until(lambda: [one for one in founder.drift() if one.connected and one.name == late.url])


def test_flushing_to_no_relay_is_refused(founder):
    with pytest.raises(Invalid, match="no relay"):
        founder.flush(relay=True)


def test_a_missing_extra_says_how_to_install_it(founder, monkeypatch):
    monkeypatch.setattr(relay, "find_spec", lambda name: None)
    with pytest.raises(Invalid, match=r"pip install .*\[nats\]"):
        founder.serve(relay="nats://127.0.0.1")


@pytest.mark.parametrize(
    ("error", "reason"),
    [
        ({"err_code": 10008, "description": "temporarily unavailable"}, "relay-down"),
        ({"description": "raft: not leader"}, "relay-refused"),
    ],
)
def test_a_clusters_passing_faults_are_named(single, founder, monkeypatch, error, reason):
    async def reply(*_):
        return json.dumps({"error": {"code": 503, **error}}).encode()

    monkeypatch.setattr(JetStream, "_reply", reply)
    with founder.serve(relay=single.url):
        shown = until(lambda: relay_row(founder).error)
    assert shown.reason == reason and error["description"] in shown.detail
