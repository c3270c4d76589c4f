"""Starting servers as a host does, and talking to them with the official client."""

import re
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx2
import trio
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from crdt_memory._mcp.server import build_server
from crdt_memory._mcp.tool_context import ToolContext

READING = {"recall", "get", "explain", "read_board", "resume"}
READING |= {"context", "traverse", "check_action"}
WRITING = {"remember", "believe", "revise", "relate", "retract", "edit_board", "handoff"}
WRITING |= {"lease", "learn"}


def command(path, *flags):
    return [sys.executable, "-m", "crdt_memory", "mcp", "--dir", str(path), *map(str, flags)]


def over_stdio(path, *flags, mode="auto"):
    program, *args = command(path, *flags)
    return Client(StdioServerParameters(command=program, args=args), mode=mode)


def in_process(memory, *, writable=True, **view):
    context = ToolContext(memory.view(**view), writable)
    return Client(build_server(lambda _: context), raise_exceptions=True)


@asynccontextmanager
async def over_http(url, token, mode="auto"):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


@contextmanager
def http_server(path, *flags):
    """The URL of a server process, which must then stop in good order."""
    started = command(path, "--http", 0, *flags)
    with subprocess.Popen(started, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (found := re.search(r"http://\S+/mcp", said)):
                line = process.stderr.readline()
                assert line, said
                said += line
            yield found[0]
        finally:
            process.send_signal(signal.SIGTERM)
        rest = process.stderr.read()
    assert process.returncode == 0 and "Traceback" not in rest, rest


async def tools_of(client):
    return {tool.name for tool in (await client.list_tools()).tools}


async def call(client, tool, /, **arguments):
    """The structured result, which the client has checked against the tool's output schema."""
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.structured_content


async def text_of(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.content[0].text


async def refusal(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error and "\nhint: " in result.content[0].text, result
    return result.content[0].text


async def recalled(client, query="", **arguments):
    return [m["text"] for m in (await call(client, "recall", query=query, **arguments))["memories"]]


async def eventually_recalled(client, query):
    with trio.fail_after(60):
        while not (texts := await recalled(client, query)):
            await trio.sleep(0.05)
    return texts


async def twenty_writes_at_once(client):
    """Returns the texts that were written."""
    texts = {f"Parcel {n} left the depot" for n in range(20)}
    async with trio.open_nursery() as nursery:
        for text in texts:
            nursery.start_soon(lambda text=text: call(client, "remember", text=text))
    return texts
