"""Hosts, origins, sizes and addresses."""

import socket
from urllib.parse import urlsplit

import anyio
import pytest

from crdt_memory import Invalid, _web
from crdt_memory._web import gate
from crdt_memory._web.app import create_app
from crdt_memory._web.server import Server
from tests.web.helper import claim, ok, refused


def test_only_addresses_and_named_hosts_are_answered(client):
    api = client(None)
    for host in ("localhost", "LOCALHOST:80", "127.0.0.1:8", "[::1]:8", "Memory.example"):
        ok(api.get("/health", headers={"Host": host}))
    for host in ("other.example", "localhost.other.example", "127.0.0.1.example", "a@localhost"):
        for path in ("/", "/health", "/v1/whoami"):
            assert "--http-host" in refused(api.get(path, headers={"Host": host}), 403)


def test_another_origin_s_page_is_refused_even_with_a_token(client, server, founder):
    api = client("writer")
    for origin in ("http://other.example", "null", "http://127.0.0.1:1", server.url + ".example"):
        response = api.post("/v1/claims", json=claim(), headers={"Origin": origin})
        assert "may not call" in refused(response, 403)
    assert founder.beliefs() == []
    ok(api.post("/v1/claims", json=claim(), headers={"Origin": server.url}), 201)


def test_a_large_body_is_refused_whether_or_not_it_declares_its_length(client):
    api, body = client("writer"), b" " * (gate.BODY_BYTES_MAX + 1)
    for content in (body, iter([body[:1000], body[1000:]])):
        assert "2 MiB" in refused(api.post("/v1/claims", content=content), 413)
    ok(api.post("/v1/claims", json=claim(value="\1" * 200_000)), 201)


def test_pages_are_our_own_and_carry_a_strict_policy(client):
    api = client(None)
    for path in ("/", "/static/main.js", "/v1/whoami"):
        policy = api.get(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
    for path in ("/docs", "/redoc", "/static/app.py", "/static/..%2Fapp.py"):
        refused(api.get(path), 404)


def test_a_bare_port_is_on_loopback_and_a_bad_address_is_explained(founder, server):
    assert server.url.startswith("http://127.0.0.1:") and server.on_loopback
    app = create_app(founder)
    with pytest.raises(Invalid, match="in use"):
        Server(app, server.url.removeprefix("http://"))
    for listen in ("", "localhost", "99999", "http://localhost:80", "²"):
        with pytest.raises(Invalid, match="host:port"):
            Server(app, listen)


def test_a_missing_extra_says_how_to_install_it(founder, monkeypatch):
    monkeypatch.setattr(_web, "find_spec", lambda name: None)
    with pytest.raises(Invalid, match=r"pip install .*\[web\]"):
        _web.serve_http(founder, "0", announce=print)


def connect(server, request):
    link = socket.create_connection(("127.0.0.1", urlsplit(server.url).port), timeout=30)
    link.sendall(request)
    return link


def test_a_malformed_request_costs_only_its_own_connection(client, server):
    upgrade = b"GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: "
    for request in (
        upgrade + b"websocket\r\nSec-WebSocket-Protocol: \xe9\r\n\r\n",
        upgrade + b"h2c\r\nHTTP2-Settings: x\r\n\r\n",
        b"GET /\xc3\xa9 HTTP/1.1\r\nHost: localhost\r\n\r\n",
        b"\x16\x03\x01\x02\x00\x01\x00",  # The start of a TLS handshake.
    ):
        with connect(server, request) as link:
            assert link.recv(12) in (b"HTTP/1.1 200", b"HTTP/1.1 400")
        ok(client(None).get("/health"))


def test_a_client_that_has_stopped_reading_does_not_keep_the_server_up(caplog):
    async def endless(scope, receive, send):
        if scope["type"] == "http":
            await send({"type": "http.response.start", "status": 200, "headers": []})
            while True:
                await send({"type": "http.response.body", "body": bytes(2**20), "more_body": True})
                await anyio.sleep(0)

    with Server(endless, "0") as server:
        link = connect(server, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert link.recv(12) == b"HTTP/1.1 200"
    link.close()
    assert caplog.text == ""
