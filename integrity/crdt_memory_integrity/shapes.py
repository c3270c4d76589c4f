"""The checks from which op schemas are built. Each takes any decoded value and never raises."""

from collections.abc import Callable, Mapping, Sequence
from math import isfinite
from typing import Any, NamedTuple

from . import limits, origins

HASH_BYTES = 32

Check = Callable[[Any], bool]


class Schema(NamedTuple):
    """One kind of op: the fields it may have, and those it must."""

    fields: Mapping[str, Check]
    required: frozenset[str]
    permanent: bool = False  # It can never be erased, so it must hold no user's text.
    control: bool = False


def name(value: Any) -> bool:
    # A character takes at most four bytes, so most names need no encoding to be measured.
    return type(value) is str and (
        0 < len(value) <= limits.NAME_BYTES_MAX // 4
        or 0 < len(value.encode()) <= limits.NAME_BYTES_MAX
    )


def names(values: Sequence[Any]) -> bool:
    """Whether each is a `name`. There must be at least one."""
    if set(map(type, values)) != {str} or "" in values:
        return False
    return max(map(len, values)) <= limits.NAME_BYTES_MAX // 4 or all(map(name, values))


def text(value: Any) -> bool:
    return type(value) is str


def digest(value: Any) -> bool:
    return type(value) is bytes and len(value) == HASH_BYTES


def instant(value: Any) -> bool:
    return type(value) is int and limits.TIME_MIN <= value <= limits.TIME_MAX


def probability(value: Any) -> bool:
    return type(value) is float and 0.0 <= value <= 1.0


def flag(value: Any) -> bool:
    """A flag is true or absent, so that each meaning has one spelling."""
    return value is True


def one_of(*choices: str) -> Check:
    return lambda value: type(value) is str and value in choices


def list_of(check: Check, most: int) -> Check:
    return lambda value: type(value) is list and len(value) <= most and all(map(check, value))


def json_value(value: Any, depth: int = 0, *, binary: bool = False) -> bool:
    kind = type(value)
    if kind is str or kind is int or kind is bool or value is None:
        return True
    if kind is float:
        return isfinite(value)
    if kind is dict:
        if not all(type(key) is str or (binary and type(key) is bytes) for key in value):
            return False
        value = value.values()
    elif kind is not list:
        return binary and kind is bytes
    return depth < limits.OP_DEPTH_MAX and all(
        json_value(item, depth + 1, binary=binary) for item in value
    )


def json_object(value: Any) -> bool:
    return type(value) is dict and json_value(value)


def data(value: Any) -> bool:
    """Like JSON, with byte strings too."""
    return json_value(value, binary=True)


def _origin(value: Any) -> bool:
    # An agent's own origin is its key, written by leaving the field out. None can name it.
    return name(value) and origins.agent_in(value) is None


def voice(value: Any) -> bool:
    """A label that an admin chose, or the key that first spoke for an agent."""
    return name(value) or digest(value)


def signature(value: Any) -> bool:
    return type(value) is bytes and len(value) == 64


# On whose behalf, and on whose word, an op was written.
PROVENANCE: dict[str, Check] = {
    "origin": _origin,
    "voice": voice,
    "user": name,
    "tenant": name,
    "shown": list_of(digest, limits.SHOWN_MAX),
}
