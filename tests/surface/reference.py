"""Writes docs/api.md from the code itself: `python -m tests.surface.reference`."""

import ast
import dataclasses
import inspect
import re
import textwrap
import typing
from pathlib import Path

import crdt_memory
from crdt_memory import Board, Fleet, Guard, Memory, OpenAIExtractor, Server, View, Watch

PAGE = Path(__file__).parents[2] / "docs" / "api.md"
WITH_VERBS = (View, Memory, Fleet, Guard, Board, Watch, Server)

INTRODUCTION = """\
# The Python API

<!-- Generated from the code by `python -m tests.surface.reference`. Do not edit. -->

[View](#view), [Memory](#memory), [Fleet](#fleet) (`memory.fleet`), [Guard](#guard)
(`memory.guard`), [Board](#board), [Watch](#watch), [Server](#server), [records](#records) and
[errors](#errors). A `Memory` is also a `View`. `view.aio` has the same verbs,
[awaitable](watching.md); its classes are `AsyncView`, `AsyncMemory` and so on.
[`crdt_memory.testing`](fuzzing.md) and [`crdt_memory.langgraph`](langgraph.md) have their own
pages.

**A program that uses only these keeps working in later versions.** Any name that starts with `_`
is private, as are the packages `crdt_memory_sync` and `crdt_memory_integrity`. Of the classes here,
call only `Profile` and `OpenAIExtractor` yourself. Later versions may add optional arguments,
fields, markers and kinds, reword messages, and improve rankings and detectors.

| An argument that is | Takes |
|---|---|
| a value, or metadata | JSON: text, a finite number, a boolean, None, a list or a dict |
| a time | a `datetime`, a `date` or ISO 8601 text. One without a zone is UTC. |
| `ttl`, `timeout` | seconds, a `timedelta`, or text such as `"30s"`, `"5m"`, `"2h"`, `"7d"` |
| a claim | a `Claim`, or its id; the first 8 digits will do |
| an agent | a `Member`, its key, or its name unless that is ambiguous |
| `progress` | a function of two numbers: how much is done, and how much there is |
"""


def names_of(kind):
    """Its public members, in the order of the source, without those of a public parent."""
    inherited = set(dir(View)) if kind is Memory else set()
    ours = [base for base in kind.__mro__ if base.__module__.startswith("crdt_memory")]
    names = dict.fromkeys(name for base in ours for name in vars(base))
    return [name for name in names if name[0] != "_" and name not in inherited]


def plain(annotation):
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"\b(\w+\.)+(?=\w)|'", "", text)


def call(name, function):
    signature = inspect.signature(function)
    shown = []
    for parameter in signature.parameters.values():
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            shown.append("**options")
        elif parameter.name != "self":
            if parameter.kind is parameter.KEYWORD_ONLY and "*" not in shown:
                shown.append("*")
            text = str(parameter.replace(annotation=parameter.empty))
            shown.append(re.sub(r"(?<==).{60,}", "...", text).replace("'", '"'))
    result = re.sub(r"Iterator\[Self\]", "View", plain(signature.return_annotation))
    result = {"None": "", "Self": " → `Memory`"}.get(result, f" → `{result}`")
    return f"**`{name}`**`({', '.join(shown)})`{result}"


def member(kind, name):
    found = inspect.getattr_static(kind, name)
    if isinstance(found, property):
        return f"**`{name}`**: `{plain(found.fget.__annotations__['return'])}`", found.__doc__
    if callable(getattr(kind, name)):
        return call(name, getattr(kind, name)), inspect.getdoc(getattr(kind, name))
    return f"**`{name}`**", inspect.getdoc(found)


def verbs(kind):
    yield f"## {kind.__name__}\n\n{inspect.getdoc(kind)}"
    for name in names_of(kind):
        head, words = member(kind, name)
        assert words, f"{kind.__name__}.{name} has no docstring"
        yield f"- {head}\n\n{textwrap.indent(inspect.cleandoc(words), '  ')}"


def remarks(kind):
    """What the source says of each field: the comment beside or above it, or the text below."""
    source = inspect.getsource(kind)
    lines, body = source.splitlines(), ast.parse(source).body[0].body
    for node, after in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign):
            above = lines[node.lineno - 2].strip()
            said = lines[node.lineno - 1].partition("  # ")[2]
            said = said or (above[2:] if above.startswith("# ") else "")
            said = said or (after.value.value if isinstance(after, ast.Expr) else "")
            yield node.target.id, said


def record(kind):
    fields = dict(remarks(kind))
    items = [(f"`{name}`", said) for name, said in fields.items()]
    for name in (name for name in names_of(kind) if name not in fields):
        found = inspect.getattr_static(kind, name)
        said = (found.__doc__ or "").partition("\n")[0]
        items.append((f"`{name}`" if isinstance(found, property) else f"`{name}()`", said))
    bare = ", ".join(name for name, said in items if not said)
    listed = [f"- {bare}"] * bool(bare) + [f"- {name}: {said}" for name, said in items if said]
    return "\n".join([f"### {kind.__name__}", "", inspect.getdoc(kind), "", *listed])


def page():
    exported = [getattr(crdt_memory, name) for name in crdt_memory.__all__]
    records = [k for k in exported if dataclasses.is_dataclass(k) and k is not OpenAIExtractor]
    errors = [kind for kind in exported if issubclass(kind, Exception)]
    parts = [
        INTRODUCTION.rstrip(),
        *(part for kind in WITH_VERBS for part in verbs(kind)),
        f"## OpenAIExtractor\n\n{call('OpenAIExtractor', OpenAIExtractor)}",
        inspect.getdoc(OpenAIExtractor),
        "## Records\n\nThey are frozen dataclasses, so `dataclasses.asdict` turns one into plain"
        " data. A report has\n`ok`, which is also its truth value.",
        *map(record, records),
        "## Errors\n\nA message names the cause and, after `hint:`, the fix.",
        "\n".join(
            ["| Error | |", "|---|---|", *(f"| `{e.__name__}` | {e.__doc__} |" for e in errors)]
        ),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
