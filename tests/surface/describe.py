"""All that is public, one fact a line: `python -m tests.surface.describe` adds what is new."""

import dataclasses
import inspect
import re
import typing
from pathlib import Path

import crdt_memory
import crdt_memory.langgraph
import crdt_memory.testing
from crdt_memory import Memory
from crdt_memory._store.database import Database
from crdt_memory._store.replica import Replica
from crdt_memory_integrity.keys import SigningKey
from tests.cli.reference import commands
from tests.web.promises import promises

PINNED = Path(__file__).with_name("surface.txt")
MODULES = (crdt_memory, crdt_memory.testing, crdt_memory.langgraph)
EXPORTED = [getattr(module, name) for module in MODULES for name in module.__all__]


def function(label, call):
    """A line for each parameter, so that adding an optional one changes no line."""
    yield f"{label}()"
    parameters = [p for p in inspect.signature(call).parameters.values() if p.name != "self"]
    for place, parameter in enumerate(parameters):
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            (options,) = typing.get_args(parameter.annotation)
            yield from (f"{label}(*, {name}=...)" for name in options.__optional_keys__)
            continue
        lead = "*" if parameter.kind > parameter.POSITIONAL_OR_KEYWORD else place
        plain = str(parameter.replace(annotation=parameter.empty))
        yield f"{label}({lead}, {re.sub(r'(?<==)(<.*>|.{60,})', '...', plain)})"


def members(label, kind):
    parents = [base for base in kind.__mro__[1:] if base in EXPORTED]
    yield f"{label}: {parents[0].__name__}" if parents else label
    fields = {f.name for f in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    ours = [base for base in kind.__mro__ if base.__module__.startswith("crdt_memory")]
    inherited = {name for parent in parents for name in dir(parent)} - vars(kind).keys()
    names = fields.union(*map(vars, ours)) - inherited
    for name in (name for name in names if not name.startswith("_")):
        member = inspect.getattr_static(kind, name, None)
        if inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            yield from function(f"{label}.{name}", getattr(kind, name))
        else:
            yield f"{label}.{name}"
    if kind.__name__ in ("Profile", "OpenAIExtractor", "Simulation", "CrdtStore"):
        yield from function(label, kind)  # Callers make only these themselves.


def python():
    for module in MODULES:
        for name in module.__all__:
            thing, label = getattr(module, name), f"{module.__name__}.{name}"
            yield from (members if inspect.isclass(thing) else function)(label, thing)
    yield from ("crdt_memory.Memory.fleet", "crdt_memory.Memory.guard")


def command_line():
    for words, command in commands():
        yield f"cli {' '.join(words)}"
        for argument in command.assemble_argument_collection():
            if argument.show:
                yield f"cli {' '.join(words)} {' '.join(argument.names)}"


def servers():
    with Memory(Replica(Database(":memory:"), SigningKey(bytes(32)))) as memory:
        yield from promises(memory)


def surface():
    return {*python(), *command_line(), *servers()}


if __name__ == "__main__":
    pinned = PINNED.read_text().splitlines() if PINNED.exists() else []
    PINNED.write_text("\n".join(sorted({*pinned, *surface()})) + "\n")
