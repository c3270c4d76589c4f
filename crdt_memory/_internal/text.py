"""Putting values and memories into words, as the library does."""

from crdt_memory._beliefs.wording import printable
from crdt_memory._recall.render import HEADING, label, quote
from crdt_memory._store.text import estimate_tokens, value_text

__all__ = ["HEADING", "estimate_tokens", "label", "printable", "quote", "value_text"]
