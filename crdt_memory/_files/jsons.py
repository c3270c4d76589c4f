"""JSON and JSON Lines, read one object at a time, each with the line it starts on."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from crdt_memory._errors import Invalid

from . import names
from .records import Problem
from .rows import Record, Unreadable
from .text import LINE_CHARS_MAX, TextFile

# An object with a list under one of these keys is a wrapper: its records are in the list.
_LISTS = frozenset(
    {"results", "memories", "messages", "claims", "facts", "notes", "entities", "relations"}
    | {"data", "items", "records", "rows", "conversations"}
)
# What a wrapper says of all the records in it.
_INHERITED = ("user", "thread", "source", "origin")
_OWN_CONTENT = ("predicate", "text", "memory", "content")
_NOT_DATA = ("//", "#", "```")
_FILLER = re.compile(r"(?:[\s\ufeff\x1a]+|(?://|```)[^\n]*)*")
_CHUNK_CHARS = 64 * 1024


class _Clash(dict[str, Any]):
    """An object that gives one key twice. Python's parser would keep the last in silence."""

    key: str


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) == len(pairs):
        return fields
    clash = _Clash(fields)
    keys = [key for key, _ in pairs]
    clash.key = next(key for key, kept in zip(keys, [*fields, None], strict=False) if key != kept)
    return clash


_DECODER = json.JSONDecoder(object_pairs_hook=_object, strict=False)


def is_line_delimited(file: TextFile) -> bool:
    """Whether the file has one object on each line. Its extension often says otherwise."""
    lines = [line.strip() for line in file.head()]
    lines = [line for line in lines if line and not line.startswith(_NOT_DATA)]
    if not lines or lines[0].startswith("[") or lines[0].endswith(("{", "[")):
        return False
    if len(lines) == 1:  # Either a whole document, or a first record too long to see past.
        return False
    whole = sum(line.startswith("{") and line.endswith(("}", "},")) for line in lines)
    return lines[0].endswith("}") or whole * 2 >= len(lines)


def read_lines(file: TextFile) -> Iterator[Record | Problem]:
    """JSON Lines. A bad line costs only itself."""
    for number, line in file.lines():
        text = line.strip().strip("\0\x1a")
        if not text or text.startswith(_NOT_DATA):
            continue
        try:
            value, end = _DECODER.raw_decode(text)
        except (ValueError, RecursionError) as error:
            yield Problem(number, f"it is torn or is not JSON ({_cause(error)})")
            continue
        rest = text[end:].lstrip(", \t")
        if rest.startswith("{"):
            yield Problem(number, "it holds two objects; put each on a line of its own")
        elif rest:
            yield Problem(number, f"{rest[:40]!r} follows the object; remove it")
        else:
            yield from _records(number, value, {}, f"{number}")


def read_document(file: TextFile, warn: Callable[[str], None]) -> Iterator[Record | Problem]:
    """A list of records, or an object that wraps one; or several of these in a row.

    A wrapper may name its user after its list, so a scout reads each wrapper ahead of us.
    """
    with file.open() as ahead, file.open() as behind:
        scout, cursor = _Cursor(file, ahead), _Cursor(file, behind)
        while start := cursor.peek():
            if start == "[":
                for line, value in cursor.items():
                    yield from _records(line, value, {}, f"{cursor.count}")
            elif start == "{":
                scout.skip_to(cursor)
                yield from _top_object(scout, cursor, warn)
            else:
                raise cursor.error("expected an object or a list")


def _top_object(
    scout: _Cursor, cursor: _Cursor, warn: Callable[[str], None]
) -> Iterator[Record | Problem]:
    line, pairs, lists = cursor.line, [], []
    for key in scout.fields():
        if scout.peek() == "[" and names.squeezed(key) in _LISTS:
            lists.append(key)
            for _ in scout.items():
                pass
        else:
            pairs.append((key, scout.value()))
    outer = dict(zip(names.canonical(key for key, _ in pairs), (v for _, v in pairs), strict=True))
    if not lists or any(name in outer for name in _OWN_CONTENT):
        yield from _records(line, cursor.value(), {}, f"{line}")
        return
    context = _context(outer, {})
    for key in cursor.fields():
        if key in lists and cursor.peek() == "[":
            for item_line, value in cursor.items():
                yield from _records(item_line, value, context, f"{cursor.count}")
        elif isinstance(value := cursor.value(), list) and value:
            warn(f"The list {key!r} was not read.")


def _context(outer: dict[str, Any], inherited: dict[str, Any]) -> dict[str, Any]:
    return inherited | {name: outer[name] for name in _INHERITED if outer.get(name) is not None}


def _records(
    line: int, value: Any, context: dict[str, Any], place: str, depth: int = 0
) -> Iterator[Record | Problem]:
    """The record that `value` is, or those it wraps, as a conversation wraps its messages."""
    try:
        fields = {"items": value} if isinstance(value, list) else fields_of(value)
    except Unreadable as error:
        yield Problem(line, str(error))
        return
    lists = [fields[key] for key in fields if key in _LISTS and isinstance(fields[key], list)]
    if not lists or depth > 2 or any(name in fields for name in _OWN_CONTENT):
        given = {name: item for name, item in fields.items() if item not in (None, "")}
        yield Record(line, fields | context | given if context else fields)
        return
    context = {"conversation": fields.get("id", place)} | _context(fields, context)
    for items in lists:
        for item in items:
            yield from _records(line, item, context, place, depth + 1)


def fields_of(value: Any) -> dict[str, Any]:
    """An object's fields under their canonical names."""
    if not isinstance(value, dict):
        raise Unreadable(f"expected an object with named fields, not {str(value)[:40]!r}")
    keys = names.canonical(map(str, value))
    if twice := value.key if isinstance(value, _Clash) else names.repeated(keys):
        raise Unreadable(f"it gives {twice!r} twice")
    return dict(zip(keys, value.values(), strict=True))


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        if re.search(r",\s*[}\]]", error.doc[max(error.pos - 2, 0) : error.pos + 2]):
            return f"a comma before the closing bracket, at column {error.colno}"
        return f"{error.msg.removesuffix(' at').lower()} at column {error.colno}"
    return "nested too deep" if isinstance(error, RecursionError) else "a number is too long"


class _Cursor:
    """Steps through a document's outer brackets, and lets `json` parse what is inside."""

    def __init__(self, file: TextFile, stream: TextIO) -> None:
        self._file, self._stream = file, stream
        self._buffer, self._at, self._dropped = "", 0, 0
        self.line = 1
        self.count = 0
        """How many items of lists have been read."""

    def peek(self) -> str:
        """The next character that matters, or nothing at the end."""
        while True:
            filler = _FILLER.match(self._buffer, self._at)
            end = filler.end() if filler else self._at
            if end + 3 < len(self._buffer) or not self._read_more():
                self._advance(end)
                return self._buffer[end : end + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                if self._read_more():
                    continue
                self._advance(error.pos)
                raise self.error(error.msg.removesuffix(" at").lower()) from None
            except (ValueError, RecursionError) as error:
                raise self.error(_cause(error)) from None
            # A number at the buffer's edge may go on in the next chunk.
            if end + 3 < len(self._buffer) or not self._read_more():
                self._advance(end)
                return value

    def items(self) -> Iterator[tuple[int, Any]]:
        for _ in self._members("]"):
            self.count += 1
            yield self.line, self.value()

    def fields(self) -> Iterator[str]:
        """An object's keys. The caller reads the value after each."""
        for _ in self._members("}"):
            key = self.value()
            if not isinstance(key, str) or self.peek() != ":":
                raise self.error("expected a name in double quotes, and a colon")
            self._advance(self._at + 1)
            yield key

    def skip_to(self, other: _Cursor) -> None:
        target = other._dropped + other._at
        while target >= self._dropped + len(self._buffer):
            self._advance(len(self._buffer))
            if not self._read_more():
                raise self.error("the file changed while it was read")
        self._advance(target - self._dropped)

    def error(self, cause: str) -> Invalid:
        return Invalid(
            f"{self._file.path}, line {self.line}: the JSON is broken or cut short ({cause}).\n"
            "hint: mend that line, or export the file again. Nothing was imported."
        )

    def _members(self, close: str) -> Iterator[None]:
        self._advance(self._at + 1)
        while self.peek() != close:
            yield
            if self.peek() == ",":
                self._advance(self._at + 1)
            elif self.peek() != close:
                raise self.error(f"expected a comma or {close}")
        self._advance(self._at + 1)

    def _advance(self, to: int) -> None:
        self.line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        waiting = len(self._buffer) - self._at
        more = self._stream.read(max(_CHUNK_CHARS, waiting)) if waiting < LINE_CHARS_MAX else ""
        if more:
            self._dropped += self._at
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)
