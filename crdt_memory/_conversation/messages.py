"""Reading chat messages, as dicts or objects, in the shapes of OpenAI, Anthropic and LangChain."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from crdt_memory._errors import CrdtMemoryError, Invalid
from crdt_memory._store import arguments
from crdt_memory._store.text import NOTE_CHARS_MAX, split, value_text

USER, ASSISTANT, TOOL = "user", "assistant", "tool"
_HOST = "system"  # The host's own prompt. It often quotes memories, which must not come back.
_ROLES = {
    **dict.fromkeys((USER, "human"), USER),
    **dict.fromkeys((ASSISTANT, "ai", "model", "function_call"), ASSISTANT),
    **dict.fromkeys((TOOL, "function", "function_call_output"), TOOL),
    **dict.fromkeys((_HOST, "developer", "reasoning"), _HOST),
}
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_CALLS = ("tool_use", "tool_call", "function_call")


@dataclass(frozen=True, slots=True)
class Turn:
    role: str
    text: str
    name: str | None
    time: int | None


def read_turns(messages: Any) -> list[Turn]:
    """Raises `Invalid` for the first message that is not one, so that none is stored."""
    single = isinstance(messages, Mapping) or hasattr(messages, "content")
    tools: dict[str, str] = {}  # Names by the id of the call.
    turns: list[Turn] = []
    for number, message in enumerate(
        [messages] if single else arguments.several("messages", messages), 1
    ):
        try:
            turns += _turns(message, tools)
        except CrdtMemoryError as error:
            raise type(error)(f"Message {number}: {error}") from None
    return turns


def _get(holder: Any, *fields: str) -> Any:
    """The first of these keys or attributes that has a value."""
    for field in fields:
        found = holder.get(field) if isinstance(holder, Mapping) else getattr(holder, field, None)
        if found is not None:
            return found
    return None


def _turns(message: Any, tools: dict[str, str]) -> Iterator[Turn]:
    given = _get(message, "role", "type")
    role = _ROLES.get(given.lower()) if isinstance(given, str) else None
    if role is None:
        raise Invalid(
            f"{message!r:.80} has no known role.\n"
            'hint: pass {"role": "user", "content": "..."}, or assistant, tool or system.'
        )
    if role == _HOST:
        return
    time = arguments.optional_instant("time", _get(message, "time"))
    for speaker, name, text in _speeches(message, role, tools):
        name = arguments.name("name", name) if name else None
        pieces = split(arguments.text("content", text), NOTE_CHARS_MAX)
        yield from (Turn(speaker, piece, name, time) for piece in pieces if piece.strip())


def _speeches(message: Any, role: str, tools: dict[str, str]) -> Iterator[tuple[str, Any, str]]:
    """Role, name and text. A tool's result can come inside a user's message, and is not theirs."""
    if _get(message, "type") in _CALLS:
        yield role, None, _call(message, tools)
        return
    content = _get(message, "content", "output", "refusal")
    calls = _get(message, "tool_calls") or list(filter(None, [_get(message, "function_call")]))
    if isinstance(message, Mapping) and "content" not in message and content is None and not calls:
        raise Invalid(f"{message!r:.80} has no content.\nhint: put its text under `content`.")
    said = []
    for part in _parts(content):
        kind = _get(part, "type")
        if kind == "tool_result":
            name = tools.get(str(_get(part, "tool_use_id")))
            yield TOOL, name, "\n".join(map(_text, _parts(_get(part, "content"))))
        elif kind in _CALLS:
            said.append(_call(part, tools))
        elif kind not in _THOUGHTS:
            said.append(_text(part))
    for call in arguments.several("tool calls", calls):
        if (text := _call(call, tools)) not in said:  # LangChain gives a call in both places.
            said.append(text)
    name = _get(message, "name") or tools.get(str(_get(message, "tool_call_id", "call_id")))
    yield role, name, "\n".join(said)


def _parts(content: Any) -> list[Any]:
    if content is None:
        return []
    return list(content) if isinstance(content, list | tuple) else [content]


def _text(part: Any) -> str:
    """A picture or a sound is only named. A tool's data is kept as JSON."""
    if isinstance(part, str):
        return part
    kind, text = _get(part, "type"), _get(part, "text", "refusal")
    if isinstance(kind, str):
        if isinstance(text, str) and kind.endswith(("text", "refusal")):
            return text
        for medium in ("image", "audio", "video", "file", "document"):
            if kind.removeprefix("input_").removesuffix("_url") == medium:
                return f"[{medium}]"
    return value_text(arguments.json_value("content", part))


def _call(call: Any, tools: dict[str, str]) -> str:
    function = _get(call, "function", "custom") or call
    name = str(_get(function, "name") or "")
    if (call_id := _get(call, "call_id", "id")) is not None:
        tools[str(call_id)] = name
    given = arguments.json_value("call", _get(function, "arguments", "args", "input") or "")
    return f"{name}({value_text(given)})"
