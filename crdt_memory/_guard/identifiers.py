"""The identifiers in a tool call, and whether a given text accounts for one."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from crdt_memory._errors import Invalid, LimitExceeded
from crdt_memory_integrity.detectors.places import places
from crdt_memory_integrity.detectors.text import fold, identifiers
from crdt_memory_integrity.limits import OP_DEPTH_MAX

# Under these keys any value names something, even "7" or "bob"; under those a number does not.
_ID_KEY = re.compile(r"(?:^|[\W_])(?i:ids?|uuid|account|recipients?|to|host)$|[a-z]I[dD]s?$")
_SIZE_KEY = re.compile(
    r"(?i)(?:^|_)(?:limit|timeout|count|size|offset|page|max|top|ms|seconds)(?:_|$)"
)
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
# What must be true where an identifier starts, and where it ends, for it not to be part of another.
# "INV-2041" gives the number 2041, and "2041.00" does too.
_NUMBER_EDGES = re.compile(r"(?<!\d)(?<!\d\.)"), re.compile(r"(?!\d|\.0*[1-9])")
_NAME_EDGES = re.compile(r"(?<!\w)(?<!\w[.+-])"), re.compile(r"(?![\w@]|[.-]\w)")
_PATH_EDGES = _NAME_EDGES[0], re.compile(r"(?![\w@]|[./-]\w)")
_PLACES_TRIED_MAX = 1000  # A text that is all near misses then accounts for nothing.


def in_arguments(
    arguments: Any, path: str = "", key: str = "", depth: int = 0
) -> Iterator[tuple[str, str]]:
    """Each identifier in a JSON value, with the path to it."""
    if depth > OP_DEPTH_MAX:
        raise LimitExceeded(f"The arguments are nested more than {OP_DEPTH_MAX} deep.")
    if isinstance(arguments, Mapping):
        for name, value in arguments.items():
            inner = f"{path}.{name}" if path else str(name)
            yield from ((found.text, inner) for found in identifiers(str(name)))
            yield from in_arguments(value, inner, str(name), depth + 1)
    elif isinstance(arguments, list | tuple):
        for at, value in enumerate(arguments):
            yield from in_arguments(value, f"{path}[{at}]", key, depth + 1)
    elif isinstance(arguments, str) and (parsed := _as_json(arguments)) is not None:
        yield from in_arguments(parsed, path, key, depth + 1)  # As model APIs deliver them.
    elif arguments is not None and not isinstance(arguments, bool):
        yield from ((found, path) for found in _in_value(arguments, key))


class Source:
    """A text that may account for identifiers."""

    def __init__(self, text: str) -> None:
        self._text = _THOUSANDS.sub("", fold(text))

    def gives(self, identifier: str) -> bool:
        """Whether it holds this very identifier, not a longer one that contains it."""
        text, wanted, at = self._text, fold(identifier), -1
        edges = _PATH_EDGES if "/" in identifier else _NAME_EDGES
        start, end = _NUMBER_EDGES if identifier.isdigit() else edges
        for _ in range(_PLACES_TRIED_MAX if wanted else 0):
            if (at := text.find(wanted, at + 1)) < 0:
                break
            if start.match(text, at) and end.match(text, at + len(wanted)):
                return True
        return False


def _as_json(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _in_value(value: Any, key: str) -> list[str]:
    if not isinstance(value, str | int | float):
        raise Invalid(
            f"The arguments hold a {type(value).__name__}, which is not a JSON value.\n"
            "hint: pass the tool call's arguments as the model gave them."
        )
    if not isinstance(value, str) and _SIZE_KEY.search(key) and not _ID_KEY.search(key):
        return []
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = str(value).strip()
    found = [span.text for span in identifiers(text)] + places(text)
    return found or ([text] if text and _ID_KEY.search(key) else [])
