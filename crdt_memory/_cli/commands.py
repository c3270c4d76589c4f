"""Turning a function into a command. Its docstring is its help."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from cyclopts import App, Group, Parameter

START = Group("Start", sort_key=0)
WRITE = Group("Write", sort_key=1)
READ = Group("Read", sort_key=2)
RECALL = Group("Recall and handoff", sort_key=3)
FILES = Group("Files", sort_key=4)
SYNC = Group("Sync and serve", sort_key=5)
FLEET = Group("Fleet and policy", sort_key=6)
GUARD = Group("Guard", sort_key=7)
UPKEEP = Group("Upkeep", sort_key=8)
ABOUT = Group("About", sort_key=9)

Command = Callable[..., None]


def add(app: App, group: Group | None, *functions: Command) -> None:
    """Add commands, listed in this order. `mark_open` becomes mark-open, and `import_` import."""
    for function in functions:
        app.command(function, group=group, **_presentation(app, function))


def add_family(app: App, group: Group, name: str, summary: str, *functions: Command) -> App:
    """Add `crdt-memory NAME COMMAND` for each function, and return NAME's own app."""
    first_examples = [examples_of(function)[0] for function in functions]
    family = App(
        name=name,
        help=summary,
        group=group,
        sort_key=len(list(app)),
        help_epilogue=_epilogue(first_examples),
    )
    app.command(family)
    add(family, None, *functions)
    return family


def description_of(function: Command) -> str:
    """The docstring's opening paragraphs, each on one line, for the terminal to wrap."""
    opening = re.split(r"\n(?:Args|Examples):\n", inspect.getdoc(function) or "")[0]
    return "\n\n".join(" ".join(paragraph.split()) for paragraph in opening.split("\n\n"))


def examples_of(function: Command) -> list[str]:
    """The lines under `Examples:`, which ends the docstring."""
    _, _, examples = (inspect.getdoc(function) or "").partition("\nExamples:\n")
    return [line.strip() for line in examples.splitlines() if line.strip()]


def _presentation(app: App, function: Command) -> dict[str, Any]:
    return {
        "help": description_of(function),
        "help_epilogue": _epilogue(examples_of(function)),
        "sort_key": len(list(app)),
        "default_parameter": Parameter(negative=()),  # No --no-json, nor --empty-about.
    }


def _epilogue(examples: list[str]) -> str:
    return "\n  ".join(["Examples:", *examples])
