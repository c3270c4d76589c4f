"""A real server process on streamable HTTP."""

import subprocess
import sys

import httpx2
import pytest

from crdt_memory import Memory
from crdt_memory._web.tokens import Tokens
from tests.mcp_server.hosts import (
    READING,
    WRITING,
    call,
    http_server,
    over_http,
    recalled,
    refusal,
    tools_of,
    twenty_writes_at_once,
)


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    with Memory.open(tmp_path_factory.mktemp("served")) as memory:
        yield memory


@pytest.fixture(scope="module")
def url(memory):
    with http_server(memory.path, "--http-host", "memory.test") as url:
        yield url


@pytest.fixture
def token(memory):
    tokens = Tokens(memory)
    return lambda **terms: tokens.create(f"token {len(tokens.list())}", **terms)[0]


def post(url, secret, message=None, **headers):
    headers = {"Accept": "application/json, text/event-stream", **headers}
    if secret is not None:
        headers["Authorization"] = f"Bearer {secret}"
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list", **(message or {})}
    return httpx2.post(
        url, json=request, headers=headers, trust_env=False, verify=False, timeout=60
    )


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_twenty_writes_in_flight_are_all_stored(memory, url, token, mode):
    async with over_http(url, token(role="writer", user=mode), mode) as client:
        written = await twenty_writes_at_once(client)
    assert {hit.text for hit in memory.view(user=mode).recall("parcel", k=50)} == written


def test_a_backends_token_does_not_stand_for_no_user(url, token):
    answer = post(url, token(role="backend"))
    assert answer.status_code == 403 and "a token for that user" in answer.text


async def test_the_token_sets_the_role_space_and_user(memory, url, token):
    memory.remember("Lunch is at noon")
    async with (
        over_http(url, token(role="writer", user="dana")) as dana,
        over_http(url, token(role="reader", user="erin")) as erin,
        over_http(url, token(role="admin", space="kitchen")) as kitchen,
    ):
        assert await tools_of(dana) == await tools_of(kitchen) == READING | WRITING
        assert await tools_of(erin) == READING
        assert "read-only" in await refusal(erin, "remember", text="Lunch is off")
        await call(dana, "remember", text="Lunch without nuts")
        await call(kitchen, "remember", text="Lunch is soup")

        assert set(await recalled(dana, "lunch")) == {"Lunch is at noon", "Lunch without nuts"}
        assert await recalled(erin, "lunch") == ["Lunch is at noon"]
        assert await recalled(kitchen, "lunch") == ["Lunch is soup"]


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_each_earlier_protocol_version_is_spoken(url, token, version):
    secret, client = token(), {"name": "test", "version": "0"}
    hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": client}
    agreed = post(url, secret, {"method": "initialize", "params": hello})
    assert agreed.json()["result"]["protocolVersion"] == version
    asked = {"method": "tools/call", "params": {"name": "read_board"}}
    answer = post(url, secret, asked, **{"MCP-Protocol-Version": version})
    assert answer.json()["result"]["content"] == [{"type": "text", "text": "No boards."}]


def test_a_request_needs_a_token_that_is_in_force(memory, url):
    secret, _ = Tokens(memory).create("short-lived")
    assert post(url, secret).status_code == 200
    Tokens(memory).revoke("short-lived")
    for refused in (secret, None, "cmt_unknown"):
        response = post(url, refused)
        assert response.status_code == 401 and "token create" in response.json()["hint"]


def test_host_origin_and_parameters_are_checked(url, token):
    secret = token()
    assert url.startswith("http://127.0.0.1:")
    assert post(url, secret, Host="memory.test").status_code == 200
    assert post(url, secret, Host="other.test").status_code == 403
    assert post(url, secret, Origin="http://other.test").status_code == 403
    assert post(f"{url}?user=dana", secret).status_code == 400
    assert post(f"{url}/", secret).status_code == 404  # Behind TLS, a redirect would be to http.


async def test_read_only_overrides_a_writers_token(founder):
    secret, _ = Tokens(founder).create("writer", role="writer")
    with http_server(founder.path, "--read-only") as url:
        async with over_http(url, secret) as client:
            assert await tools_of(client) == READING


def test_it_does_not_need_the_web_extra():
    code = "import sys; sys.modules['fastapi'] = None; import crdt_memory._mcp.http"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
