"""Writes docs/cli.md from the commands themselves: `python -m tests.cli.reference`."""

from pathlib import Path

from crdt_memory._cli.app import build_app
from crdt_memory._cli.commands import description_of, examples_of

PAGE = Path(__file__).parents[2] / "docs" / "cli.md"
SHARED_ROWS_MIN = 5

INTRODUCTION = """\
# The command line

<!-- Generated from the commands by `python -m tests.cli.reference`. Do not edit. -->

`crdt-memory` (or `python -m crdt_memory`) has the library's verbs. It is safe to run on a replica
that a server or another program has open.

| Common option | |
|---|---|
| `--dir PATH` | The replica's directory. Else `$CRDT_MEMORY_DIR`, else the platform's data folder, whose path is then shown on standard error. A command that adds something makes the replica if there is none. |
| `--json` | Print the result as JSON, and a stream as one object a line. An error is `{"ok": false, "error", "message", "hint"}`. |
| `--space NAME`, `--user NAME` | On commands that read or write through a view: its space (`shared`), and the user on whose behalf it acts. |
| `--as-of TIME`, `--as-of FILE` | On commands that only read a view: answer from [what this replica held](audit.md#what-a-replica-held-then) at a time, or at a version that `version` printed. |

They may stand before or after the command's name.

A value that reads as JSON and loses nothing by it is JSON: `40` is a number and `true` a boolean,
while `007` and `1.10` stay text. `--text` keeps any value as text. Put `--` before arguments that
start with a dash. Times are ISO 8601, in UTC unless they say otherwise. Lengths of time look like
`30s`, `5m`, `2h` or `7d`.

Results go to standard output. Remarks, errors and progress bars go to standard error, and bars only
to a terminal. Control characters in stored text are spelled out, never sent to the terminal.

| Exit status | |
|---|---|
| 0 | Done. |
| 1 | Refused, not found, or a report that is not ok. |
| 2 | The command line is wrong. |
| 130 | Ctrl-C. Commands that run until they are stopped exit with 0. |
| 141 | The reader of the pipe went away. |
"""  # noqa: E501


def commands(app=None, path=()):
    """Each command's words and its app, in the order of `--help`."""
    app = app or build_app()
    named = [(name, app[name]) for name in app if not name.startswith("-")]
    for name, command in named:
        if command.default_command:
            yield (*path, name), command
        yield from commands(command, (*path, name))


def page():
    app, groups = build_app(), {}
    for words, command in commands(app):
        groups.setdefault(app[words[0]].group[0], []).append((words, command))
    ordered = sorted(groups.items(), key=lambda item: item[0].sort_key)
    index = [
        f"| {group.name} | "
        + ", ".join(f"[{' '.join(words)}](#{'-'.join(words)})" for words, _ in members)
        + " |"
        for group, members in ordered
    ]
    parts = [INTRODUCTION, "\n".join(["| Commands | |", "|---|---|", *index, ""])]
    tables = {}
    for group, members in ordered:
        parts += [f"## {group.name} commands\n", *(section(*m, tables) for m in members)]
    return "\n".join(parts)


def section(words, command, tables):
    """One command's part. `tables` holds earlier ones' rows, so that long runs are not repeated."""
    function = command.default_command
    rows = [
        f"| `{argument.name}` | {meaning(argument)} |"
        for argument in command.assemble_argument_collection(parse_docstring=True)
        if argument.show and argument.parameter.group[0].name != "Common options"
    ]
    for earlier, theirs in tables.items():
        if len(same := [row for row in rows if row in theirs]) >= SHARED_ROWS_MIN:
            names = ", ".join(row.split()[1] for row in same)
            rows = [row for row in rows if row not in same]
            rows.append(f"| {names} | As for [{' '.join(earlier)}](#{'-'.join(earlier)}). |")
    tables[words] = rows
    table = ["| Argument | |", "|---|---|", *rows, ""] if rows else []
    heading = [f"### {' '.join(words)}", "", description_of(function), ""]
    return "\n".join([*heading, *table, "```sh", *examples_of(function), "```", ""])


def meaning(argument):
    words = [" ".join((argument.parameter.help or "").split())]
    if choices := argument.get_choices():
        words.append(f"One of {', '.join(f'`{choice}`' for choice in choices)}.")
    default = argument.field_info.default
    if type(default) in (str, int, float):
        words.append(f"Default: `{default}`.")
    return " ".join(words).replace("|", r"\|").replace("*", r"\*")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
