"""What the keyword index holds of an op.

The index keeps no copy of the text, and an op is taken out by giving the same rows again. So a
change to what these functions return, or to `text.searchable`, must raise `RECIPE`.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from unicodedata import unidata_version

from crdt_memory._model.op import STATEMENT_KINDS, Op
from crdt_memory_integrity.names import loose
from crdt_memory_integrity.ops import Body

from .text import (
    PASSAGE_CHARS_MAX,
    PASSAGES_MAX,
    is_plain_latin,
    name_tokens,
    passages,
    searchable,
    value_text,
)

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
        rows.other_words.extend(_other_words(op.n, op.body, in_words=in_words))
    return rows


def rows_of_alike(
    first: Op, subjects: Sequence[str], predicates: Sequence[str], values: Sequence[Any]
) -> TextRows:
    """Those of `first`, and of the claims after it that differ only in these three fields."""
    claims = zip(subjects, predicates, values, strict=True)
    texts = [f"{s} {p} {v if type(v) is str else value_text(v)} " for s, p, v in claims]
    joined, numbers = "\n".join(texts), range(first.n, first.n + len(texts))
    others = rows_of([first]).other_words
    if not is_plain_latin(joined):  # Then `other_words` differ from one claim to the next.
        others = []
        for n, s, p, v in zip(numbers, subjects, predicates, values, strict=True):
            body = {**first.body, "subject": s, "predicate": p, "value": v}
            others += _other_words(n, body, in_words=is_plain_latin(texts[n - first.n]))
    elif others:
        others = [(n, others[0][1]) for n in numbers]
    if searchable(joined) != joined:
        texts = list(map(searchable, texts))
    rowids = range(first.n * PASSAGES_MAX, numbers.stop * PASSAGES_MAX, PASSAGES_MAX)
    return TextRows(list(zip(rowids, texts, strict=True)), others)


def text_of(op: Op, part: int) -> str:
    """One passage of a claim or note, as it is indexed."""
    return searchable(_labelled_passages(op)[part])


def _other_words(n: int, body: Body, *, in_words: bool) -> list[tuple[int, str]]:
    if in_words and _PLAIN_FIELDS.issuperset(body):
        return []
    skipped = _PLAIN_FIELDS if in_words else _NOT_TEXT
    rest = [value for field, value in body.items() if field not in skipped]
    tokens = name_tokens(" ".join(map(loose, _strings(rest))))
    return [(n, " ".join(tokens))] if tokens else []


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
