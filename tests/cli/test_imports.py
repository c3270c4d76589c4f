"""A hook starts a process for each command, so a command imports only what it uses."""

import json
import subprocess
import sys
from importlib import import_module

import pytest
from cyclopts import App

from crdt_memory import Memory
from crdt_memory._cli.app import AREAS

SCRIPT = """
import json, sys
from crdt_memory._cli import main
assert main() == 0
print(json.dumps(sorted(sys.modules)))
"""
UNUSED = {
    *("asyncio", "chardet", "docstring_parser", "email", "fastapi", "markdown_it", "mcp"),
    *("networkx", "numpy", "platformdirs", "pycrdt", "rich.text", "subprocess", "trio", "yaml"),
    *("crdt_memory._mcp", "crdt_memory._web"),
}


@pytest.mark.parametrize("area", AREAS)
def test_the_table_of_areas_names_every_command(area):
    app = App()
    built_in = set(app)
    import_module(f"crdt_memory._cli.{area}").register(app)
    assert {*app} - built_in == {*AREAS[area].split()}, "mend AREAS in crdt_memory/_cli/app.py"


@pytest.mark.parametrize(
    ("line", "area"),
    [("get acme plan", "reading"), ("--json recall acme", "recall"), ("remember hi", "notes")],
)
def test_a_command_imports_no_other_area_and_no_library_that_it_does_not_use(tmp_path, line, area):
    with Memory.open(tmp_path) as memory:
        memory.believe("acme", "plan", "pro")
    command = [sys.executable, "-c", SCRIPT, "--dir", tmp_path, *line.split()]
    imported = set(json.loads(subprocess.check_output(command).splitlines()[-1]))
    assert {name for name in AREAS if f"crdt_memory._cli.{name}" in imported} == {area}
    assert not imported & UNUSED
    assert ("crdt_memory._recall.search" in imported) == (area == "recall")
