"""Arguments as real clients send them, and schemas that their SDKs accept."""

import os
import sys
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters

# The fields of google-genai's `Schema`, which refuses any other. It has `additionalProperties`
# too, but its reader of MCP tools raises when that is false.
GEMINI_KEYWORDS = {
    *("type", "description", "title", "default", "enum", "format", "pattern", "nullable"),
    *("anyOf", "items", "minItems", "maxItems", "minimum", "maximum", "minLength", "maxLength"),
    *("properties", "required", "minProperties", "maxProperties"),
}
UNUSED = {"string": "", "integer": 0, "number": 0, "array": []}


@asynccontextmanager
async def served(memory):
    args = ["-m", "crdt_memory", "mcp", "--dir", str(memory.path)]
    server = StdioServerParameters(command=sys.executable, args=args, env=dict(os.environ))
    async with Client(server) as client:
        yield client


async def call(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return result.structured_content


async def test_lists_and_numbers_may_come_as_text(founder):
    lists = {
        '["depot"]': ("depot",),
        ' ["depot", "van 7"] ': ("depot", "van 7"),
        "['depot']": ("depot",),
        "[4711]": ("4711",),
        "[]": (),
        "null": (),
        "depot": ("depot",),
        "[draft] plan": ("[draft] plan",),
    }
    async with served(founder) as client:
        for sent, meant in lists.items():
            note = await call(client, "remember", text=f"Closed, see {sent}", about=sent)
            assert founder.claim(note["id"]).about == meant
        assert len((await call(client, "recall", query="closed", k="5"))["memories"]) == 5
        options = {"confidence": "0.5", "markers": '["assumed"]', "because": f'["{note["id"]}"]'}
        stored = await call(client, "believe", subject=7, predicate="p", value="[1]", **options)
    claim = founder.claim(stored["id"])
    assert (claim.subject, claim.value, claim.confidence) == ("7", "[1]", 0.5)
    assert claim.markers == ("assumed",) and claim.because[0].startswith(note["id"])


async def test_a_strict_client_fills_in_every_argument(founder):
    async with served(founder) as client:
        schemas = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}

        async def strictly(tool, /, **meant):
            fields = schemas[tool]["properties"].items()
            blanks = {name: UNUSED.get(field.get("type")) for name, field in fields}
            return await call(client, tool, **blanks | meant)

        note = await strictly("remember", text="The depot is closed", confidence=0.9)
        await strictly("believe", subject="depot", predicate="gate", value="", confidence=0.9)
        await strictly("edit_board", name="plan", text="1. open it")
        assert len((await strictly("recall", query="depot"))["memories"]) == 2
        assert (await strictly("explain", id=note["id"]))["evidence"][0]["id"] == note["id"]
        assert (await strictly("explain", subject="depot", predicate="gate"))["belief"]
        assert (await strictly("get", subject="depot"))["beliefs"][0]["values"][0]["value"] == ""
        assert (await strictly("read_board"))["boards"] == ["plan"]
    claim = founder.claim(note["id"])
    assert (claim.expires_at, claim.key, claim.origin) == (None, None, "agent:founder")


def keywords_in(schema):
    yield from schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")]
    for each in filter(None, inner):
        yield from keywords_in(each)


async def test_schemas_use_only_what_google_genai_accepts(founder):
    async with served(founder) as client:
        tools = (await client.list_tools()).tools
    used = {keyword for tool in tools for keyword in keywords_in(tool.input_schema)}
    assert "minimum" in used and used <= GEMINI_KEYWORDS
