"""JSON and JSON Lines as records, each with the line that it starts on."""

from __future__ import annotations

import json
import json.scanner
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from crdt_memory._errors import Invalid

from . import names
from .cells import is_blank
from .records import Problem
from .rows import Record, Unreadable
from .text import TextFile

# An object with a list under one of these keys is a wrapper: its records are in the list.
_LISTS = frozenset(
    {"results", "memories", "messages", "claims", "facts", "notes", "entities", "relations"}
    | {"data", "items", "records", "rows", "conversations", "triples"}
)
# What a wrapper says of all the records in it.
_INHERITED = (*names.OWNER_FIELDS, "thread")
_OWN_CONTENT = ("predicate", "text", "memory", "content")
_NOT_DATA = ("//", "#", "```")
# Outside strings: comments, code fences, stray marks, and a comma after the last item.
_NOT_JSON = re.compile(
    r'("(?:[^"\\]++|\\.)*+"?)|(?://|```).*|[\ufeff\x1a]|,(?=(?:\s|//.*+)*+[\]}])'
)
_VALUE_START = re.compile(r"\S")


class _Object(dict[str, Any]):
    """A JSON object. Of a key that is given twice, a plain dict would keep the last in silence."""

    __slots__ = ("line", "twice")

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.line, self.twice = 0, None
        if len(self) < len(pairs):
            self.twice = Counter(key for key, _ in pairs).most_common(1)[0][0]


_DECODER = json.JSONDecoder(object_pairs_hook=_Object, strict=False)


def is_line_delimited(file: TextFile) -> bool:
    """Whether the file has one object on each line. Its extension often says otherwise."""
    lines = [line.strip() for line in file.head()]
    first, *rest = [line for line in lines if line and not line.startswith(_NOT_DATA)] or [""]
    if not rest or first.startswith("[") or first.endswith(("{", "[", ":")):
        return False
    try:
        return bool(_DECODER.raw_decode(first))
    except (ValueError, RecursionError):  # It is torn, or a document goes on in the next line.
        whole = sum(line.startswith("{") and line.endswith(("}", "},")) for line in rest)
        return first.count("[") <= first.count("]") and whole * 2 >= len(rest)


@dataclass(slots=True)
class Pages:
    """What the pages of an API's answer, such as mem0's, say of the whole."""

    promised: int = 0
    seen: int = 0

    def add(self, wrapper: dict[str, Any]) -> None:
        if "next" in wrapper and isinstance(results := wrapper.get("results"), list):
            self.seen += len(results)
            total = wrapper.get("count")
            self.promised = total if type(total) is int else self.seen + bool(wrapper["next"])


def read_lines(file: TextFile, pages: Pages) -> Iterator[Record | Problem]:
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
            yield from _records(number, value, {}, f"{number}", pages)


def read_document(
    file: TextFile, pages: Pages, warn: Callable[[str], None]
) -> Iterator[Record | Problem]:
    """A list of records, or an object that wraps one; or several of these in a row."""
    places = count(1)
    for line, value in _parse(file):
        items, context = value, {}
        if isinstance(value, dict):
            outer = _named(names.canonical(value), value)
            if not (lists := _lists_in(outer)) or getattr(value, "twice", None):
                yield from _records(line, value, {}, f"{line}", pages)
                continue
            pages.add(outer)
            for key, other in value.items():
                if other and isinstance(other, list) and names.squeezed(key) not in _LISTS:
                    warn(f"The list {key!r} was not read.")
            items, context = [item for each in lists for item in each], _context(outer, {})
        for item in items:
            yield from _records(
                getattr(item, "line", line), item, context, f"{next(places)}", pages
            )


def _parse(file: TextFile) -> Iterator[tuple[int, Any]]:
    """Each outermost list or object, with its line."""
    with file.open() as stream:
        text = _NOT_JSON.sub(r"\1", stream.read())
    line, counted = 1, 0

    def line_at(index: int) -> int:
        nonlocal line, counted
        line, counted = line + text.count("\n", counted, index), index
        return line

    def parse_object(start: tuple[str, int], *rest: Any) -> tuple[_Object, int]:
        first_line = line_at(start[1])
        value, end = parse_plain_object(start, *rest)
        value.line = first_line
        return value, end

    # Only the standard library's Python scanner lets a hook see where an object starts.
    decoder: Any = json.JSONDecoder(object_pairs_hook=_Object, strict=False)
    parse_plain_object, decoder.parse_object = decoder.parse_object, parse_object
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    end = 0
    try:
        while start := _VALUE_START.search(text, end):
            if start[0] not in "[{":
                raise json.JSONDecodeError("expected an object or a list", text, start.start())
            first_line = line_at(start.start())
            value, end = decoder.raw_decode(text, start.start())
            yield first_line, value
    except (ValueError, RecursionError) as error:
        raise Invalid(
            f"{file.path}, line {getattr(error, 'lineno', line)}: the JSON is broken or cut short "
            f"({_cause(error)}).\n"
            "hint: mend that line, or export the file again. Nothing was imported."
        ) from None


def _lists_in(fields: dict[str, Any]) -> list[list[Any]]:
    """The lists of records that an object wraps. It has none if it is a record itself."""
    if any(name in fields for name in _OWN_CONTENT):
        return []
    return [items for key, items in fields.items() if key in _LISTS and isinstance(items, list)]


def _context(outer: dict[str, Any], inherited: dict[str, Any]) -> dict[str, Any]:
    return inherited | {name: outer[name] for name in _INHERITED if not is_blank(outer.get(name))}


def _records(
    line: int, value: Any, context: dict[str, Any], place: str, pages: Pages, depth: int = 0
) -> Iterator[Record | Problem]:
    """The record that `value` is, or those it wraps, as a conversation wraps its messages."""
    try:
        fields = {"items": value} if isinstance(value, list) else fields_of(value)
    except Unreadable as error:
        yield Problem(line, str(error))
        return
    if not (lists := _lists_in(fields)) or depth > 2:
        if context:
            fields |= {name: item for name, item in context.items() if is_blank(fields.get(name))}
        is_triple = isinstance(value, dict) and names.is_triple(value)
        yield Record(line, fields, is_triple)
        return
    pages.add(fields)
    context = {"conversation": fields.get("id", place)} | _context(fields, context)
    for items in lists:
        for item in items:
            yield from _records(line, item, context, place, pages, depth + 1)


def fields_of(value: Any) -> dict[str, Any]:
    """An object's fields under their canonical names."""
    if not isinstance(value, dict):
        raise Unreadable(f"expected an object with named fields, not {str(value)[:40]!r}")
    keys = names.canonical(map(str, value))
    if twice := getattr(value, "twice", None) or names.repeated(keys):
        raise Unreadable(f"it gives {twice!r} twice")
    return _named(keys, value)


def _named(keys: list[str], value: dict[str, Any]) -> dict[str, Any]:
    return names.fill_from_synonyms(dict(zip(keys, value.values(), strict=True)))


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        if re.search(r",\s*[}\]]", error.doc[max(error.pos - 2, 0) : error.pos + 2]):
            return f"a comma before the closing bracket, at column {error.colno}"
        return f"{error.msg.removesuffix(' at').lower()} at column {error.colno}"
    return "nested too deep" if isinstance(error, RecursionError) else "a number is too long"
