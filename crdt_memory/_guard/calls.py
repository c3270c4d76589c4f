"""Tool calls as responses. Two agree when they have the same tool and the same argument names.

An argument that is itself a query or a command is the method, so it has to agree as well.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from crdt_memory._errors import CrdtMemoryError, Invalid
from crdt_memory._store import arguments

from .blanking import VALUE, BlankedResponse, Blanker, Piece, assemble

ARGUMENT = f'"{VALUE}"'

_NAME_KEYS = ("tool", "name", "tool_name", "function")
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters", "params")
_CODE_NAMES = frozenset(("sql", "command", "cmd", "code", "script"))
_IS_CODE = re.compile(
    r"^(?i:select\s.{1,2000}?\sfrom|insert into|delete from|update \S+ set)\s", re.S
)
_SHAPE = 'hint: pass {"tool": "refund", "arguments": {"order": 48213}}, or text.'


def call_text(call: Mapping[str, Any]) -> str:
    """A call in the shape of any common SDK, as the text that is stored."""
    fields = arguments.json_value("tool call", call)
    if isinstance(fields.get("function"), dict):
        fields = fields["function"]
    name_key = next((key for key in _NAME_KEYS if isinstance(fields.get(key), str)), None)
    if name_key is None or not fields[name_key].strip():
        raise Invalid(f"The tool call names no tool.\n{_SHAPE}")
    tool = fields.pop(name_key)
    given = next((fields[key] for key in _ARGUMENT_KEYS if key in fields), fields)
    if given in (None, ""):
        given = {}
    if not isinstance(given := _parsed(given) if isinstance(given, str) else given, dict):
        raise Invalid(f"The call's arguments are not an object.\n{_SHAPE}")
    return _json({"tool": tool, "arguments": arguments.json_value("tool call", given)})


def blank_call(request: str, response: str) -> tuple[BlankedResponse, set[str]] | None:
    """As `blank`, if the response is the text of a call."""
    call = _parsed(response) if response.lstrip().startswith("{") else None
    if not isinstance(call, dict) or call.keys() != {"tool", "arguments"}:
        return None
    if not isinstance(call["tool"], str) or not isinstance(call["arguments"], dict):
        return None
    blanker = Blanker(request)
    return assemble(_pieces(call["tool"], call["arguments"], blanker)), blanker.copied


def _pieces(tool: str, given: dict[str, Any], blanker: Blanker) -> Iterator[Piece]:
    yield f'{{"tool": {_json(tool)}, "arguments": {{', ""
    for at, (name, value) in enumerate(sorted(given.items())):
        yield f"{', ' if at else ''}{_json(_key(name))}: ", ""
        if isinstance(value, str) and (name in _CODE_NAMES or _IS_CODE.match(value)):
            yield '"', ""
            yield from ((_json(text)[1:-1], blank) for text, blank in blanker.pieces(value))
            yield '"', ""
        else:
            yield _json(_blanked(value, blanker)), ARGUMENT
    yield "}}", ""


def _blanked(value: Any, blanker: Blanker) -> Any:
    if isinstance(value, dict):
        return {_key(key): _blanked(item, blanker) for key, item in sorted(value.items())}
    if isinstance(value, list):
        return [_blanked(item, blanker) for item in value]
    if isinstance(value, str):
        return blanker.value(value)
    if value is None or isinstance(value, bool):
        return value
    return VALUE if VALUE in blanker.value(str(value)) else value


def _key(name: str) -> str:
    """A key is the method even if the request used that word. It may still be an identifier."""
    return Blanker("").value(name)


def _parsed(text: str) -> Any:
    """None, unless it is JSON that could be stored. That bounds its depth."""
    try:
        return arguments.json_value("tool call", json.loads(text))
    except (ValueError, RecursionError, CrdtMemoryError):
        return None


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
