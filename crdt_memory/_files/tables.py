"""CSV and its relatives, as people and spreadsheets save them."""

from __future__ import annotations

import csv
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

from crdt_memory._errors import Invalid

from . import names
from .records import Problem
from .rows import Record
from .text import UNDECODED, UNDECODED_REASON, TextFile

_DELIMITERS = ",;\t|"
_TITLE_LINES_MAX = 50
_ROW_CHARS_MAX = 1024 * 1024
_PADDING = " \t\r\n\0\x1a\xa0\u200b\u3000\ufeff"
# A row may stop before its last, optional cells, but never before it says whose it is.
_NEVER_OMITTED = frozenset({*names.CLAIM_FIELDS, *names.OWNER_FIELDS})
_FENCE = re.compile(r"`{3,} ?[\w+-]*")
_FORMULA = re.compile(r"'*(?:[\t\r\n]|[\s\x00]*[-=+@＝＋－＠])")

_Rows = dict[str, dict[int, list[str]]]  # By delimiter, then by the line that each starts on.


def defuse(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. Reading an export undoes it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _restore(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


@dataclass(frozen=True, slots=True)
class TableHeader:
    line: int
    delimiter: str
    fields: list[str]
    is_triple: bool

    @property
    def is_export(self) -> bool:
        """Our own tables are read exactly, with the spaces and line ends inside their cells."""
        return "value_type" in self.fields and "author_key" in self.fields


def find_header(file: TextFile) -> TableHeader | None:
    """The row that names the columns we need. Titles and export details may stand above it."""
    rows = {delimiter: _first_rows(file, delimiter) for delimiter in _DELIMITERS}
    best = _most_telling(rows)
    if best and names.count_known(best.fields) > 1:
        return best
    hidden = _behind_stray_quote(file, rows)
    if best and hidden:  # One of its rows may pass for a header, by a cell such as "note".
        is_its_row = best.line > hidden.line and len(best.fields) == len(hidden.fields)
        return hidden if is_its_row and names.count_known(hidden.fields) > 1 else best
    return best or hidden


def _behind_stray_quote(file: TextFile, rows: _Rows) -> TableHeader | None:
    """A header between a title's open quote and a cell like `55"`, which seems to close it."""
    lines = list(enumerate(file.head()[:_TITLE_LINES_MAX], 1))
    if all(len(starts) >= len(lines) for starts in rows.values()):
        return None
    header = _most_telling({d: {n: _cells(text, d) for n, text in lines} for d in _DELIMITERS})
    if header is None:
        return None
    width = len(header.fields)
    for starts in rows.values():
        above = [len(cells) for line, cells in starts.items() if line < header.line and cells]
        is_in_row = header.line not in starts and len(above) > 1 and above[-2] == above[-1]
        if is_in_row and (above[-1] > 1 or width == 1):
            return None  # The quoted cell belongs to some other table.
    closing = next((text for n, text in file.lines() if n > header.line and '"' in text), "")
    return header if len(_cells(closing, header.delimiter)) == width else None


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:_ROW_CHARS_MAX]], delimiter=delimiter), [])


def _most_telling(rows: _Rows) -> TableHeader | None:
    best = None
    for line in range(1, _TITLE_LINES_MAX + 1):
        if not all(line in starts for starts in rows.values()):
            continue  # It is inside a quoted cell.
        # In a row that fits the header so far, any other delimiter is part of a cell's text.
        fits = best and len(rows[best.delimiter][line]) == len(best.fields) > 1
        for delimiter in best.delimiter if best and fits else _DELIMITERS:
            cells = rows[delimiter][line]
            fields = names.canonical(cells)
            # A title such as "Note" can pass for a header of notes, so the most telling row wins.
            known = names.count_known(best.fields) if best else 0
            if names.is_header(fields) and names.count_known(fields) > known:
                best = TableHeader(line, delimiter, fields, names.is_triple(cells))
    return best


def _first_rows(file: TextFile, delimiter: str) -> dict[int, list[str]]:
    """The rows that could be the header, by the line that each starts on."""
    rows = takewhile(lambda row: row[0] <= _TITLE_LINES_MAX, _split(file.lines(), delimiter))
    return {line: [] if isinstance(cells, str) else cells for line, cells in rows}


def require_header(file: TextFile) -> TableHeader:
    header = find_header(file)
    if header is None:
        number, line = next((n, text) for n, text in enumerate(file.head(), 1) if text.strip())
        seen = names.canonical(re.split(f"[{_DELIMITERS}]", line))
        missing = ", ".join(name for name in names.CLAIM_FIELDS if name not in seen)
        raise Invalid(
            f"{file.path}, line {number}: no column is named {missing} in {line[:120]!r}.\n"
            "hint: start the table with `subject,predicate,value`, or with `text` for notes."
        )
    if name := names.repeated(header.fields):
        raise Invalid(
            f"{file.path}, line {header.line}: two columns are named {name!r}.\n"
            "hint: rename or remove one."
        )
    return header


def read_table(
    file: TextFile, header: TableHeader, *, reads_tenants: bool
) -> Iterator[Record | Problem]:
    """The rows under the header. Blank rows, code fences and repeats of the header are not data."""
    needed = _NEVER_OMITTED if reads_tenants or header.is_export else _NEVER_OMITTED - {"tenant"}
    has_synonyms = any(names.field_of(name) != name for name in header.fields)
    lines = islice(file.lines(keep_ends=header.is_export), header.line - 1, None)
    for line, cells in islice(_split(lines, header.delimiter), 1, None):
        if isinstance(cells, str):
            yield Problem(line, cells)
            continue
        tidy = [cell.strip(_PADDING) for cell in cells]
        if _holds_no_data(tidy, header):
            continue
        if reason := _misfit(tidy, header, needed):
            yield Problem(line, reason)
            continue
        values = map(_restore, cells) if header.is_export else tidy
        pairs = zip(header.fields, values, strict=False)
        fields = {name: cell for name, cell in pairs if name and cell}
        if has_synonyms:
            names.fill_from_synonyms(fields)
        yield Record(line, fields, header.is_triple)


def _holds_no_data(cells: list[str], header: TableHeader) -> bool:
    if not any(cells[1:]) and (not cells or not cells[0] or _FENCE.fullmatch(cells[0])):
        return True
    if header.delimiter == "|" and not "".join(cells).strip("-:"):
        return True  # The rule under a Markdown table's header.
    starts_alike = header.is_triple or names.squeezed(cells[0])[:4] == header.fields[0][:4]
    return starts_alike and len(cells) > 1 and names.canonical(cells) == header.fields


def _misfit(cells: list[str], header: TableHeader, needed: frozenset[str]) -> str | None:
    if UNDECODED.search("".join(cells)):
        return UNDECODED_REASON
    width = len(header.fields)
    while not header.fields[width - 1]:
        width -= 1
    if any(cells[width:]):
        return (
            f"it has more cells than the header's {width}; "
            f"put quotes around a cell that holds {header.delimiter!r}"
        )
    if omitted := [name for name in header.fields[len(cells) :] if name in needed]:
        return f"it ends after {len(cells)} of {width} cells, with no {omitted[0]}"
    return None


def _split(
    numbered: Iterator[tuple[int, str]], delimiter: str
) -> Iterator[tuple[int, list[str] | str]]:
    """Each row's first line, and its cells or what is wrong with it."""
    # The module's limit is process-wide, and below the size of a claim. It is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), _ROW_CHARS_MAX))
    lines = _Lines(numbered)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        lines.taken.clear()
        try:
            cells = next(reader, None)
        except csv.Error:
            # A stray quote swallows the lines after it: judge its own line, and read them again.
            number, line = lines.taken[0]
            lines.again.extendleft(reversed(lines.taken[1:]))
            yield number, _split_leniently(line, delimiter)
            continue
        if cells is None:
            return
        yield lines.taken[0][0], cells


def _split_leniently(line: str, delimiter: str) -> list[str] | str:
    if len(line) >= _ROW_CHARS_MAX:
        return f"it is over the limit of {_ROW_CHARS_MAX:,} characters for one row"
    unpadded = re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', line)
    try:
        return next(csv.reader([unpadded], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        if delimiter == "\t":  # Most programs write TSV with no quoting at all.
            return line.split("\t")
        return 'a quote is not closed, or text follows it; inside quotes, write " as ""'


class _Lines:
    """Feeds the CSV parser, and remembers which lines went into the current row."""

    def __init__(self, lines: Iterator[tuple[int, str]]) -> None:
        self._lines = lines
        self.taken: list[tuple[int, str]] = []
        self.again: deque[tuple[int, str]] = deque()

    def __iter__(self) -> _Lines:
        return self

    def __next__(self) -> str:
        self.taken.append(self.again.popleft() if self.again else next(self._lines))
        return self.taken[-1][1]
