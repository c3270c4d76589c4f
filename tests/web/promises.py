"""What the HTTP API and the MCP tools promise, one fact a line, for the pinned surface.

Adding an optional field changes no line. Making one required, or changing its type, does.
"""

from pydantic import TypeAdapter

from crdt_memory import Change
from crdt_memory._mcp.server import _TOOLS
from crdt_memory._web.app import create_app


def promises(memory):
    yield from _http(create_app(memory).openapi())
    change = TypeAdapter(Change).json_schema(mode="serialization")
    yield from _fields("http event change", change)
    for name, tool in _TOOLS.items():
        listed = tool.listing()
        yield f"mcp {name} {'reads' if listed.annotations.read_only_hint else 'writes'}"
        yield from _fields(f"mcp {name}", listed.input_schema)
        yield f"mcp {name} needs {_required(listed.input_schema)}"
        yield from _fields(f"mcp {name} result", listed.output_schema)
        for part, schema in listed.output_schema.get("$defs", {}).items():
            yield from _fields(f"mcp result {part}", schema)


def _http(document):
    schemas = document["components"]["schemas"]
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            label, parameters = f"http {method.upper()} {path}", route.get("parameters", ())
            yield f"{label} is {route['operationId']}"  # It is a label in the metrics, too.
            for parameter in parameters:
                yield from _typed(f"{label} {parameter['name']}", parameter["schema"])
            yield f"{label} needs {sorted(p['name'] for p in parameters if p['required'])}"
            for content in route.get("requestBody", {}).get("content", {}).values():
                (body,) = _kinds(content["schema"])
                yield f"{label} takes {body}, with {_required(schemas[body])}"
            status, answer = min(route["responses"].items())
            yield f"{label} answers {status}"
            for media, content in answer.get("content", {}).items():
                yield from _typed(f"{label} answers {media}", content.get("schema", {}))
    for name, schema in schemas.items():
        yield from _fields(f"http body {name}", schema)


def _required(schema):
    return sorted(schema.get("required", ()))


def _fields(label, schema):
    for name, field in schema.get("properties", {}).items():
        yield from _typed(f"{label}.{name}", field)


def _typed(label, schema):
    yield f"{label}: {' | '.join(_kinds(schema))}"
    for branch in schema.get("anyOf", [schema]):
        yield from (f"{label} = {choice}" for choice in branch.get("items", branch).get("enum", ()))


def _kinds(schema):
    if "anyOf" in schema:
        return sorted(kind for branch in schema["anyOf"] for kind in _kinds(branch))
    if "$ref" in schema:
        return [schema["$ref"].rpartition("/")[2]]
    if "items" in schema:
        return [f"[{' | '.join(_kinds(schema['items']))}]"]
    return [schema.get("type", "any")]
