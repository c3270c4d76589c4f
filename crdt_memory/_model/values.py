"""When two names or two values are the same, and the types that a predicate can ask for."""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from crdt_memory_integrity import names

TYPES: dict[str, Callable[[Any], bool]] = {
    "text": lambda value: type(value) is str,
    "integer": lambda value: type(value) is int or (type(value) is float and value.is_integer()),
    "number": lambda value: type(value) in (int, float),
    "boolean": lambda value: type(value) is bool,
    "list": lambda value: type(value) is list,
    "object": lambda value: type(value) is dict,
}

_SEPARATORS = re.compile(r"[\s_\-\u2010-\u2015]+")
_INVISIBLE = dict.fromkeys((0x00AD, 0x200B, 0x2060, 0xFEFF))  # Soft hyphen, zero-width spaces.
# Only as JSON would write it: "01067" is a postcode, and "3.10" is not the version "3.1".
_SCALAR = re.compile(r"true|false|-?(?:0|[1-9][0-9]*)(?:\.[0-9]*[1-9]|(\.0+))?")


@lru_cache(maxsize=8192)
def spelling(name: str) -> str:
    """A name as its words, whatever their case, and whether spaces, `_` or `-` part them."""
    folded = names.loose(name)
    return _SEPARATORS.sub(" ", folded).strip() or folded


def value_key(value: Any, *, exact: bool, lenient: bool = False) -> bytes:
    """Equal for equal values. Text ignores case and outer spaces unless `exact`; 1 is 1.0.

    If `lenient`, all spacing is alike too, and text equals the number or boolean that it spells.
    """
    if type(value) is not str:
        return json.dumps(_plain(value), sort_keys=True).encode()
    if exact or not lenient:
        return b'"' + (names.exact(value) if exact else names.loose(value)).encode()
    return lenient_key(value)


def lenient_key(text: str) -> bytes:
    text = text.lower() if text.isascii() else names.loose(text).translate(_INVISIBLE)
    text = " ".join(text.split())
    if scalar := _SCALAR.fullmatch(text):
        return text.removesuffix(scalar[1] or "").encode()
    return b'"' + text.encode()


def _plain(value: Any) -> Any:
    if type(value) is float and value.is_integer():
        return int(value)
    if type(value) is list:
        return [_plain(item) for item in value]
    if type(value) is dict:
        return {key: _plain(item) for key, item in value.items()}
    return value
