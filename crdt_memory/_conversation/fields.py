"""The fields of a message, which may be a dict or an object."""

import re
from collections.abc import Mapping
from typing import Any

from crdt_memory._store import arguments

_TIME_FIELDS = ("time", "timestamp", "created_at", "createdAt")
_UNIX_TIME = re.compile(r"(\d{10}|\d{13})(\.\d+)?")  # Seconds or milliseconds, since 2001.


def field_of(holder: Any, *fields: str) -> Any:
    """The first of these keys or attributes that has a value."""
    for field in fields:
        found = holder.get(field) if isinstance(holder, Mapping) else getattr(holder, field, None)
        if found is not None:
            return found
    return None


def time_of(message: Any) -> int | None:
    """In microseconds since 1970. One that cannot be read raises, since dates order the claims."""
    for field in _TIME_FIELDS:
        if (given := field_of(message, field)) is not None:
            if unix := _UNIX_TIME.fullmatch(str(given)):
                return round(float(unix[0]) * (1e6 if len(unix[1]) == 10 else 1e3))
            return arguments.instant(field, given)
    return None
