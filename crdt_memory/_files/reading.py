"""From a path to a stream of rows. Nothing here touches a replica."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

from crdt_memory._errors import Invalid

from . import documents, jsons, shapes, tables
from .dates import DateOrder, Dates
from .fields import Context
from .records import Problem
from .rows import ClaimRow, Record, Row, Unreadable
from .text import TextFile, open_text

_WARNINGS_MAX = 30
FORMATS = {
    **dict.fromkeys(["csv", "tsv", "tab", "psv"], "csv"),
    **dict.fromkeys(["json", "jsonl", "ndjson", "mcp", "mem0", "chat"], "json"),
    **dict.fromkeys(["markdown", "md", "mdx"], "markdown"),
    **dict.fromkeys(["text", "rst", "log"], "text"),
    "txt": "text",
}
_STARTS_AS_JSON = re.compile(r'(\s*(//|```).*\n)*\s*(\[\s*)*(\{\s*["}]|\]\s*$)')


class FileReader:
    """One file's rows, and its problems by line. Iterate as often as you like.

    A fault that spoils the whole file raises `Invalid`. `type_of` gives the type that a
    predicate is defined with, if any: a table's values otherwise stay text.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        encoding: str | None = None,
        dates: DateOrder | None = None,
        type_of: Callable[[str], str | None] = lambda predicate: None,
        reads_tenants: bool = True,
    ) -> None:
        if dates not in (None, *get_args(DateOrder)):
            raise Invalid(f"dates must be 'day-first' or 'month-first', not {dates!r}.")
        self._file = file = open_text(checked_path(path), encoding)
        if not "".join(file.head()).strip():
            raise Invalid(f"{file.path} is empty.\nhint: did the program that wrote it fail?")
        self.path = file.path
        self._pages = jsons.Pages()
        self._first_stamp = self._stamp()
        self.format = _format_of(file, format)
        self.warnings = [file.warning] if file.warning else []
        self._header = tables.require_header(file) if self.format == "csv" else None
        if self._header and "".join(file.head()[: self._header.line - 1]).strip():
            self.warn(f"What stands above the header, on line {self._header.line}, was not read.")
        self._context = Context(
            name=file.path.stem,
            dates=Dates(dates, self._all_dates),
            delimiter=self._header.delimiter if self._header else None,
            reads_tenants=reads_tenants,
            type_of=type_of,
            warn=self.warn,
        )

    def __iter__(self) -> Iterator[Row | Problem]:
        if self.format in ("markdown", "text"):
            yield from documents.read_passages(self._file, markdown=self.format == "markdown")
            return
        self._pages = jsons.Pages()
        for record in self._records(self._pages):
            if isinstance(record, Problem):
                yield record
                continue
            try:
                yield from shapes.rows_of(record, self._context)
            except Unreadable as error:
                yield Problem(record.line, str(error))

    def warn(self, message: str) -> None:
        if message not in self.warnings and len(self.warnings) < _WARNINGS_MAX:
            self.warnings.append(message)

    @property
    def is_foreign(self) -> bool:
        """Whether it is JSON with nothing like a record in it, as a program's settings are."""
        if self.format != "json":
            return False
        records = self._records(jsons.Pages())
        return not any(isinstance(r, Record) and shapes.is_known(r.fields) for r in records)

    def missing_pages(self) -> str | None:
        """Once it has been read: words for a file that says it is part of a longer answer."""
        if self._pages.seen >= self._pages.promised:
            return None
        return f"is a partial export: it has {self._pages.seen:,} records, and says there are more"

    def has_changed(self) -> bool:
        """Whether the file was written to since it was opened."""
        return self._stamp() != self._first_stamp

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns

    def _records(self, pages: jsons.Pages) -> Iterator[Record | Problem]:
        if self._header:
            return tables.read_table(
                self._file, self._header, reads_tenants=self._context.reads_tenants
            )
        if self.format == "jsonl":
            return jsons.read_lines(self._file, pages)
        return jsons.read_document(self._file, pages, self.warn)

    def _all_dates(self) -> Iterator[Any]:
        for record in self._records(jsons.Pages()):
            if isinstance(record, Record):
                yield from shapes.dates_in(record.fields)


def read_claims(path: str | os.PathLike[str]) -> Iterator[ClaimRow]:
    """Stream a claims file's rows, in order. The first line that is not a claim raises."""
    for row in FileReader(path, reads_tenants=False):
        if isinstance(row, Problem):
            raise Invalid(f"{path}, {row}.")
        if not isinstance(row, ClaimRow):
            raise Invalid(
                f"{path}, line {row.line}: this is a note, not a claim.\n"
                "hint: give a table with the columns subject, predicate, value and source."
            )
        yield row


def checked_path(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path) or not str(path):
        raise Invalid(f"{path!r} is not a file's path.")
    return Path(os.path.expanduser(path))


def _format_of(file: TextFile, asked: str | None) -> str:
    if asked is None:
        format = _recognise(file)
    elif (format := FORMATS.get(str(asked).casefold().lstrip("."), "")) == "":
        raise Invalid(
            f"There is no import format {asked!r}.\n"
            "hint: use csv, tsv, json, jsonl, mcp, mem0, chat, markdown or text."
        )
    return "jsonl" if format == "json" and jsons.is_line_delimited(file) else format


def _recognise(file: TextFile) -> str:
    suffix = file.path.suffix.casefold().lstrip(".")
    by_name = FORMATS.get(suffix)
    if by_name == "markdown":
        return by_name
    if _STARTS_AS_JSON.match("\n".join(file.head())):
        return "json"
    if by_name in ("csv", "json"):
        return by_name
    # A spreadsheet saves "Unicode text" as a table in a .txt file.
    header = tables.find_header(file)
    if (
        header
        and len(header.fields) > 1
        and ("predicate" in header.fields or (header.line, header.delimiter) == (1, "\t"))
    ):
        return "csv"
    if by_name is None and suffix:
        raise Invalid(
            f"Cannot tell what kind of file {file.path} is.\n"
            "hint: give --format csv, json, markdown or text."
        )
    return "text"
