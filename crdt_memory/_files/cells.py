"""One cell or field as the type that it must have, or the reason why it cannot be."""

from __future__ import annotations

import json
import math
import re
from decimal import Decimal
from typing import Any

from crdt_memory_integrity.names import normalize

from .rows import Unreadable

_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def shown(value: Any) -> str:
    """A value as a message quotes it: short, and with no control characters."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def label(name: str, value: Any) -> str:
    """A name or an id. JSON often gives ids as numbers."""
    if isinstance(value, str):
        return normalize("NFC", value.strip())
    if isinstance(value, int) and not isinstance(value, bool):
        return str(value)
    raise Unreadable(f"{name} must be text, not {shown(value)}")


def labels(name: str, value: Any, separators: str = ";") -> tuple[str, ...]:
    """A list of names: a JSON list, or a cell of them with separators between."""
    if isinstance(value, str):
        is_list = value.startswith('["')
        value = from_json(name, value) if is_list else re.split(f"[{separators}]", value)
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(label(name, item) for item in items if not is_blank(item))


def mapping(name: str, value: Any) -> dict[str, Any]:
    value = from_json(name, value) if isinstance(value, str) else value
    if not isinstance(value, dict):
        raise Unreadable(f"{name} must be a JSON object, not {shown(value)}")
    return dict(value)


def from_json(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Unreadable(f"{name} {shown(text)} is not JSON") from None


def confidence(value: Any) -> float:
    """0.8, 0,8 and 80% are the same. A bare 80 might be out of any total."""
    text = normalize("NFKC", str(value)).strip().replace(",", ".")
    digits = text.removesuffix("%").rstrip()
    if not _PLAIN_NUMBER.fullmatch(digits):
        raise Unreadable(
            f"confidence {shown(value)} is not a number; write it like 0.8 or 80%, or leave it out"
        )
    share = float(Decimal(digits) / (100 if text.endswith("%") else 1))
    if not 0 <= share <= 1:
        raise Unreadable(f"confidence {shown(value)} is not from 0 to 1; write it like 0.8 or 80%")
    return share


def typed(text: str, type_name: str | None, *, commas_separate: bool) -> Any:
    """A table's cell as the type that its predicate is defined with. Without one it stays text."""
    if type_name in ("number", "integer"):
        number = _number(text, commas_separate)
        return int(number) if number == number.to_integral_value() else float(number)
    if type_name == "boolean":
        if text.casefold() not in _TRUTHS:
            raise Unreadable(f"value {shown(text)} must be true or false, as its predicate says")
        return _TRUTHS[text.casefold()]
    if type_name in ("list", "object"):
        return from_json("value", text)
    return text


def _number(cell: str, commas_separate: bool) -> Decimal:
    text = normalize("NFKC", cell).replace("−", "-")
    # Spreadsheets that write a decimal comma separate their cells with something else.
    marks = "," if commas_separate else ",."
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{marks}]\d{{3}}", text):
        raise Unreadable(
            f"value {shown(cell)} can be read in two ways; write it with no thousands "
            "separator, or with a fourth decimal"
        )
    grouped = re.fullmatch(r"[-+]?[1-9]\d{0,2}([,. '’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", text)
    if grouped and not _PLAIN_NUMBER.fullmatch(text):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    if not _PLAIN_NUMBER.fullmatch(text) or not math.isfinite(float(text)):
        raise Unreadable(f"value {shown(cell)} must be a number, as its predicate says")
    return Decimal(text)
