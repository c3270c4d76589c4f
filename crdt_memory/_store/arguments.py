"""Checking what callers pass, and converting it to and from the forms that ops hold."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from math import isfinite
from pathlib import Path
from typing import Any

from crdt_memory._errors import Invalid, LimitExceeded
from crdt_memory_integrity import limits, names, origins

Time = datetime | date | str
"""A moment, or its ISO 8601 text. One without a zone is UTC."""

Duration = timedelta | float | str
"""A length of time: seconds, or text such as "30s", "5m", "2h", "7d" or "1w"."""

PathLike = str | os.PathLike[str]

UNSET: Any = type("Unset", (), {"__repr__": lambda self: "..."})()
"""The default of an argument for which None is a value, or a mistake."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def name(what: str, value: object) -> str:
    """A subject, user, origin or the like: text that is not blank, within 1 KiB, in NFC."""
    if not isinstance(value, str) or not value.strip():
        raise Invalid(
            f"The {what} must be text that is not blank, not {value!r:.60}.\n"
            f"hint: pass the {what} as a string."
        )
    if type(value) is str and len(value) <= limits.NAME_BYTES_MAX and value.isascii():
        return value
    checked = names.exact(text(what, value[: 4 * limits.NAME_BYTES_MAX]))
    if len(checked.encode()) > limits.NAME_BYTES_MAX:
        raise LimitExceeded(f"The {what} is over the limit of 1 KiB.\nhint: use a shorter name.")
    return checked


def are_plain_names(values: Sequence[Any]) -> bool:
    """A quick test that `name` would return each as it is."""
    return are_plain_texts(values, limits.NAME_BYTES_MAX) and all(map(str.strip, values))


def are_plain_texts(values: Sequence[Any], chars_max: int = limits.OP_BYTES_MAX - 1) -> bool:
    """A quick test that `json_value` would return each as it is."""
    return (
        set(map(type, values)) <= {str}
        and all(map(str.isascii, values))
        and max(map(len, values), default=0) <= chars_max
    )


def text(what: str, value: object) -> str:
    if not isinstance(value, str):
        raise Invalid(f"The {what} must be text, not {value!r:.60}.\nhint: pass a string.")
    try:
        return value.encode().decode()  # Also turns a subclass, such as an enum, into plain text.
    except UnicodeEncodeError:
        raise Invalid(
            f"The {what} holds a lone surrogate, which is not Unicode.\n"
            "hint: decode its bytes with the right encoding."
        ) from None


def optional_name(what: str, value: object) -> str | None:
    return None if value is None else name(what, value)


def origin_name(value: object) -> str:
    origin = name("origin", value)
    if origins.agent_in(origin) is not None:
        raise Invalid(
            f"The origin {origin!r} would speak for an agent, which only its key can do.\n"
            "hint: leave the origin out for this agent's own word."
        )
    return origin


def space_name(value: object) -> str:
    space = name("space", value)
    if space.startswith("@"):
        raise Invalid(f"Spaces that start with @, like {space!r}, are reserved.\nhint: drop the @.")
    return space


def space_names(values: object) -> list[str]:
    return sorted({space_name(space) for space in several("spaces", values)})


def directory(path: object) -> Path:
    """A replica's, made absolute."""
    if not isinstance(path, str | os.PathLike) or not str(path) or "\0" in str(path):
        raise Invalid(f"{path!r:.60} is not a path.\nhint: name the replica's directory.")
    where = os.path.abspath(os.path.expanduser(path))
    if where.encode(errors="replace").decode() != where:
        raise Invalid(f"SQLite cannot open {where!a}, which is not UTF-8.\nhint: rename it.")
    return Path(where)


def agent_name(given: str | None, where: Path) -> str:
    """By default, its directory's."""
    return name("name", where.name or "agent" if given is None else given)


def several(what: str, values: object) -> list[Any]:
    """A list of things. One string is one thing, not its letters."""
    if isinstance(values, str):
        return [values]
    if not isinstance(values, Iterable) or isinstance(values, bytes | Mapping):
        raise Invalid(f"The {what} must be a list, not {values!r:.60}.\nhint: wrap it in [...].")
    return list(values)


def choice(what: str, value: object, choices: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise Invalid(f"There is no {what} {value!r:.60}.\nhint: use {', '.join(choices)}.")
    return text(what, value)


def whole(what: str, value: object, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value < 2**63:
        raise Invalid(
            f"The {what} must be a whole number, not {value!r:.60}.\nhint: use {least} or more."
        )
    return int(value)


def confidence(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, (int, float)) or not 0 <= value <= 1:
        raise Invalid(
            f"A confidence is a number from 0 to 1, not {value!r:.60}.\nhint: write 80% as 0.8."
        )
    return float(value)


def json_value(what: str, value: object) -> Any:
    """A copy made of plain JSON types."""
    if type(value) is str and len(value) < limits.OP_BYTES_MAX and value.isascii():
        return value
    return _copy(what, value, 0, [limits.OP_BYTES_MAX])


def _copy(what: str, value: Any, depth: int, room: list[int]) -> Any:
    # Every item takes a byte at least. Counting them stops a list that holds itself many times.
    room[0] -= len(value) + 1 if isinstance(value, str) else 1
    if room[0] < 0:
        raise LimitExceeded(f"The {what} is over the limit of 256 KiB for one op.\nhint: split it.")
    if value is None or type(value) is bool:
        return value
    if isinstance(value, str):
        return text(what, value)
    if isinstance(value, int):
        if not -(2**63) <= value < 2**64:
            raise Invalid(
                f"An integer in the {what} does not fit in 64 bits.\nhint: store it as text."
            )
        return int(value)
    if isinstance(value, float) and isfinite(value):
        return float(value)
    if not isinstance(value, list | tuple | Mapping):
        raise Invalid(
            f"The {what} must be a JSON value, and {value!r:.60} is not one.\n"
            "hint: use text, a finite number, true, false, null, a list or a dict."
        )
    if depth >= limits.OP_DEPTH_MAX:
        raise LimitExceeded(f"The {what} is nested over the limit of 32 deep.\nhint: flatten it.")
    if isinstance(value, Mapping):
        return {
            text(f"key in the {what}", key): _copy(what, item, depth + 1, room)
            for key, item in value.items()
        }
    return [_copy(what, item, depth + 1, room) for item in value]


def instant(what: str, value: object) -> int:
    """Microseconds since 1970."""
    try:
        moment = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
        if isinstance(moment, date) and not isinstance(moment, datetime):
            moment = datetime(moment.year, moment.month, moment.day)
        if isinstance(moment, datetime):
            moment = moment.replace(tzinfo=UTC) if moment.utcoffset() is None else moment
            return (moment.astimezone(UTC) - _EPOCH) // _MICROSECOND
    except (ValueError, OverflowError):
        pass
    raise Invalid(
        f"`{what}` must be a time, not {value!r:.60}.\n"
        "hint: pass a datetime, or text such as 2026-03-01 or 2026-03-01T09:30:00+01:00."
    )


def optional_instant(what: str, value: object) -> int | None:
    return None if value is None else instant(what, value)


def seconds(what: str, value: object, *, may_be_zero: bool = False) -> float:
    """The length of a `Duration`."""
    length = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(value, str):
        match = re.fullmatch(r"(\d+(?:\.\d*)?|\.\d+)\s*([smhdw]?)", value.strip().lower())
        length = match and float(match[1]) * _UNIT_SECONDS[match[2]]
    if (
        isinstance(length, bool)
        or not isinstance(length, int | float)
        or not (0 < length < 1e11 or (may_be_zero and length == 0))
    ):
        raise Invalid(
            f"`{what}` must be a positive length of time, not {value!r:.60}.\n"
            "hint: give seconds, or write 30s, 5m, 2h or 7d."
        )
    return float(length)


def duration(what: str, value: object) -> int:
    """The length of a `Duration` in microseconds."""
    return round(seconds(what, value) * 1e6)


def to_datetime(microseconds: int) -> datetime:
    return _EPOCH + _MICROSECOND * microseconds
