"""What the keyword index holds of an op.

The index keeps no copy of the text, and an op is taken out by giving the same rows again. So a
change to what these functions return, or to `text.searchable`, must raise `RECIPE`.
"""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from unicodedata import unidata_version

from crdt_memory._model.op import STATEMENT_KINDS, Op
from crdt_memory_integrity.names import loose

from .text import PASSAGE_CHARS_MAX, PASSAGES_MAX, is_plain_latin, name_tokens, passages, searchable

RECIPE = f"1/{unidata_version}"
KINDS = frozenset((*STATEMENT_KINDS, "open", "text"))
"""The ops that hold text."""
RANKED_KINDS = ("claim", "note")

_NOT_TEXT = frozenset(("kind", "layer", "markers", "confidence", "because", "replaces", "shown"))
_IN_PASSAGES = frozenset(("subject", "predicate", "value", "text", "speaker", "about"))
_PLAIN_FIELDS = _NOT_TEXT | _IN_PASSAGES


class TextRows(NamedTuple):
    """Rowids and texts, under the name of their table."""

    words: list[tuple[int, str]]  # A passage each. Its rowid is `n * PASSAGES_MAX + part`.
    other_words: list[tuple[int, str]]  # Op `n`'s distinct `name_tokens`.


def rows_of(ops: Iterable[Op]) -> TextRows:
    rows = TextRows([], [])
    for op in ops:
        if op.kind not in KINDS:
            continue
        in_words = False
        if op.kind in RANKED_KINDS:
            parts = _labelled_passages(op)
            rows.words.extend(enumerate(map(searchable, parts), op.n * PASSAGES_MAX))
            # A name can lie across two passages, or follow an escape in a value's JSON.
            whole = len(parts) == 1 and type(op.value) not in (list, dict)
            in_words = whole and is_plain_latin(parts[0])
        if not (in_words and _PLAIN_FIELDS.issuperset(op.body)):
            skipped = _PLAIN_FIELDS if in_words else _NOT_TEXT
            rest = [value for field, value in op.body.items() if field not in skipped]
            if tokens := name_tokens(" ".join(map(loose, _strings(rest)))):
                rows.other_words.append((op.n, " ".join(tokens)))
    return rows


def text_of(op: Op, part: int) -> str:
    """One passage of a claim or note, as it is indexed."""
    return searchable(_labelled_passages(op)[part])


def _labelled_passages(op: Op) -> list[str]:
    first, *others = passages(op)
    labels = " ".join([op.speaker or "", *op.about, *_titles(op)])
    short = labels[:PASSAGE_CHARS_MAX]  # Or one op could index its subjects 200 times.
    return [f"{first} {labels}", *(f"{passage} {short}" for passage in others)]


def _titles(op: Op) -> list[str]:
    """An imported passage's file name and headings, which its text may lack."""
    where = op.metadata if op.kind == "note" else None
    if not where or type(file := where.get("file")) is not str:
        return []
    section = where.get("section")
    return [PurePosixPath(file).stem, section if type(section) is str else ""]


def _strings(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) in (list, dict):
        for item in [*value, *value.values()] if type(value) is dict else value:
            yield from _strings(item)
