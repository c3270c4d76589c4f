"""What import-linter cannot see of the CLI, MCP and HTTP: attributes, and imports for types."""

import ast
from pathlib import Path

import pytest

import crdt_memory

FRONTS = ("_cli", "_mcp", "_web")
ALLOWED = {*FRONTS, "_internal", "testing"}


def private_uses(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(value=ast.Name(id="self")):
                pass
            case ast.Attribute(attr="_replica" | "_viewpoint"):
                yield node.attr
            case ast.ImportFrom(module=str(module), level=0):
                yield from _private(f"{module}.{alias.name}" for alias in node.names)
            case ast.Import():
                yield from _private(alias.name for alias in node.names)


def _private(names):
    for name in names:
        package, part, *_ = [*name.split("."), ""]
        public = part in ("", "__version__", *crdt_memory.__all__)
        if package == "crdt_memory" and not public and part not in ALLOWED:
            yield name


@pytest.mark.parametrize("front", FRONTS)
def test_a_front_uses_only_the_public_api_and_the_internal_interface(front):
    files = list((Path(crdt_memory.__file__).parent / front).rglob("*.py"))
    found = [(file.name, use) for file in files for use in private_uses(file.read_bytes())]
    assert files
    assert found == []


@pytest.mark.parametrize(
    "source",
    ["self.view._viewpoint", "from crdt_memory import _store", "import crdt_memory._model.op"],
)
def test_a_private_use_is_noticed(source):
    assert list(private_uses(source))
