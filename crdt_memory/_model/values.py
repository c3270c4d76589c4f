"""When two values are the same, and the types that a predicate can ask for."""

import json
from collections.abc import Callable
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


def value_key(value: Any, *, exact: bool) -> bytes:
    """Equal for equal values. Text ignores case and outer spaces unless `exact`; 1 is 1.0."""
    if type(value) is str:
        return b'"' + (names.exact(value) if exact else names.loose(value)).encode()
    return json.dumps(_plain(value), sort_keys=True).encode()


def _plain(value: Any) -> Any:
    if type(value) is float and value.is_integer():
        return int(value)
    if type(value) is list:
        return [_plain(item) for item in value]
    if type(value) is dict:
        return {key: _plain(item) for key, item in value.items()}
    return value
