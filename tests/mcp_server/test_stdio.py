"""Real server processes on standard input and output."""

import json
import signal
import subprocess
import sys

import pytest

from crdt_memory import Memory
from tests.cli.terminal import run
from tests.mcp_server.hosts import (
    call,
    command,
    eventually_recalled,
    over_stdio,
    recalled,
    twenty_writes_at_once,
)

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "0"},
}


async def test_what_one_server_is_told_the_other_recalls(founder, tmp_path):
    with founder.serve() as gossip:
        invite, address = founder.fleet.invite(), gossip.address
    # From here on, only the two servers gossip. The second joins through the first.
    async with (
        over_stdio(founder.path, "--listen", address, mode="legacy") as first,
        over_stdio(tmp_path / "new", "--invite", invite, "--name", "intake") as second,
    ):
        await call(first, "remember", text="Dana prefers e-mail to calls")
        assert await eventually_recalled(second, "e-mail") == ["Dana prefers e-mail to calls"]

        await call(second, "believe", subject="acme", predicate="plan", value="pro")
        handoff = await call(second, "handoff", to="founder", about="acme", note="Refund is due")
        resumed = await call(first, "resume", **handoff)
        assert resumed["sender"] == "intake"
        assert {"Refund is due", "acme plan = pro"} <= {m["text"] for m in resumed["memories"]}

        written = await twenty_writes_at_once(second)
        assert set(await recalled(second, "parcel", k=50)) == written
    assert {hit.text for hit in founder.recall("parcel", k=50)} == written


async def test_a_second_window_starts_though_the_port_is_taken(founder, spawn):
    billing = spawn("billing")
    with founder.serve() as taken, billing.serve() as peer:
        flags = ("--listen", taken.address, "--peer", peer.address, "--user", "dana")
        async with over_stdio(founder.path, *flags) as client:
            await call(client, "remember", text="Lives in Lyon")
        assert founder.flush(timeout=60) == ["billing"]
    assert len(billing.view(user="dana").recall("Lyon")) == 1
    assert not billing.recall("Lyon")


def test_only_protocol_is_printed_and_a_stuck_model_delays_no_reply_and_no_exit(tmp_path):
    noisy_and_stuck = (
        "import os, sys, threading\n"
        "from crdt_memory._cli import main\n"
        "from crdt_memory._mcp import running, writing\n"
        "from crdt_memory._recall import local_embedder\n"
        "local_embedder._load = lambda model: threading.Event().wait()\n"
        "running._WARM_UP_EXIT_SECONDS = 0\n"
        "stored = writing._stored\n"
        "writing._stored = lambda *given: (os.write(1, b'noise\\n'), stored(*given))[1]\n"
        "sys.exit(main())\n"
    )
    started = [sys.executable, "-c", noisy_and_stuck, *command(tmp_path, "--embedder=local")[3:]]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(started, encoding="utf-8", **pipes) as process:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)

        def result(**message):
            send(**message)
            while (reply := json.loads(process.stdout.readline())).get("id") is None:
                assert reply["error"]
            return reply["result"]

        assert result(id=1, method="initialize", params=HELLO)["serverInfo"]["name"]
        send(method="notifications/initialized")
        print("not JSON", file=process.stdin)
        note = {"name": "remember", "arguments": {"text": "Zoë 😀"}}
        assert result(id=2, method="tools/call", params=note)["structuredContent"]["id"]
        search = {"name": "recall", "arguments": {"query": "anything"}}
        for n in range(100, 150):  # These wait for the model, and take every thread there is.
            send(id=n, method="tools/call", params=search)
        assert result(id=3, method="ping") == {}
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0  # Though its input is still open.
        out, err = process.stdout.read(), process.stderr.read()
    assert all("error" in json.loads(line) for line in out.splitlines())
    assert "noise" in err and "Traceback" not in err
    with Memory.open(tmp_path) as memory:
        assert memory.recall("")[0].text == "Zoë 😀"


def test_calls_in_flight_when_the_input_ends_are_answered(founder):
    messages = [
        {"id": 0, "method": "initialize", "params": HELLO},
        {"method": "notifications/initialized"},
    ]
    for n in range(1, 21):
        note = {"name": "remember", "arguments": {"text": f"Parcel {n}"}}
        messages.append({"id": n, "method": "tools/call", "params": note})
    lines = "".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages)
    ran = subprocess.run(command(founder.path), input=lines, capture_output=True, text=True)
    replies = [json.loads(line) for line in ran.stdout.splitlines()]
    assert ran.returncode == 0 and {r["id"] for r in replies if "result" in r} == set(range(21))
    assert len(founder.recall("parcel", k=50)) == 20


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--read-only", "There is no replica"),
        ("--user ''", "user"),
        ("--origin agent:x", "speak for an agent"),
        ("--peer nowhere", "nowhere"),
        ("--invite nonsense", "not a usable invite"),
        ("--embedder remote", "There is no embedder"),
        ("--http 0 --user dana", "token sets the space and the user"),
        ("--http 0 --print-config cursor", "starts the server itself"),
        ("--http-host example.org", "needs --http"),
        ("--http nonsense", "not an address"),
    ],
)
def test_a_bad_flag_is_refused_on_standard_error(flags, said):
    ran = run(f"mcp {flags}", status=1)
    assert said in ran.err and "hint: " in ran.err and ran.out == ""


@pytest.mark.parametrize("missing", ["mcp", "mcp_types", "uvicorn"])
def test_a_missing_extra_says_how_to_install_it(missing, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, missing, None)
    assert "pip install 'crdt-memory[mcp]'" in run("mcp --dir", tmp_path / "new", status=1).err
    assert not (tmp_path / "new").exists()
