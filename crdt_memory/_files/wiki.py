"""A folder's Markdown files as pages: front matter gives claims, and `[[links]]` relations."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from posixpath import basename, splitext
from typing import Any

import yaml
from markdown_it import MarkdownIt

from crdt_memory._model.definitions import Definition
from crdt_memory_integrity.names import loose, normalize

from . import cells
from .documents import read_passages
from .records import Problem
from .rows import ClaimRow, NoteRow, Row, Unreadable
from .text import TextFile

LINKS_TO = "links_to"
# A page may also start with a horizontal rule, so a `key:` or a comment must follow.
_FRONT_MATTER = re.compile(
    r"---[ \t]*(\n(?=(?:\s|#.*+)*+.*:\s)(?s:.*?))^(?:---|\.\.\.)[ \t]*$", re.MULTILINE
)
_LINK = re.compile(r"\[\[([^\[\]|#\n]*)[^\[\]\n]*\]\]")
_MARKDOWN = MarkdownIt().disable("emphasis")


class Wiki:
    """A page's subject is its file's name, or its path if another page has that name."""

    def __init__(self, paths: Collection[str], definition: Callable[[str], Definition]) -> None:
        stems = {path: normalize("NFC", splitext(path)[0]) for path in paths}
        uses = Counter(map(basename, stems.values()))
        self.subjects = {
            path: basename(stem) if uses[basename(stem)] == 1 else stem
            for path, stem in stems.items()
        }
        self.targets = {
            loose(name): subject
            for path, subject in sorted(self.subjects.items())
            for name in (path, stems[path], subject, subject + splitext(path)[1])
        }
        self.looked_up: set[str] = set()  # In `targets`, found or not, for the last page read.
        self._definition = definition

    def read(self, path: str, file: TextFile) -> Iterator[Row | Problem]:
        subject, text = self.subjects[path], "".join(line for _, line in file.lines())
        skipped, self.looked_up = 0, set()
        if front := _FRONT_MATTER.match(text):
            try:
                yield from self._front_matter(subject, front[1])
            except (yaml.YAMLError, RecursionError) as error:
                line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 1
                cause = getattr(error, "problem", None) or "it cannot be parsed"
                yield Problem(line, f"the front matter is not YAML ({cause}); try quotes")
            skipped, text = front[0].count("\n") + 1, text[front.end() + 1 :]
        for row in read_passages(file, markdown=True, after=skipped):
            yield replace(row, about=(subject,)) if isinstance(row, NoteRow) else row
        links = {self._target(name): line for line, name in _links(text)}
        for target, line in links.items():
            if target not in ("", subject):
                yield _relation(skipped + line, subject, LINKS_TO, target)

    def _front_matter(self, subject: str, text: str) -> Iterator[Row | Problem]:
        root, keys = yaml.compose(text, yaml.BaseLoader), set()
        if not isinstance(root, yaml.MappingNode):
            raise yaml.YAMLError
        for key, node in root.value:
            line = key.start_mark.line + 1
            try:
                predicate = cells.label("a key", key.value)
                if predicate in keys:
                    raise Unreadable(f"it gives {predicate!r} twice")
                keys.add(predicate)
                yield from self._claims(line, subject, predicate, node)
            except Unreadable as error:
                yield Problem(line, str(error))

    def _claims(self, line: int, subject: str, predicate: str, node: yaml.Node) -> Iterator[Row]:
        definition = self._definition(predicate)
        value = _value(node, set())
        items = value if isinstance(value, list) else [value]
        links = [_LINK.fullmatch(item) if isinstance(item, str) else None for item in items]
        if any(links):
            for item, link in zip(items, links, strict=True):
                yield _relation(
                    line, subject, predicate, self._target(link[1] if link else str(item))
                )
            return
        if definition.type and isinstance(node, yaml.ScalarNode) and value is not None:
            items = [value := cells.typed(node.value, definition.type, commas_separate=True)]
        for item in items if definition.many else [value]:
            if not cells.is_blank(item):
                yield ClaimRow(line=line, subject=subject, predicate=predicate, value=item)

    def _target(self, name: str) -> str:
        self.looked_up.add(key := loose(name))
        return self.targets.get(key) or cells.label("a link", name)


def _relation(line: int, subject: str, predicate: str, target: str) -> ClaimRow:
    return ClaimRow(line=line, kind="relate", subject=subject, predicate=predicate, value=target)


def _value(node: yaml.Node, seen: set[int]) -> Any:
    """Text stays text unless JSON would write it so: YAML reads `NO` as false, and 010 as 8."""
    if isinstance(node, yaml.ScalarNode):
        if not node.style:
            with suppress(ValueError):
                if json.dumps(value := json.loads(node.value), allow_nan=False) == node.value:
                    return value
        return None if not node.style and node.value == "~" else normalize("NFC", node.value)
    if id(node) in seen:  # Nested aliases can grow without bound.
        raise Unreadable("it repeats a list or a mapping by an alias; write it out")
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        return {str(_value(key, seen)): _value(item, seen) for key, item in node.value}
    items = [_value(item, seen) for item in node.value]
    if _LINK.fullmatch(source := _source(node)):
        return source  # With no quotes around it, a link is a list in a list.
    return items


def _source(node: yaml.Node) -> str:
    return (node.end_mark.buffer or "")[node.start_mark.pointer : node.end_mark.pointer]


def _links(text: str) -> Iterator[tuple[int, str]]:
    """Each link's line and target. Code holds none."""
    for block in _MARKDOWN.parse(text) if "[[" in text else ():
        for token in block.children or ():
            if token.type == "text" and block.map:
                yield from ((block.map[0] + 1, name) for name in _LINK.findall(token.content))
