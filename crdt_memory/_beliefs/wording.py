"""Ops in words. Users' text is escaped, so it cannot forge a line."""

from crdt_memory._model.op import Op
from crdt_memory._store.text import value_text


def printable(text: str) -> str:
    """The text on one line, with control and direction characters spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def statement(op: Op) -> str:
    """An op's content as plain text, unescaped."""
    if op.subject:
        sign = "is no longer" if op.action == "end" else "is not" if op.denial else "="
        return f"{op.subject} {op.predicate} {sign} {value_text(op.value)}"
    return f"{op.request}\n{op.response}" if op.kind == "experience" else op.text
