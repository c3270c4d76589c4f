"""`serve --http` and `demo --web`, as processes."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx

from crdt_memory._web.tokens import Tokens
from tests.web.helper import events, ok


@contextmanager
def running(*command):
    """The process, and the first link that it prints."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "-m", "crdt_memory", *command], **pipes) as process:
        try:
            links = (re.search(r"http://\S+", line) for line in process.stdout)
            yield process, next(filter(None, links))[0]
        finally:
            process.kill()


def bearing(secret, url):
    return httpx.Client(
        base_url=url, headers={"Authorization": f"Bearer {secret}"}, trust_env=False
    )


def stops_cleanly(process):
    process.send_signal(signal.SIGTERM)
    said, _ = process.communicate(timeout=30)
    assert process.returncode == 0 and "Traceback" not in said, said


def test_serve_streams_another_process_s_write_and_stops_with_a_stream_open(founder):
    secret, _ = Tokens(founder).create("test")
    with (
        running(
            "serve", "--listen", "127.0.0.1:0", "--http", "0", "--dir", founder.path
        ) as started,
        bearing(secret, started[1]) as api,
        api.stream("GET", "/v1/changes", timeout=30) as response,
    ):
        stream = events(response)
        next(stream)
        written = founder.believe("acme", "plan", "pro")
        assert next(stream)[2]["id"] == written.id
        stops_cleanly(started[0])


def test_the_demo_prints_a_link_that_works():
    with running("demo", "--web") as (process, link):
        url, secret = link.split("#token=")
        with bearing(secret, url) as api:
            assert "demo.js" in api.get("/").text
            assert len({replica["policy_digest"] for replica in ok(api.get("/demo/replicas"))}) == 1
        stops_cleanly(process)
