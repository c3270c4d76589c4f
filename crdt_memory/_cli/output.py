"""Printing. All text passes through here, so none of it can act as markup or drive the terminal."""

import base64
import dataclasses
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any

from crdt_memory._internal.reports import Progress
from crdt_memory._internal.text import printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text


class Line:
    """Printable text, in pieces that each have a style. Make one with `line`.

    Rich takes longer to import than most commands to run, so only a terminal gets its `Text`.
    """

    def __init__(self, pieces: list[tuple[str, str]]) -> None:
        self.pieces = pieces

    @property
    def plain(self) -> str:
        return "".join(words for words, _ in self.pieces)

    def rstrip(self) -> "Line":
        pieces = list(self.pieces)
        while pieces and not pieces[-1][0].strip():
            pieces.pop()
        return Line(pieces[:-1] + [(words.rstrip(), style) for words, style in pieces[-1:]])

    def __rich__(self) -> "Text":
        from rich.text import Text

        return Text.assemble(*self.pieces)


Part = str | tuple[str, str] | Line
"""Text, or text and its style."""

Printable = str | Line | Iterable["Printable"]
"""One line, or several."""

LISTED_MAX = 20
_PADDED_CELLS_MAX = 48
_FORCING_COLOUR = ("FORCE_COLOR", "TTY_COMPATIBLE")  # Rich reads these from the environment.


class Failed(Exception):
    """The command has said what went wrong, and must exit with status 1."""


def console(*, stderr: bool = False) -> "Console":
    """A console that prints text as it is. It is slow to import, and a pipe needs none."""
    from rich.console import Console

    class Plain(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    return Plain(stderr=stderr, markup=False, emoji=False, highlight=False)


def line(*parts: Part) -> Line:
    """One line. Control characters in it, line breaks too, are spelled out."""
    pieces = []
    for part in parts:
        if isinstance(part, Line):
            pieces += part.pieces
        else:
            words, style = (part, "") if isinstance(part, str) else part
            pieces.append((printable(words), style))
    return Line(pieces)


def lines(text: str) -> list[str]:
    """Text whose line breaks are meant, such as a board or a rendered prompt."""
    return text.replace("\r\n", "\n").expandtabs(4).removesuffix("\n").split("\n")


def table(headers: Sequence[str], rows: Iterable[Sequence[Part]]) -> Iterator[Line]:
    """Aligned columns, a row to a line. Nothing is cut off, so grep finds all of it."""
    from rich.cells import cell_len

    cells = [[line((header, "dim")) for header in headers]] if any(headers) else []
    cells += [[line(cell) for cell in row] for row in rows]
    widths = [
        min(max(cell_len(cell.plain) for cell in column), _PADDED_CELLS_MAX)
        for column in zip(*cells, strict=True)
    ]
    for row in cells:
        pieces = []
        for cell, width in zip(row, widths, strict=True):
            pieces += [*cell.pieces, (" " * (max(width - cell_len(cell.plain), 0) + 2), "")]
        yield Line(pieces).rstrip()


def fields(rows: Iterable[tuple[str, Part]]) -> Iterator[Line]:
    """Names in one column, and their values in another."""
    return table(["", ""], ([(name, "dim"), value] for name, value in rows))


def say(what: Printable, *, stderr: bool = False) -> None:
    """Print a line or several, in colour on a terminal."""
    file = sys.stderr if stderr else sys.stdout
    if file is None:  # It was closed when the process began.
        return
    may_colour = file.isatty() or any(map(os.environ.get, _FORCING_COLOUR))
    screen = console(stderr=stderr) if may_colour else None
    for text in _flatten(what):
        if screen and screen.color_system:
            screen.print(text, soft_wrap=True)
        else:  # Much quicker, for a long list sent down a pipe.
            file.write(text.plain + "\n")
    file.flush()


def note(message: str, style: str = "dim") -> None:
    """A remark for the person, kept out of the output that a program reads."""
    say(line((message, style)), stderr=True)


def print_json(result: object, *, one_line: bool = False) -> None:
    in_utf8 = (sys.stdout.encoding or "").lower().replace("-", "") == "utf8"
    text = json.dumps(
        result, default=_json_form, ensure_ascii=not in_utf8, indent=None if one_line else 2
    )
    # One write, so that threads cannot mix their lines.
    sys.stdout.write("".join(_escaped_for_json(part) + "\n" for part in text.split("\n")))
    sys.stdout.flush()


def as_dict(record: Any) -> dict[str, Any]:
    """A record's fields and its properties, such as a report's `ok`."""
    names = [field.name for field in dataclasses.fields(record)]
    names += [name for name, item in vars(type(record)).items() if isinstance(item, property)]
    return {name: getattr(record, name) for name in names if not name.startswith("_")}


@contextmanager
def progress(label: str) -> Iterator[Progress]:
    """A `progress=` callback. It draws a bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress as bars

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(printable(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


def count(number: int, noun: str, plural: str = "") -> str:
    """For example: 1 claim, or 1,200 claims."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def more(left_out: int) -> list[str]:
    """The line that ends a list, if it was cut short."""
    return [f"and {left_out:,} more: --json lists all"] if left_out > 0 else []


def some(items: Sequence[Printable]) -> Printable:
    """The first lines of what may be a long list."""
    return [items[:LISTED_MAX], more(len(items) - LISTED_MAX)]


def size(bytes_: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if bytes_ >= scale:
            return f"{bytes_ / scale:,.1f} {unit}"
    return count(bytes_, "byte")


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}Z"


def _flatten(what: Printable) -> Iterator[Line]:
    if isinstance(what, str | Line):
        yield line(what)
    else:
        for item in what:
            yield from _flatten(item)


def _escaped_for_json(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def _json_form(value: Any) -> Any:
    # A `Recall` is a list of hits wherever it stands.
    if dataclasses.is_dataclass(value) and not isinstance(value, Sequence):
        return as_dict(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) else str(value)
