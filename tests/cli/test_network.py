"""The network commands, over loopback."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import pytest

from tests.cli.terminal import run, transcript

pytestmark = pytest.mark.usefixtures("desk")


@contextmanager
def serving(*options):
    """`crdt-memory serve` in its own process. Yields a function that reads its next event."""
    command = [sys.executable, "-m", "crdt_memory", "serve", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
        try:
            yield lambda: json.loads(server.stdout.readline())
            server.terminate()
            assert (server.wait(), server.stderr.read()) == (0, b"")
        finally:
            server.kill()


def test_joining_and_gossiping_while_servers_hold_the_replicas():
    with serving() as next_event:
        address = next_event()["address"]
        transcript(f"""
            $ crdt-memory invite --name billing
            <invite>
            $ crdt-memory join <invite> --dir second
            billing is a writer in shared. Its replica is …/second
            $ crdt-memory join <invite> --dir third
            error: …spent…
            hint: …
            [1]
            $ crdt-memory believe acme plan free --dir second
            …
            $ crdt-memory sync {address} --dir second
            Synced with intake: took 0 entries, sent 1.
            $ crdt-memory serve {address} --dir second
            error: Cannot listen on {address}: …
            hint: …
            [1]
        """)
        with serving("--dir", "second", "--peer", address) as next_of_billing:
            started, met = next_of_billing(), next_of_billing()
            assert started == {"event": "serving", "name": "billing", "address": started["address"]}
            assert met.items() >= {"event": "peer", "name": "intake", "connected": True}.items()
            assert met.keys() == {"event", *run("drift --json --dir second").json[0]}
            transcript("""
                $ crdt-memory believe acme seats 40
                …
                $ crdt-memory flush
                Confirmed by billing.
                $ crdt-memory get acme seats --dir second
                acme seats = 40 (0.80)
                $ crdt-memory drift
                peer address ahead behind refused last heard state
                billing 127.0.0.1:… 0 0 0 …Z connected
            """)
    assert "1 known" in run("doctor").out


def test_http_is_served_beside_gossip():
    pytest.importorskip("fastapi")
    with serving("--http", "0") as next_event:
        assert next_event()["event"] == "serving"
        host, port = next_event()["url"].split("://")[1].split(":")
        with closing(HTTPConnection(host, int(port), timeout=30)) as connection:
            connection.request("GET", "/")
            assert b"<html" in connection.getresponse().read()


def test_syncing_two_directories():
    transcript("""
        $ crdt-memory drift
        This replica has met no peer yet.
        $ crdt-memory spawn billing
        …
        $ crdt-memory believe acme plan free --dir billing
        …
        $ crdt-memory sync billing
        Synced with billing: took 1 entry, sent 0.
        $ crdt-memory sync ./biling
        error: There is no replica in …/biling.
        hint: …
        [1]
        $ crdt-memory sync biling
        error: 'biling' is neither a directory nor HOST:PORT.
        hint: …
        [1]
        $ crdt-memory join
        error: Joining takes an invite or --delta.
        hint: …
        [1]
    """)
    run("init --dir stranger")
    assert run("sync stranger --json", status=1).json["error"] == "Denied"
