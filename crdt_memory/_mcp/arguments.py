"""Reading a call's arguments as clients send them, by the type that each has in the schema.

A client in strict mode makes its model fill in every argument, so an unused one comes as null, ""
or 0. Others pass numbers and lists as JSON text. An argument that may have any type, as a claim's
value may, is never converted. Whatever cannot be read is left as it is, for validation to refuse.
"""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

Schema = Mapping[str, Any]


def read_arguments(given: Mapping[str, Any], schema: Schema) -> dict[str, Any]:
    fields, required = schema["properties"], schema.get("required", ())
    read = {name: _converted(value, fields.get(name, {})) for name, value in given.items()}
    return {
        name: value
        for name, value in read.items()
        if name not in fields or name in required or not _is_unused(value, fields[name])
    }


def _is_unused(value: Any, field: Schema) -> bool:
    if isinstance(value, str):
        # A passage to replace may be all spaces, and a query may be the word "null".
        is_free_text = field.get("type") == "string" and "enum" not in field
        return not value or (not is_free_text and value.strip() in ("", "null"))
    return value is None or (type(value) in (int, float) and value == 0 < field.get("minimum", 0))


def _converted(value: Any, field: Schema) -> Any:
    match field.get("type"), value:
        case "integer", float() if value.is_integer():  # In JSON Schema, 5.0 is an integer.
            return int(value)
        case (("integer" | "number" | "boolean"), str()):
            with suppress(ValueError, RecursionError):
                if isinstance(parsed := json.loads(value), int | float):
                    return _converted(parsed, field)
        case "string", int() if not isinstance(value, bool):  # An order's number, as a subject.
            return str(value)
        case "array", str() if value.strip() not in ("", "null"):
            return _converted(_list_in(value), field)
        case "array", list():
            return [_converted(item, field["items"]) for item in value if item not in ("", None)]
    return value


def _list_in(text: str) -> list[Any]:
    """The list that the text spells, in JSON or as Python prints one. Else a list of the text."""
    for parse in (json.loads, ast.literal_eval) if text.lstrip().startswith("[") else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(parsed := parse(text.strip()), list):
                return parsed
    return [text]
